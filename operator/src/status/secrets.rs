//! The Secrets that the operator keeps for an executor: its token, and the handlers of its injected sidecars.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Resource};
use serde_json::json;
use xxl_crds::{TOKEN_LABEL, XxlExecutor};
use xxl_scheduler::{Millis, Now};

use super::{Need, Subject, WRITE_TIMEOUT};
use crate::index::{ExecutorRecord, HANDLERS_KEY, handlers_file, handlers_secret_name, secret_name};
use crate::operator::{Operator, has_code, random_secret, within};
use crate::watch::Meta;

const TRY_AGAIN_AFTER: Millis = 10_000;
/// The executor's status waits this long for a token that is being generated.
const TOKEN_PATIENCE: Millis = 2000;

#[derive(Clone, PartialEq)]
pub enum SecretChore {
    GenerateToken,
    /// Running pods hold the token, so it must outlive the executor.
    DisownToken,
    CreateHandlers(String),
    ReplaceHandlers(String),
}

impl ExecutorRecord {
    fn undone_chores(&self) -> Vec<SecretChore> {
        let mut chores = Vec::new();
        if self.generates_its_secret() {
            let lacks_token = self.credentials.as_ref().is_err_and(|error| error.reason == "TokenMissing");
            chores.extend(lacks_token.then_some(SecretChore::GenerateToken));
            chores.extend(self.secrets.is_token_owned.then_some(SecretChore::DisownToken));
        }
        let wanted = self.spec.as_ref().ok().and_then(|spec| spec.sidecar.as_ref()).map(handlers_file);
        match (wanted, &self.secrets.handlers) {
            (Some(wanted), None) => chores.push(SecretChore::CreateHandlers(wanted)),
            (Some(wanted), Some(stored)) if **stored != wanted => chores.push(SecretChore::ReplaceHandlers(wanted)),
            _ => {}
        }
        chores
    }

    pub(super) fn next_chore(&mut self, now: Now) -> Option<SecretChore> {
        let undone = self.undone_chores();
        self.chores.retain(|(chore, tried)| undone.contains(chore) && now.mono - tried < TRY_AGAIN_AFTER);
        let next = undone.into_iter().find(|chore| self.chores.iter().all(|(tried, _)| tried != chore))?;
        self.chores.push((next.clone(), now.mono));
        Some(next)
    }

    pub(super) fn awaits_token(&self, now: Now) -> bool {
        self.chores.iter().any(|(chore, tried)| *chore == SecretChore::GenerateToken && now.mono - tried < TOKEN_PATIENCE)
    }
}

fn labelled_secret(name: String, key: &str, value: String) -> Secret {
    let labels = Some([(TOKEN_LABEL.to_owned(), "true".to_owned())].into());
    let metadata = ObjectMeta { name: Some(name), labels, ..ObjectMeta::default() };
    Secret { metadata, string_data: Some([(key.to_owned(), value)].into()), ..Secret::default() }
}

fn owner(executor: &Meta) -> OwnerReference {
    OwnerReference {
        api_version: XxlExecutor::api_version(&()).into(),
        kind: XxlExecutor::kind(&()).into(),
        name: executor.name.to_string(),
        uid: executor.uid.to_string(),
        ..OwnerReference::default()
    }
}

pub async fn perform(operator: &Operator, executor: &Meta, chore: SecretChore) {
    let secrets = Api::<Secret>::namespaced(operator.kube.clone(), &executor.namespace);
    let create = async |secret: Secret| within(WRITE_TIMEOUT, secrets.create(&PostParams::default(), &secret)).await;
    let patch =
        async |name: &str, patch| within(WRITE_TIMEOUT, secrets.patch(name, &PatchParams::default(), &Patch::Merge(patch))).await;
    let (of_token, of_handlers) = (secret_name(&executor.name, None), handlers_secret_name(&executor.name));
    let (what, written) = match chore {
        SecretChore::GenerateToken => {
            let Some(token) = random_secret() else { return };
            ("create the token's Secret", create(labelled_secret(of_token, "token", token)).await)
        }
        SecretChore::DisownToken => {
            ("free the token's Secret of its owner", patch(&of_token, json!({"metadata": {"ownerReferences": null}})).await)
        }
        SecretChore::CreateHandlers(file) => {
            let mut secret = labelled_secret(of_handlers, HANDLERS_KEY, file);
            secret.metadata.owner_references = Some(vec![owner(executor)]);
            ("create the handlers' Secret", create(secret).await)
        }
        SecretChore::ReplaceHandlers(file) => {
            ("update the handlers' Secret", patch(&of_handlers, json!({"stringData": {HANDLERS_KEY: file}})).await)
        }
    };
    if let Err(error) = written
        && !has_code(&error, &[409])
    {
        tracing::warn!(executor = %executor.id(), %error, "cannot {what}");
    }
    operator.state.lock().statuses.push(Subject::Executor(executor.id()), Need::Prompt);
}
