use rustc_hash::FxHashSet;
use xxl_scheduler::Name;

/// Texts that no job has any more are dropped before they come to more than this.
const UNSWEPT_BYTES: usize = 4 << 20;

/// One copy of each namespace, handler, script and value of params, however many jobs have it.
#[derive(Default)]
pub struct SharedTexts {
    all: FxHashSet<Name>,
    added_bytes: usize,
}

impl SharedTexts {
    pub fn share(&mut self, text: &mut Name) {
        if let Some(shared) = self.all.get(text) {
            *text = shared.clone();
            return;
        }
        self.added_bytes += text.len();
        if self.all.len() == self.all.capacity() || self.added_bytes > UNSWEPT_BYTES {
            self.all.retain(|text| Name::strong_count(text) > 1);
            self.added_bytes = 0;
        }
        self.all.insert(text.clone());
    }
}
