//! Taking over from a ledger, committing to it, and letting go.

use super::{Engine, JobState, Leadership, limits};
use crate::ledger::Stage;
use crate::{Action, Ledger, Millis, Now, Record, Scope};

/// Results that were held back during the change of leader arrive within this time, and spare a question each.
const FIRST_QUESTION: Millis = 150;

impl Engine {
    pub(crate) fn assume(&mut self, now: Now, term: u64, mut ledger: Ledger, predecessors_until: Option<Millis>) {
        let was_scheduled = || self.jobs.values().any(|entry| entry.shown.is_some());
        let ledger_lost = ledger.blank && (ledger.replaces_lost || was_scheduled());
        let is_blank = std::mem::take(&mut ledger.blank);
        if is_blank {
            // What was sent before is unknown, so start beyond anything that could have been.
            let sent_until = if ledger_lost { predecessors_until.unwrap_or(0).max(now.wall) + limits::LEAD } else { now.wall };
            ledger.planned_through = sent_until.div_euclid(1000);
            ledger.replaces_lost = false;
        }
        ledger.queues.retain(|key, _| self.jobs.contains_key(key));
        ledger.marks.retain(|key, _| self.jobs.contains_key(key));
        ledger.rests.retain(|key, _| self.jobs.contains_key(key));
        ledger.handled_ats.retain(|key, time| self.jobs.get(key).is_some_and(|entry| entry.job.handled_at < Some(*time)));
        ledger.doubts.retain(|doubt| self.jobs.contains_key(&doubt.outcome.job));
        ledger.registry.retain(|executor, _| self.pools.contains_key(executor));

        (self.term, self.leading, self.staged, self.committed) = (term, true, 0, 0);
        self.lead = Leadership::new(ledger, now.second());
        self.lead.dirty = is_blank;
        self.actions.push(Action::Leading { term, ledger_lost });
        self.actions.extend(self.lead.ledger.registry.keys().cloned().map(Action::RegistryChanged));
        self.renew_registrations(now);
        self.replay_recent();
        self.inherit_runs(now);
        for key in self.jobs.keys().copied().collect::<Vec<_>>() {
            self.inherit_schedule(now, key, ledger_lost);
        }
        self.lead.ledger.has_extras = true;
        self.inherit_requests(ledger_lost);
    }

    fn replay_recent(&mut self) {
        let ledger = &self.lead.ledger;
        let mut outcomes: Vec<_> = ledger.recent_successes.iter().chain(&ledger.recent_others).cloned().collect();
        outcomes.sort_by_key(|outcome| outcome.finished);
        for outcome in outcomes {
            if let Some(entry) = self.jobs.get(&outcome.job) {
                self.actions.push(Action::Record(Record { replayed: true, ..self.record_of(&entry.job, outcome) }));
            }
        }
    }

    fn inherit_runs(&mut self, now: Now) {
        for (key, mut queue) in std::mem::take(&mut self.lead.ledger.queues) {
            let Some(job) = self.jobs.get(&key).map(|entry| entry.job.clone()) else { continue };
            queue.iter_mut().for_each(|trigger| self.inherit_terms(&job, trigger));
            for claim in queue.iter_mut().flat_map(|trigger| &mut trigger.runs).filter_map(|run| run.claim.as_mut()) {
                self.lead.claims.insert(claim.id, key);
                claim.ask_at = now.wall + FIRST_QUESTION;
                if job.scope == Scope::Executor || claim.stage == Stage::Doubtful {
                    claim.timed_from = now.wall;
                }
            }
            self.charge(key, |_| queue.iter().map(|trigger| trigger.runs.len()).sum());
            self.lead.ledger.queues.insert(key, queue);
            self.review_lateness(now, &job);
            self.touch(key);
        }
        let holding = self.lead.ledger.doubts.iter().filter(|doubt| doubt.holds_until.is_some());
        for key in holding.map(|doubt| doubt.outcome.job).collect::<Vec<_>>() {
            self.review_hold(key);
        }
    }

    pub(crate) fn resign(&mut self) {
        if std::mem::take(&mut self.leading) {
            self.actions.extend(self.lead.ledger.registry.keys().cloned().map(Action::RegistryChanged));
            self.lead = Leadership::new(Ledger::default(), 0);
            self.jobs.retain(|_, entry| !entry.deleted);
            self.jobs.values_mut().for_each(|entry| entry.state = JobState::default());
        }
    }

    /// Gives up the claims that were never sent, so that the next leader need not doubt them.
    pub(crate) fn wind_down(&mut self) {
        let runs = self.lead.ledger.queues.values_mut().flatten().flat_map(|trigger| &mut trigger.runs);
        runs.filter(|run| run.sent_claim().is_none()).for_each(|run| run.claim = None);
    }

    pub(crate) fn sends_in_flight(&self) -> usize {
        self.lead.sends_in_flight
    }

    pub(crate) fn is_dirty(&self) -> bool {
        self.lead.dirty
    }

    pub(crate) fn committed(&self) -> u64 {
        self.committed
    }

    /// The commit that holds, or will hold, the present state.
    pub(crate) fn covering_commit(&self) -> u64 {
        self.staged + u64::from(self.lead.dirty)
    }

    pub(crate) fn stage_commit(&mut self, now: Now) -> (u64, Vec<u8>) {
        let lead = &mut self.lead;
        // Those that this commit carries for the first time stay, however long it was held up.
        let unreported = lead.after_next_commit.iter().find_map(|action| match action {
            Action::Record(record) => record.outcome.finished,
            _ => None,
        });
        let oldest = unreported.unwrap_or(now.wall).min(now.wall) - limits::RECENT_FOR;
        for recent in [&mut lead.ledger.recent_successes, &mut lead.ledger.recent_others] {
            recent.retain(|outcome| outcome.finished >= Some(oldest));
        }
        let payload = lead.ledger.encode();
        lead.payload_bytes = payload.len();
        lead.after_this_commit = std::mem::take(&mut lead.after_next_commit);
        lead.dirty = false;
        self.staged += 1;
        (self.staged, payload)
    }

    pub(crate) fn commit_landed(&mut self) {
        self.committed = self.staged;
        // The commit's actions can be thousands, so the few that came before move in with them.
        let earlier = std::mem::replace(&mut self.actions, std::mem::take(&mut self.lead.after_this_commit));
        self.actions.splice(..0, earlier);
        for key in std::mem::take(&mut self.lead.awaiting_commit) {
            self.touch(key);
        }
    }
}
