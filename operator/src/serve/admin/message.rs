use std::sync::Arc;

use xxl_protocol::Callback;
use xxl_protocol::client::Credentials;
use xxl_protocol::extension::RunResult;
use xxl_scheduler::{Name, Report, RunId, Ticket};

use crate::core::{Core, Refusal};
use crate::dispatch::report_of;

/// Results taken under one hold of the lock.
const CHUNK: usize = 256;

/// An executor's call, checked as far as any replica can.
pub enum Message {
    Register {
        executors: Vec<Name>,
        address: String,
    },
    Deregister {
        executors: Vec<Name>,
        address: String,
    },
    Results {
        executors: Arc<[Name]>,
        callbacks: Vec<Callback>,
    },
}

impl Message {
    /// Has the core take it in, and names the commit that will hold it.
    pub fn apply(&self, core: &Core) -> Result<Ticket, Refusal> {
        match self {
            Self::Register { executors, address } => core.register(executors, address),
            Self::Deregister { executors, address } => core.deregister(executors, address),
            Self::Results {
                executors,
                callbacks,
            } => take_results(core, executors, callbacks),
        }
    }
}

fn take_results(
    core: &Core,
    executors: &[Name],
    callbacks: &[Callback],
) -> Result<Ticket, Refusal> {
    let credentials = {
        let index = &core.read().index;
        executors
            .iter()
            .find_map(|id| index.executors.get(id)?.credentials.clone().ok())
            .unwrap_or_default()
    };
    let mut taken = Ok(core.take_results(executors, Vec::new())?);
    for chunk in callbacks.chunks(CHUNK) {
        let results = chunk
            .iter()
            .filter_map(|callback| result_in(callback, &credentials));
        taken = taken.and(core.take_results(executors, results.collect()));
    }
    taken
}

fn result_in(callback: &Callback, credentials: &Credentials) -> Option<(RunId, Report)> {
    let result = match (&callback.xxl, callback.result()) {
        (Some(result), _) => RunResult::clone(result),
        (None, (code @ 1.., message)) => RunResult::from_code(code, message),
        (None, _) => return None,
    };
    Some((callback.log_id as RunId, report_of(result, credentials)))
}
