//! The client of the history API.

use anyhow::{Context, bail};
use http::{Method, StatusCode};
use kube::core::{ListMeta, Status};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use xxl_crds::lookup::checked_subject;
use xxl_crds::{LogChunk, RUNS_API_VERSION, XxlRun};

use crate::cluster::Cluster;

const PAGE: usize = 500;

/// Run ids are times in microseconds, so no job is likely to be named like one.
pub fn is_run_id(word: &str) -> bool {
    word.len() == 16 && word.bytes().all(|byte| byte.is_ascii_digit())
}

#[derive(Deserialize)]
struct Page {
    items: Vec<XxlRun>,
    #[serde(default)]
    metadata: ListMeta,
}

/// Field selectors.
#[derive(Default)]
pub struct Wanted(Vec<String>);

impl Wanted {
    pub fn of_job(job: &str) -> anyhow::Result<Self> {
        Ok(Self::default().and("spec.job", checked_subject(job)?))
    }

    pub fn and(mut self, field: &str, value: &str) -> Self {
        self.0.push(format!("{field}={value}"));
        self
    }
}

impl Cluster {
    async fn history<T: DeserializeOwned>(
        &self,
        method: Method,
        namespace: Option<&str>,
        rest: &str,
    ) -> anyhow::Result<T> {
        let scope = namespace
            .map(|namespace| format!("/namespaces/{namespace}"))
            .unwrap_or_default();
        let request = http::Request::builder()
            .method(method)
            .uri(format!("/apis/{RUNS_API_VERSION}{scope}/xxlruns{rest}"));
        let (head, body) = self
            .client
            .send(request.body(kube::client::Body::empty())?)
            .await?
            .into_parts();
        let body = body.collect_bytes().await?;
        for warning in head.headers.get_all(http::header::WARNING) {
            eprintln!(
                "Warning: {}",
                warning
                    .to_str()
                    .unwrap_or_default()
                    .trim_start_matches("299 - ")
                    .trim_matches('"')
            );
        }
        if head.status.is_success() {
            return Ok(serde_json::from_slice(&body)?);
        }
        match serde_json::from_slice::<Status>(&body) {
            Ok(status)
                if !status
                    .message
                    .contains("could not find the requested resource") =>
            {
                bail!(status.message)
            }
            _ if head.status == StatusCode::NOT_FOUND => {
                bail!(
                    "this cluster has no history API; install the operator with apiService.enabled=true"
                )
            }
            _ => bail!(
                "the history API answers HTTP {}; are the operator's pods ready?",
                head.status
            ),
        }
    }

    /// Newest first, for as long as `is_recent` holds.
    pub async fn runs_while(
        &self,
        namespace: Option<&str>,
        wanted: &Wanted,
        limit: usize,
        is_recent: impl Fn(&XxlRun) -> bool,
    ) -> anyhow::Result<Vec<XxlRun>> {
        let (mut runs, mut token) = (Vec::new(), String::new());
        loop {
            let size = PAGE.min(limit - runs.len()).to_string();
            let pairs = [
                ("fieldSelector", &wanted.0.join(",")),
                ("limit", &size),
                ("continue", &token),
            ];
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs)
                .finish();
            let page: Page = self
                .history(Method::GET, namespace, &format!("?{query}"))
                .await?;
            let is_last = !page.items.iter().all(&is_recent);
            runs.extend(page.items.into_iter().filter(&is_recent));
            match page
                .metadata
                .continue_
                .filter(|_| !is_last && runs.len() < limit)
            {
                Some(next) => token = next,
                None => return Ok(runs),
            }
        }
    }

    pub async fn runs(&self, wanted: &Wanted, limit: usize) -> anyhow::Result<Vec<XxlRun>> {
        self.runs_while(Some(&self.namespace), wanted, limit, |_| true)
            .await
    }

    /// Passed-over due times have no log, so they do not count.
    pub async fn latest_started(&self, job: &str) -> anyhow::Result<XxlRun> {
        let runs = self.runs(&Wanted::of_job(job)?, PAGE).await?;
        let started = runs.into_iter().find(|run| run.status.start_time.is_some());
        started.with_context(|| {
            format!(
                "history has no run of {job} in namespace {} that started",
                self.namespace
            )
        })
    }

    pub async fn log(&self, run: &str, from_line: u32) -> anyhow::Result<LogChunk> {
        self.history(
            Method::GET,
            Some(&self.namespace),
            &format!("/{run}/log?fromLine={from_line}"),
        )
        .await
    }

    pub async fn kill(&self, name: &str) -> anyhow::Result<()> {
        self.history::<Value>(
            Method::POST,
            Some(&self.namespace),
            &format!("/{name}/kill"),
        )
        .await
        .map(drop)
    }
}
