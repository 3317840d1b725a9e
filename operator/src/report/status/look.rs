//! What comes of looking at an object.

use super::secrets::SecretChore;
use crate::cluster::Meta;
use crate::core::index::{Need, Status, Subject};

pub enum Write {
    Status {
        subject: Subject,
        need: Need,
        meta: Meta,
        status: Box<Status>,
    },
    Annotation {
        subject: Subject,
        meta: Meta,
        value: String,
    },
    Secret {
        executor: Meta,
        chore: SecretChore,
    },
    Delete(Subject, Meta),
}

pub enum Look {
    Fine,
    /// What it should show is not committed or not known yet.
    Later,
    Differs {
        meta: Meta,
        status: Box<Status>,
        is_urgent: bool,
    },
    Other(Write),
}

pub fn compare<S: PartialEq>(
    meta: &Meta,
    shown: &S,
    wanted: S,
    is_urgent: bool,
    wrap: fn(S) -> Status,
) -> Look {
    if *shown == wanted {
        Look::Fine
    } else {
        Look::Differs {
            meta: meta.clone(),
            status: Box::new(wrap(wanted)),
            is_urgent,
        }
    }
}
