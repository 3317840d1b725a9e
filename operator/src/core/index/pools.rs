use xxl_crds::compile::FieldError;
use xxl_crds::{XxlPool, XxlPoolStatus};
use xxl_scheduler::{Engine, Now};

use super::stale::{Need, Subject};
use super::{Index, Indexed};
use crate::cluster::{Meta, Mirrored, ObjectKey};

pub struct PoolRecord {
    pub meta: Meta,
    pub limit: Result<usize, FieldError>,
    pub status: XxlPoolStatus,
}

impl Mirrored for XxlPool {}

impl Indexed for XxlPool {
    fn apply(
        index: &mut Index,
        engine: &mut Engine,
        _: Now,
        meta: Meta,
        content: Result<Self, String>,
    ) {
        let id = meta.id();
        index.note_namespace(&meta.namespace);
        let (limit, status) = match content {
            Ok(pool) => (Ok(pool.spec.limit.try_into().unwrap_or(0)), pool.status),
            Err(message) => (
                Err(FieldError {
                    reason: "Unreadable",
                    message,
                }),
                None,
            ),
        };
        let before = index.pools.remove(&id);
        if before
            .as_ref()
            .is_none_or(|before| before.limit.is_ok() != limit.is_ok())
        {
            index.recompile_users_of(&meta, |job| job.pool);
        }
        if before
            .as_ref()
            .is_none_or(|before| before.meta.generation != meta.generation)
        {
            index.stale.push(Subject::Pool(id.clone()), Need::Prompt);
        }
        engine.set_pool(&id, limit.as_ref().ok().copied());
        let status = status
            .or(before.map(|before| before.status))
            .unwrap_or_default();
        index.pools.insert(
            id,
            PoolRecord {
                meta,
                limit,
                status,
            },
        );
    }

    fn remove(index: &mut Index, engine: &mut Engine, _: Now, key: ObjectKey) {
        let removed = index
            .pools
            .extract_if(|_, record| record.meta.key == key)
            .next();
        if let Some((id, record)) = removed {
            engine.set_pool(&id, None);
            index.recompile_users_of(&record.meta, |job| job.pool);
        }
    }
}
