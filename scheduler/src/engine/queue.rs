//! Opening a trigger: where it goes in its job's queue, and whether there is room for it.

use std::sync::Arc;

use super::Engine;
use super::reasons::{ledger_full, queue_full};
use crate::ledger::Trigger;
use crate::{Job, JobKey, Now, Outcome, limits};

/// One that is starved, the backlog behind it, and the next due time.
const USUALLY_WAITING: usize = 3;

impl Engine {
    /// Opens the trigger, or records that there is no room. Requests and steps have checked for room
    /// already.
    pub(super) fn enqueue(&mut self, now: Now, job: &Arc<Job>, mut trigger: Trigger) {
        let is_requested = trigger.origin.is_asked_for();
        let times = Outcome {
            cause: trigger.cause,
            ..Outcome::of_due_time(trigger.origin, trigger.due)
        };
        if !is_requested && self.is_queue_full(job.key) {
            return self.pass_over(now, job, times, queue_full());
        }
        let has_room = is_requested || self.has_room_for_another(job);
        // A child's cause needs an entry, and so does a time that an edit may still withdraw.
        let needs_entry = trigger.cause != 0 || !trigger.is_due(now.wall);
        let position = self.position_for(now, job.key, &trigger);
        let queues = &mut self.lead.ledger.queues;
        let leader = queues
            .get_mut(&job.key)
            .and_then(|queue| queue.get_mut(position.checked_sub(1)?))
            .filter(|leader| leader.can_lead(&trigger) && !(has_room && needs_entry));
        match leader {
            Some(leader) => leader.absorb(&mut trigger),
            None if has_room => {
                trigger.id = self.new_id(now);
                let queue = self.lead.ledger.queues.entry(job.key).or_default();
                // Thousands of jobs can have one or two, and the first growth would be to four.
                if queue.len() < 2 {
                    queue.reserve_exact(1);
                }
                queue.insert(position, trigger);
            }
            None => return self.pass_over(now, job, times, ledger_full()),
        }
        self.commits.note_change();
        self.recount(job);
        self.lead.agenda.touch(job.key);
    }

    /// A slot that is planned ahead must not hold up what can start now.
    fn position_for(&self, now: Now, job: JobKey, trigger: &Trigger) -> usize {
        let Some(queue) = self.lead.ledger.queues.get(&job) else {
            return 0;
        };
        let is_later =
            |other: &&Trigger| other.start > trigger.start.max(now.wall) && other.is_untouched();
        queue.len() - queue.iter().rev().take_while(is_later).count()
    }

    fn unrequested(&self, job: JobKey) -> impl Iterator<Item = &Trigger> {
        let triggers = self.lead.ledger.triggers_of(job);
        triggers.filter(|trigger| !trigger.origin.is_asked_for())
    }

    pub(super) fn is_queue_full(&self, job: JobKey) -> bool {
        self.unrequested(job).map(Trigger::due_times).sum::<usize>() >= limits::QUEUED_PER_JOB
    }

    fn has_room_for_another(&self, job: &Job) -> bool {
        let waiting = self.unrequested(job.key).filter(|open| open.is_untouched());
        if waiting.count() < USUALLY_WAITING {
            self.lead.capacity.has_room_to_wait(job)
        } else {
            self.lead.capacity.has_room(job, 1)
        }
    }

    /// After a change to the job's queue or its rest.
    pub(super) fn recount(&mut self, job: &Job) {
        let entries = self.lead.ledger.entries_of(job.key);
        self.lead.capacity.set(job, entries);
    }
}
