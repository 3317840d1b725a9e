use rustc_hash::FxHashSet;
use xxl_scheduler::Name;

/// One copy of each namespace, handler and value of params, however many jobs have it.
#[derive(Default)]
pub struct SharedTexts(FxHashSet<Name>);

impl SharedTexts {
    pub fn share(&mut self, text: &mut Name) {
        if let Some(shared) = self.0.get(text) {
            *text = shared.clone();
            return;
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|text| Name::strong_count(text) > 1);
        }
        self.0.insert(text.clone());
    }
}
