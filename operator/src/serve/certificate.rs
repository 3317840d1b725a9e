//! The serving certificate: self-signed, shared through a Secret, and renewed by whichever replica
//! sees the need.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use xxl_scheduler::{Millis, Wall};

use super::runs_api::API_SERVICE;
use crate::clock::{self, now};
use crate::cluster::{Cluster, Tls, within};
use crate::report::history::History;

const CHECK_EVERY: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const DAY: Millis = 86_400_000;
const VALID_FOR: Millis = 365 * DAY;
const RENEW_AFTER: Millis = 270 * DAY;
/// When the next certificate is due, in RFC 3339. Removing it has one issued now.
const RENEW_ANNOTATION: &str = "xxljob.dev/renew-at";

const PEER_KEY: &str = "peer-key";

pub struct Settings {
    /// The certificate is for this Service's name, and is kept in the Secret `NAME-tls`.
    pub service: String,
    /// The webhook configurations that must trust it.
    pub webhook_config: Option<String>,
    /// Whether the APIService must too.
    pub api_service: bool,
}

pub struct Certificate {
    settings: Settings,
    cluster: Cluster,
    tls: Arc<Tls>,
    history: Arc<History>,
    is_in_place: AtomicBool,
}

impl Certificate {
    pub fn new(settings: Settings, cluster: Cluster, tls: Arc<Tls>, history: Arc<History>) -> Self {
        Self {
            settings,
            cluster,
            tls,
            history,
            is_in_place: AtomicBool::new(false),
        }
    }

    pub fn is_in_place(&self) -> bool {
        self.is_in_place.load(Relaxed)
    }

    pub async fn keep_current(self: Arc<Self>) {
        let mut published = None;
        loop {
            let result = self.check(published.as_deref()).await;
            let pause = if result.is_ok() {
                CHECK_EVERY
            } else {
                Duration::from_secs(1)
            };
            published = result
                .inspect_err(|error| {
                    tracing::warn!("cannot keep the serving certificate current: {error:#}")
                })
                .ok();
            tokio::time::sleep(pause).await;
        }
    }

    /// Returns the bundle that it has published; `published` is that of the round before.
    async fn check(&self, published: Option<&[u8]>) -> anyhow::Result<Vec<u8>> {
        let secret = self.current_secret().await?;
        let bundle = field(&secret, "ca.crt");
        self.history.set_released_key(field(&secret, PEER_KEY));
        self.tls
            .trust(CertificateDer::pem_slice_iter(bundle).flatten().collect());
        // A running server changes over a round after the bundle went out, when the API server has
        // surely taken it up.
        if !self.tls.is_presenting() || published == Some(bundle) {
            let (certificate, key) = certificate_and_key(&secret)?;
            self.tls.present(certificate, key)?;
        }
        let result = self.publish_bundle(bundle).await;
        self.is_in_place.store(true, Relaxed);
        result.map(|()| bundle.to_vec())
    }

    async fn current_secret(&self) -> anyhow::Result<Secret> {
        let (secrets, name) = (
            self.cluster.api::<Secret>(&self.cluster.namespace),
            format!("{}-tls", self.settings.service),
        );
        let mut secret = within(CALL_TIMEOUT, secrets.get_opt(&name))
            .await?
            .unwrap_or_default();
        let renew_at = secret
            .annotations()
            .get(RENEW_ANNOTATION)
            .and_then(|time| clock::parse(time));
        if renew_at.is_some_and(|at| at > now().wall) && certificate_and_key(&secret).is_ok() {
            return Ok(secret);
        }
        let (certificate, key) = issue(format!(
            "{}.{}.svc",
            self.settings.service, self.cluster.namespace
        ))?;
        // The old certificate stays trusted, because replicas change over one by one.
        let bundle = [certificate.as_bytes(), field(&secret, "tls.crt")].concat();
        let data = [
            ("tls.crt", certificate.into_bytes()),
            ("tls.key", key.into_bytes()),
            ("ca.crt", bundle),
        ];
        secret.data = Some(
            data.into_iter()
                .map(|(key, value)| (key.to_owned(), ByteString(value)))
                .collect(),
        );
        secret.annotations_mut().insert(
            RENEW_ANNOTATION.to_owned(),
            (now().wall + RENEW_AFTER).to_string(),
        );
        tracing::info!(secret = name, "issuing a serving certificate");
        let stored = match secret.metadata.name.replace(name.clone()) {
            Some(_) => {
                within(
                    CALL_TIMEOUT,
                    secrets.replace(&name, &PostParams::default(), &secret),
                )
                .await
            }
            None => {
                within(
                    CALL_TIMEOUT,
                    secrets.create(&PostParams::default(), &secret),
                )
                .await
            }
        };
        stored.with_context(|| {
            format!("cannot store Secret {name}; another replica may have just done so")
        })
    }

    async fn publish_bundle(&self, bundle: &[u8]) -> anyhow::Result<()> {
        let mut holders = Vec::new();
        if let Some(name) = self.settings.webhook_config.as_deref() {
            holders.push((
                ApiResource::erase::<MutatingWebhookConfiguration>(&()),
                name,
            ));
            holders.push((
                ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
                name,
            ));
        }
        if self.settings.api_service {
            holders.push((ApiResource::erase::<APIService>(&()), API_SERVICE));
        }
        let bundle = Value::from(BASE64_STANDARD.encode(bundle));
        for (resource, name) in holders {
            let objects = Api::<DynamicObject>::all_with(self.cluster.client.clone(), &resource);
            let Some(object) = within(CALL_TIMEOUT, objects.get_opt(name)).await? else {
                continue;
            };
            let paths = match object.data.get("webhooks").and_then(Value::as_array) {
                Some(webhooks) => (0..webhooks.len())
                    .map(|index| format!("/webhooks/{index}/clientConfig/caBundle"))
                    .collect(),
                None => vec!["/spec/caBundle".to_owned()],
            };
            let stale = paths
                .into_iter()
                .filter(|path| object.data.pointer(path) != Some(&bundle));
            let patch: Vec<_> = stale
                .map(|path| json!({"op": "add", "path": path, "value": bundle}))
                .collect();
            if !patch.is_empty() {
                let patch = Patch::<()>::Json(serde_json::from_value(patch.into())?);
                within(
                    CALL_TIMEOUT,
                    objects.patch(name, &PatchParams::default(), &patch),
                )
                .await?;
            }
        }
        Ok(())
    }
}

fn field<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    secret
        .data
        .as_ref()
        .and_then(|data| data.get(key))
        .map_or(&[], |value| &value.0)
}

fn issue(host: String) -> anyhow::Result<(String, String)> {
    let mut params = rcgen::CertificateParams::new([host])?;
    let day = |time: Wall| {
        let date = jiff::tz::TimeZone::UTC.to_datetime(time.timestamp());
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    (params.not_before, params.not_after) = (day(now().wall - DAY), day(now().wall + VALID_FOR));
    params.distinguished_name.push(
        rcgen::DnType::CommonName,
        format!("xxl-operator {}", now().wall.0),
    );
    let key = rcgen::KeyPair::generate()?;
    Ok((params.self_signed(&key)?.pem(), key.serialize_pem()))
}

fn certificate_and_key(
    secret: &Secret,
) -> anyhow::Result<(CertificateDer<'static>, PrivateKeyDer<'static>)> {
    let (certificate, key) = (
        CertificateDer::from_pem_slice(field(secret, "tls.crt"))?,
        PrivateKeyDer::from_pem_slice(field(secret, "tls.key"))?,
    );
    rustls::sign::CertifiedKey::from_der(
        vec![certificate.clone()],
        key.clone_key(),
        &xxl_protocol::client::tls_provider(),
    )?;
    Ok((certificate, key))
}
