//! What things are known by.

/// One attempt at one shard of a trigger: XXL-JOB's `logId`.
pub type RunId = u64;
/// The hash of an XxlTrigger's UID.
pub type RequestKey = u64;
/// Text that many values share.
pub type Name = std::sync::Arc<str>;

/// A job's identity in the ledger: 48 bits of the hash of its UID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey(pub u64);

impl JobKey {
    pub fn of(uid: &str) -> Self {
        Self(stable_hash(uid) >> 16)
    }
}

/// A hash that is the same in every release, so it may be stored.
pub fn stable_hash(text: &str) -> u64 {
    use md5::Digest;
    u128::from_le_bytes(md5::Md5::digest(text).into()) as u64
}
