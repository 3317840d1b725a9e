//! One operator replica: it wins the Lease, fences the ledger, commits the engine's state and hands
//! over.

use std::sync::Arc;

use crate::election::{Election, RETRY_AFTER};
use crate::freshness::{Freshness, Verdict};
use crate::pace::{CommitBudget, Latency};
use crate::{Action, Engine, Lease, Ledger, Millis, Mono, Now, Stamp, Stored, Wall, Written};

/// A replica whose clock is further than this from the API server's does not lead.
const CLOCK_TOLERANCE: Millis = 10_000;
/// How long a hand-over waits for the replies to triggers already sent.
const SEND_PATIENCE: Millis = 600;
/// Sends that have not left by then come back unsent, in time for the last commit.
const RECALL_AFTER: Millis = 400;
/// A leader that can renew the Lease and cannot commit lets another try.
const COMMIT_PATIENCE: Millis = 30_000;
const ABSTAIN_FOR: Millis = 5000;

/// Names the commit that will hold everything the engine knows at the moment it is taken.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    term: u64,
    sequence: u64,
}

enum Role {
    Standby,
    /// Waiting for the ledger's content.
    Reading,
    /// Committing a higher term, so that the old leader's next commit fails.
    Fencing(Box<Ledger>),
    /// Waiting for fresh indexes.
    Fenced(Box<Ledger>),
    Leading,
}

#[derive(Clone, Copy, PartialEq)]
enum Io {
    Idle,
    ReadAt(Mono),
    WriteAt(Mono),
    /// Write once the Lease has been renewed after this time, which proves that nobody led in
    /// between.
    WriteAfterRenewal(Mono),
    Busy,
    /// The operation in flight belongs to a role that we have left.
    Stale,
}

pub struct Replica {
    pub engine: Engine,
    election: Election,
    tenure: u64,
    role: Role,
    io: Io,
    /// The ledger object's version and stamp as last read or written.
    stored: Option<(String, Stamp)>,
    /// The commit under way. It is repeated unchanged until its fate is known.
    writing: Option<(Stamp, Arc<[u8]>)>,
    write_began: Mono,
    latency: Latency,
    budget: CommitBudget,
    /// When there last was no commit under way, or a good reason for it to take long.
    unstuck_at: Mono,
    highest_term: u64,
    /// The last commit of the leader before us.
    predecessor: Option<Stamp>,
    /// The API server's time, and when we learnt it.
    server_time: Option<(Wall, Mono)>,
    watches: Freshness,
    /// When a hand-over began.
    leaving_since: Option<Mono>,
    is_stopping: bool,
    /// The last commit of a hand-over has been made up; later news must go to the next leader.
    sealed: bool,
    abstain_until: Mono,
}

impl Replica {
    /// `identity` must differ between processes, restarts included.
    pub fn new(identity: String, seed: u64) -> Self {
        Self {
            engine: Engine::new(seed),
            election: Election::new(identity),
            tenure: 0,
            role: Role::Standby,
            io: Io::Idle,
            stored: None,
            writing: None,
            write_began: Mono::MIN,
            latency: Latency::default(),
            budget: CommitBudget::default(),
            unstuck_at: Mono::default(),
            highest_term: 0,
            predecessor: None,
            server_time: None,
            watches: Freshness::default(),
            leaving_since: None,
            is_stopping: false,
            sealed: false,
            abstain_until: Mono::MIN,
        }
    }

    pub fn identity(&self) -> &str {
        &self.election.identity
    }

    /// The identity in the Lease.
    pub fn holder(&self) -> Option<&str> {
        self.election.holder()
    }

    /// Who wrote the ledger that this replica last took over.
    pub fn predecessor(&self) -> Option<&Stamp> {
        self.predecessor.as_ref()
    }

    /// The monotonic time from which nothing more may be sent, unless the Lease is renewed.
    pub fn deadline(&self) -> Option<Mono> {
        let recall = self
            .leaving_since
            .map_or(Mono::MAX, |since| since + RECALL_AFTER);
        Some(self.election.deadline()?.min(recall))
    }

    /// Whether this replica may take results and write status now.
    pub fn is_leading(&self, now: Now) -> bool {
        matches!(self.role, Role::Leading)
            && !self.sealed
            && self.election.is_live(now)
            && self.clock_is_sound(now)
    }

    /// How far our clock is ahead of the API server's.
    pub fn clock_skew(&self, now: Now) -> Option<Millis> {
        self.server_time
            .map(|(server, learnt)| now.wall - (server + (now.mono - learnt)))
    }

    pub fn clock_is_sound(&self, now: Now) -> bool {
        self.clock_skew(now)
            .is_some_and(|skew| skew.abs() <= CLOCK_TOLERANCE)
    }

    /// A replica competes for the Lease only once it has been told this.
    pub fn server_time(&mut self, now: Now, server: Wall) {
        self.server_time = Some((server, now.mono));
    }

    pub fn ticket(&self) -> Ticket {
        Ticket {
            term: self.engine.term(),
            sequence: self.engine.covering_commit(),
        }
    }

    /// Whether the ticket's commit has landed; `None` if this replica will never know.
    pub fn is_committed(&self, ticket: Ticket) -> Option<bool> {
        if self.engine.term() != ticket.term {
            return None;
        }
        if self.engine.has_committed(ticket.sequence) {
            return Some(true);
        }
        matches!(self.role, Role::Leading).then_some(false)
    }

    /// Begins a hand-over, after which the replica stays out of elections.
    pub fn stop(&mut self, now: Now) {
        self.is_stopping = true;
        self.leaving_since.get_or_insert(now.mono);
    }

    pub fn has_stopped(&self) -> bool {
        self.is_stopping && self.holder() != Some(self.identity()) && !self.election.is_writing()
    }

    pub fn lease_watched(&mut self, now: Now, lease: Option<Lease>) {
        self.election.watched(now, lease);
    }

    pub fn lease_read(&mut self, now: Now, lease: Result<Option<Lease>, ()>) {
        self.election.read(now, lease);
    }

    pub fn lease_written(&mut self, now: Now, result: Written) {
        self.election.written(now, result);
    }

    pub fn refreshed(&mut self, round: u64) {
        self.watches.refreshed(round);
    }

    /// Every change made before this time has been passed to the engine. A replica competes for the
    /// Lease only once it has been told this.
    pub fn watched_through(&mut self, as_of: Mono) {
        self.watches.note_current(as_of);
    }

    /// How long ago the watches were last known to be current.
    pub fn watch_lag(&self, now: Now) -> Option<Millis> {
        self.watches.lag(now.mono)
    }

    /// False if the operation that has ended belonged to a role that we have left.
    fn end_io(&mut self) -> bool {
        let was_current = self.io == Io::Busy;
        self.io = Io::Idle;
        was_current
    }

    pub fn ledger_read(&mut self, now: Now, found: Result<Option<Stored>, ()>) {
        if !self.end_io() {
            return;
        }
        let Ok(found) = found else {
            self.io = Io::ReadAt(now.mono + RETRY_AFTER);
            return;
        };
        let Some((attempted, _)) = &self.writing else {
            return self.take_over(now, found);
        };
        match found {
            Some(found) if found.stamp == *attempted => self.landed(found.version),
            // Someone touched the object, say its labels, and left the content alone.
            Some(found)
                if self
                    .stored
                    .as_ref()
                    .is_some_and(|(_, stamp)| *stamp == found.stamp) =>
            {
                self.stored = Some((found.version, found.stamp));
                self.io = Io::WriteAt(now.mono);
            }
            // etcd was restored to an earlier commit of ours. What we have in memory is the truth.
            Some(found)
                if found.stamp.holder == attempted.holder && found.stamp.term == attempted.term =>
            {
                self.stored = Some((found.version, found.stamp));
                self.write_after_renewal(now);
            }
            // The last leader was not fenced, and may have committed more than we read.
            None if matches!(self.role, Role::Fencing(_)) => self.take_over(now, None),
            // It was deleted under us. If the Lease proves that nobody else led, our state is still
            // the truth.
            None => {
                self.stored = None;
                self.write_after_renewal(now);
            }
            Some(_) => self.step_down(now),
        }
    }

    pub fn ledger_written(&mut self, now: Now, result: Written) {
        if !self.end_io() {
            return;
        }
        self.latency.note(now.mono - self.write_began);
        match result {
            Written::Stored(version) => self.landed(version),
            Written::Conflict => self.io = Io::ReadAt(now.mono),
            Written::Unknown => self.io = Io::WriteAt(now.mono + RETRY_AFTER),
        }
    }

    fn write_after_renewal(&mut self, now: Now) {
        self.io = Io::WriteAfterRenewal(now.mono);
        self.election.renew_soon(now.mono);
    }

    fn take_over(&mut self, now: Now, found: Option<Stored>) {
        let ledger = match &found {
            Some(stored) => Ledger::decode(stored.format, &stored.payload),
            None => Ok(Ledger::blank(
                self.election.has_predecessor || self.highest_term > 0,
            )),
        };
        match ledger {
            Ok(ledger) => {
                self.highest_term = self
                    .highest_term
                    .max(found.as_ref().map_or(0, |stored| stored.stamp.term))
                    + 1;
                self.writing = Some((self.stamp(0), ledger.encode().into()));
                self.predecessor = found.as_ref().map(|stored| stored.stamp.clone());
                self.stored = found.map(|stored| (stored.version, stored.stamp));
                self.role = Role::Fencing(Box::new(ledger));
                self.write_after_renewal(now);
            }
            Err(error) => {
                self.engine.actions.push(Action::LedgerUnreadable(error));
                self.abstain_until = now.mono + ABSTAIN_FOR;
                self.step_down(now);
            }
        }
    }

    fn stamp(&self, sequence: u64) -> Stamp {
        Stamp {
            holder: self.election.identity.clone(),
            term: self.highest_term,
            sequence,
        }
    }

    fn landed(&mut self, version: String) {
        self.stored = self.writing.take().map(|(stamp, _)| (version, stamp));
        self.role = match std::mem::replace(&mut self.role, Role::Leading) {
            Role::Fencing(ledger) => Role::Fenced(ledger),
            role => {
                self.engine.commit_landed();
                role
            }
        };
    }

    fn step_down(&mut self, now: Now) {
        self.engine.resign();
        self.role = Role::Standby;
        self.io = if matches!(self.io, Io::Busy | Io::Stale) {
            Io::Stale
        } else {
            Io::Idle
        };
        self.writing = None;
        self.watches.doubt();
        self.sealed = false;
        if !self.is_stopping && self.leaving_since.take().is_some() {
            self.abstain_until = now.mono + ABSTAIN_FOR;
        }
    }

    /// Does what is due and returns the actions to carry out, with the time that may pass before
    /// the next call.
    pub fn tick(&mut self, now: Now) -> (Vec<Action>, Millis) {
        if self.writing.is_none() || !self.election.is_live(now) {
            self.unstuck_at = now.mono;
        } else if now.mono - self.unstuck_at > COMMIT_PATIENCE {
            self.abstain_until = now.mono + ABSTAIN_FOR;
        }
        if self.election.take_went_back() {
            self.watches.doubt();
            self.engine.actions.push(Action::ListAfresh);
        }
        let may_lead = self.clock_is_sound(now)
            && now.mono >= self.abstain_until
            && self.watch_lag(now).is_some();
        let handed_over = self.sealed && self.writing.is_none();
        let wanted = may_lead
            && (self.leaving_since.is_none()
                || (matches!(self.role, Role::Leading) && !handed_over));
        let holds = wanted && self.election.holds();
        if !matches!(self.role, Role::Standby) && (!holds || self.tenure != self.election.tenure) {
            self.step_down(now);
        }
        if holds && matches!(self.role, Role::Standby) && self.io == Io::Idle {
            (self.tenure, self.role, self.io) =
                (self.election.tenure, Role::Reading, Io::ReadAt(now.mono));
        }
        let mut pause = 1000;
        if !self.election.is_live(now) {
            self.watches.doubt();
        } else if matches!(self.role, Role::Fenced(_) | Role::Leading) {
            pause = self.lead(now);
        }
        let io_due = self.work_on_ledger(now);
        self.election.tick(now, wanted, &mut self.engine.actions);
        let due = [io_due, self.election.next_wake(wanted)]
            .into_iter()
            .flatten();
        let pause = due.map(|at| at - now.mono).fold(pause, Millis::min);
        (std::mem::take(&mut self.engine.actions), pause.max(0))
    }

    fn lead(&mut self, now: Now) -> Millis {
        if let Some(since) = self.leaving_since {
            let sends_settled =
                !self.engine.has_sends_in_flight() || now.mono >= since + SEND_PATIENCE;
            if sends_settled && self.writing.is_none() && !self.sealed {
                self.sealed = true;
                self.engine.wind_down(now);
                self.commit(now);
            }
            return 20;
        }
        if !self.trusts_watches(now) {
            return 200;
        }
        if let Role::Fenced(ledger) = std::mem::replace(&mut self.role, Role::Leading) {
            let latest_clock = now.wall - self.clock_skew(now).unwrap_or(0) + CLOCK_TOLERANCE;
            self.engine
                .assume(now, self.highest_term, *ledger, latest_clock);
        }
        let pause = self.engine.tick(now, self.latency.worst());
        if pause == 0 || self.writing.is_some() || !self.engine.is_dirty() {
            return pause;
        }
        let wait = self.budget.next_at(self.engine.awaits_commit()) - now.mono;
        if wait > 0 {
            return pause.min(wait);
        }
        self.commit(now);
        pause
    }

    fn trusts_watches(&mut self, now: Now) -> bool {
        match self.watches.check(now.mono) {
            Verdict::Fresh => return true,
            Verdict::Refresh(round) => {
                self.engine.renew_registrations(now);
                self.engine.actions.push(Action::Refresh { round });
            }
            Verdict::Pending => {}
            Verdict::Behind => {
                self.leaving_since = Some(now.mono);
                self.engine.actions.push(Action::FellBehind);
            }
        }
        false
    }

    fn commit(&mut self, now: Now) {
        let (sequence, payload) = self.engine.stage_commit(now);
        self.budget.charge(now.mono, payload.len());
        self.writing = Some((self.stamp(sequence), payload.into()));
        self.io = Io::WriteAt(now.mono);
    }

    fn work_on_ledger(&mut self, now: Now) -> Option<Mono> {
        let timeout = self.latency.ledger_timeout();
        let action = match self.io {
            Io::Idle | Io::Busy | Io::Stale => return None,
            Io::ReadAt(at) | Io::WriteAt(at) if at > now.mono => return Some(at),
            Io::ReadAt(_) => Action::ReadLedger { timeout },
            Io::WriteAfterRenewal(after) if !self.election.confirmed_after(after) => {
                self.election.renew_soon(after);
                return None;
            }
            // A late create could land after a second deletion, so it needs a live Lease where an
            // update needs none.
            _ if self.stored.is_none() && !self.election.is_live(now) => return None,
            Io::WriteAt(_) | Io::WriteAfterRenewal(_) => {
                let (stamp, payload) = self.writing.clone()?;
                self.write_began = now.mono;
                Action::WriteLedger {
                    version: self.stored.as_ref().map(|(version, _)| version.clone()),
                    stamp,
                    payload,
                    timeout,
                }
            }
        };
        self.io = Io::Busy;
        self.engine.actions.push(action);
        None
    }
}
