//! Leader election on a Lease: compare-and-swap writes, and expiry timed on this replica's own
//! monotonic clock.

use crate::pace::{LONGEST_LEASE, Latency, SHORTEST_LEASE};
use crate::{Action, Millis, Mono, Now};

const RENEW_EVERY: Millis = 1000;
/// The holder gives up this long before anyone else may take over.
const SAFETY_MARGIN: Millis = 500;
pub(crate) const RETRY_AFTER: Millis = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    pub version: String,
    pub holder: Option<String>,
    pub duration: Millis,
}

impl Lease {
    fn lasts(&self) -> Millis {
        self.duration.clamp(SHORTEST_LEASE, LONGEST_LEASE)
    }
}

/// Kubernetes guarantees that the versions of one kind are integers that rise.
fn revision(lease: Option<&Lease>) -> u64 {
    lease
        .and_then(|lease| lease.version.parse().ok())
        .unwrap_or(0)
}

/// The result of a compare-and-swap.
#[derive(Clone, Debug)]
pub enum Written {
    /// With the object's new version.
    Stored(String),
    /// The object is not at the given version: it changed, appeared or was deleted.
    Conflict,
    /// It may have landed, or may still.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
enum Io {
    Idle,
    MustRead,
    Reading {
        /// The version that the Lease had reached before.
        at_least: u64,
    },
    Writing {
        started: Now,
        hold: bool,
        duration: Millis,
    },
}

pub(crate) struct Election {
    pub identity: String,
    lease: Option<Lease>,
    /// When another holder's claim runs out; `None` until the Lease was first looked at.
    vacant_at: Option<Mono>,
    io: Io,
    not_before: Mono,
    /// The last write failed, so the next one waits its turn.
    failing: bool,
    /// When the last successful write began, while the Lease is ours as far as we know.
    confirmed: Option<Now>,
    /// How long from then it lasts, by the shortest of the writes that may have landed.
    lasts: Millis,
    latency: Latency,
    /// A read has shown an earlier version than one that we had seen.
    went_back: bool,
    /// Rises whenever someone else may have led in between.
    pub tenure: u64,
    /// Some replica is known to have held the Lease before.
    pub has_predecessor: bool,
}

impl Election {
    pub fn new(identity: String) -> Self {
        Self {
            identity,
            lease: None,
            vacant_at: None,
            io: Io::MustRead,
            not_before: Mono::MIN,
            failing: false,
            confirmed: None,
            lasts: SHORTEST_LEASE,
            latency: Latency::default(),
            went_back: false,
            tenure: 0,
            has_predecessor: false,
        }
    }

    pub fn holder(&self) -> Option<&str> {
        self.lease.as_ref()?.holder.as_deref()
    }

    /// True until we learn otherwise, so also after our deadline has passed.
    pub fn holds(&self) -> bool {
        self.confirmed.is_some()
    }

    pub fn deadline(&self) -> Option<Mono> {
        self.confirmed
            .map(|at| at.mono + self.lasts - SAFETY_MARGIN)
    }

    /// By both clocks: the monotonic one stands still while a machine is suspended.
    pub fn is_live(&self, now: Now) -> bool {
        self.confirmed.is_some_and(|at| {
            (now.mono - at.mono).max(now.wall - at.wall) < self.lasts - SAFETY_MARGIN
        })
    }

    pub fn confirmed_after(&self, mono: Mono) -> bool {
        self.confirmed.is_some_and(|at| at.mono > mono)
    }

    pub fn renew_soon(&mut self, mono: Mono) {
        if self.io == Io::Idle && !self.failing {
            self.not_before = self.not_before.min(mono + 1);
        }
    }

    /// True once for each time that etcd is found to have gone back.
    pub fn take_went_back(&mut self) -> bool {
        std::mem::take(&mut self.went_back)
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.io, Io::Writing { .. })
    }

    /// A watch lags behind our own writes, so the holder learns from their conflicts instead.
    pub fn watched(&mut self, now: Now, lease: Option<Lease>) {
        if !self.holds() {
            self.observe(now, lease);
        }
    }

    pub fn read(&mut self, now: Now, lease: Result<Option<Lease>, ()>) {
        if let (Io::Reading { at_least }, Ok(lease)) = (self.io, &lease) {
            self.went_back |= revision(lease.as_ref()) < at_least;
        }
        self.io = if lease.is_ok() {
            Io::Idle
        } else {
            Io::MustRead
        };
        match lease {
            Ok(lease) => self.observe(now, lease),
            Err(()) => self.not_before = now.mono + RETRY_AFTER,
        }
    }

    fn observe(&mut self, now: Now, lease: Option<Lease>) {
        let is_ours = lease
            .as_ref()
            .is_some_and(|lease| lease.holder.as_ref() == Some(&self.identity));
        if !is_ours && self.holds() {
            self.confirmed = None;
            self.has_predecessor = true;
        }
        self.vacant_at = Some(match &lease {
            _ if lease == self.lease => self.vacant_at.unwrap_or(now.mono),
            // Deleting the Lease does not stop its holder.
            None => self.vacant_at.unwrap_or(now.mono),
            Some(lease) if lease.holder.is_some() && !is_ours => now.mono + lease.lasts(),
            Some(_) => now.mono,
        });
        if !is_ours && let Some(other) = &lease {
            self.has_predecessor = true;
            if lease != self.lease {
                self.latency = Latency::implied_by(other.lasts());
            }
        }
        self.lease = lease;
    }

    pub fn written(&mut self, now: Now, result: Written) {
        let Io::Writing {
            started,
            hold,
            duration,
        } = self.io
        else {
            return;
        };
        self.latency.note(now.mono - started.mono);
        self.failing = !matches!(result, Written::Stored(_));
        let Written::Stored(version) = result else {
            self.io = Io::MustRead;
            self.not_before = now.mono + RETRY_AFTER;
            return;
        };
        self.io = Io::Idle;
        if !self.holds() {
            self.tenure += 1;
        }
        self.confirmed = hold.then_some(started);
        self.lasts = duration;
        self.has_predecessor |= !hold;
        self.lease = Some(Lease {
            version,
            holder: hold.then(|| self.identity.clone()),
            duration,
        });
        self.vacant_at = Some(now.mono);
        self.not_before = started.mono + RENEW_EVERY;
    }

    /// When `tick` next has something to do, on the monotonic clock.
    pub fn next_wake(&self, wanted: bool) -> Option<Mono> {
        match self.io {
            Io::Reading { .. } | Io::Writing { .. } => None,
            Io::MustRead => Some(self.not_before),
            Io::Idle if wanted => self.vacant_at.map(|at| at.max(self.not_before)),
            Io::Idle => (self.holder() == Some(&self.identity)).then_some(Mono::MIN),
        }
    }

    /// Takes or renews the Lease if it is `wanted`, and releases it if not.
    pub fn tick(&mut self, now: Now, wanted: bool, actions: &mut Vec<Action>) {
        if self.next_wake(wanted).is_none_or(|at| at > now.mono) {
            return;
        }
        let (duration, timeout) = (self.latency.lease_duration(), self.latency.lease_timeout());
        if self.io == Io::MustRead {
            self.io = Io::Reading {
                at_least: revision(self.lease.as_ref()),
            };
            return actions.push(Action::ReadLease { timeout });
        }
        if let Some(confirmed) = self.confirmed {
            self.lasts = self.lasts.min(now.mono - confirmed.mono + duration);
        }
        self.io = Io::Writing {
            started: now,
            hold: wanted,
            duration,
        };
        actions.push(Action::WriteLease {
            version: self.lease.as_ref().map(|lease| lease.version.clone()),
            hold: wanted,
            duration,
            timeout,
        });
    }
}
