//! The XxlWorkflowRuns, which every replica knows.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Name, RequestKey, Sheet};

/// A name leads to the latest that has had it, for as long as that exists.
#[derive(Default)]
pub struct Sheets {
    all: FxHashMap<RequestKey, Arc<Sheet>>,
    names: FxHashMap<(Name, Name), RequestKey>,
}

impl Sheets {
    pub fn insert(&mut self, sheet: Arc<Sheet>) {
        let name = (sheet.namespace.clone(), sheet.name.clone());
        self.names.insert(name, sheet.key);
        self.all.insert(sheet.key, sheet);
    }

    pub fn remove(&mut self, key: RequestKey) -> Option<Arc<Sheet>> {
        let sheet = self.all.remove(&key)?;
        let name = (sheet.namespace.clone(), sheet.name.clone());
        if self.names.get(&name) == Some(&key) {
            self.names.remove(&name);
        }
        Some(sheet)
    }

    pub fn get(&self, key: RequestKey) -> Option<&Arc<Sheet>> {
        self.all.get(&key)
    }

    pub fn named(&self, namespace: &Name, name: &Name) -> Option<&Arc<Sheet>> {
        self.get(*self.names.get(&(namespace.clone(), name.clone()))?)
    }

    /// Those that name this one in `resumes`.
    pub fn resuming<'a>(&'a self, earlier: &'a Sheet) -> impl Iterator<Item = &'a Arc<Sheet>> {
        self.all.values().filter(|other| {
            other.namespace == earlier.namespace && other.resumes.as_ref() == Some(&earlier.name)
        })
    }
}
