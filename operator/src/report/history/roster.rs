//! The other replicas that this one knows of, and how far each has copied from the other.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use xxl_scheduler::{Millis, Mono};

use super::changes::Cursor;
use crate::clock::now;
use crate::cluster::Address;

pub const PULL_EVERY: Duration = Duration::from_millis(200);
pub const FORGET_AFTER: Millis = 5000;

#[derive(Default)]
pub struct Roster(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// When each other replica was last heard from, and how far it has pulled from us.
    heard: HashMap<String, (Mono, Cursor)>,
    /// Replicas that others have spoken of.
    rumoured: HashSet<Address>,
    /// Of the replicas that are being followed and have answered, whether we have once had all that
    /// they had.
    is_copied: HashMap<Address, bool>,
}

impl Roster {
    pub fn others(&self) -> Vec<String> {
        let heard = &mut self.0.lock().heard;
        heard.retain(|_, (at, _)| now().mono - *at < FORGET_AFTER);
        heard.keys().cloned().collect()
    }

    pub fn note(&self, url: &str, pulled: Option<Cursor>) {
        let mut known = self.0.lock();
        let (at, cursor) = known.heard.entry(url.to_owned()).or_default();
        (*at, *cursor) = (now().mono, pulled.unwrap_or(*cursor));
    }

    pub fn note_rumours(&self, replicas: impl IntoIterator<Item = Address>) {
        self.0.lock().rumoured.extend(replicas);
    }

    pub fn note_progress(&self, replica: &Address, is_copied: bool) {
        *self.0.lock().is_copied.entry(replica.clone()).or_default() |= is_copied;
    }

    pub fn take_rumours(&self) -> HashSet<Address> {
        std::mem::take(&mut self.0.lock().rumoured)
    }

    pub fn note_unfollowed(&self, replica: &Address) {
        self.0.lock().is_copied.remove(replica);
    }

    pub fn has_answered(&self, replica: &Address) -> bool {
        self.0.lock().is_copied.contains_key(replica)
    }

    pub fn are_all_copied(&self) -> bool {
        self.0.lock().is_copied.values().all(|is_copied| *is_copied)
    }

    pub fn someone_has_pulled(&self, head: Cursor) -> bool {
        self.0
            .lock()
            .heard
            .values()
            .any(|(_, pulled)| pulled.store == head.store && pulled.seq >= head.seq)
    }
}
