use std::collections::BTreeMap;

pub type Labels = BTreeMap<String, String>;

/// A Kubernetes label selector. The empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(pub Vec<Requirement>);

/// The label must exist, with one of `values` if there are any. `negated` asks for the opposite.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub key: String,
    pub values: Vec<String>,
    pub negated: bool,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(
            |Requirement {
                 key,
                 values,
                 negated,
             }| {
                labels
                    .get(key)
                    .is_some_and(|value| values.is_empty() || values.contains(value))
                    != *negated
            },
        )
    }
}
