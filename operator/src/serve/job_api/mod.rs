//! XXL-JOB's HTTP calls that manage jobs, for applications that create them at run time.

mod reads;
mod session;
mod writes;

use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use xxl_crds::Legacy;
use xxl_protocol::server::receive;
use xxl_protocol::{FAILURE, SUCCESS};

use crate::cluster::Cluster;
use crate::core::Core;
use crate::counters::Counters;
use session::Caller;

/// A login has no token to check before its body is read.
const LARGEST_LOGIN: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Login,
    Add,
    Update,
    Remove,
    Start,
    Stop,
    Trigger,
    Jobs,
    Groups,
    NextTimes,
}

impl Operation {
    /// In the spelling of any release.
    pub fn at(path: &str) -> Option<Self> {
        let segments = path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .skip_while(|segment| *segment == "xxl-job-admin");
        Some(match *segments.collect::<Vec<_>>() {
            ["login"] | ["auth", "doLogin"] => Self::Login,
            ["jobinfo", "add" | "insert"] | ["api", "addJob"] => Self::Add,
            ["jobinfo", "update"] | ["api", "updateJob"] => Self::Update,
            ["jobinfo", "remove" | "delete"] | ["api", "removeJob"] => Self::Remove,
            ["jobinfo", "start"] | ["api", "startJob"] => Self::Start,
            ["jobinfo", "stop"] | ["api", "stopJob"] => Self::Stop,
            ["jobinfo", "trigger"] | ["api", "triggerJob"] => Self::Trigger,
            ["jobinfo", "pageList"] => Self::Jobs,
            ["jobgroup", "pageList"] => Self::Groups,
            ["jobinfo", "nextTriggerTime"] => Self::NextTimes,
            _ => return None,
        })
    }
}

fn success(payload: Value) -> Value {
    json!({"code": SUCCESS, "msg": null, "content": payload, "data": payload})
}

/// The query string, and the body as JSON or as a form.
fn fields_of(query: Option<&str>, body: &[u8]) -> Result<Legacy, String> {
    let is_json = body.trim_ascii_start().starts_with(b"{");
    let object = if is_json {
        serde_json::from_slice(body).map_err(|error| format!("the body is not JSON: {error}"))?
    } else {
        Value::Null
    };
    let mut fields = Legacy::from_json(&object);
    let forms = [
        query.unwrap_or_default().as_bytes(),
        if is_json { &[] } else { body },
    ];
    for (name, value) in forms.into_iter().flat_map(url::form_urlencoded::parse) {
        let name = if name == "ids[]" {
            "id".to_owned()
        } else {
            name.into_owned()
        };
        if fields
            .0
            .insert(name.clone(), value.to_string())
            .is_some_and(|earlier| name == "id" && earlier != value)
        {
            return Err("name one job at a time".to_owned());
        }
    }
    Ok(fields)
}

pub struct JobApi {
    pub core: Arc<Core>,
    pub cluster: Cluster,
    pub counters: Arc<Counters>,
}

impl JobApi {
    pub async fn serve(&self, operation: Operation, request: Request) -> Response {
        let served = self.handle(operation, request).await;
        self.counters
            .admin_requests
            .with_label_values(&["job", if served.is_ok() { "ok" } else { "refused" }])
            .inc();
        served.unwrap_or_else(|problem| {
            Json(json!({"code": FAILURE, "msg": problem})).into_response()
        })
    }

    async fn handle(&self, operation: Operation, request: Request) -> Result<Response, String> {
        let (head, body) = request.into_parts();
        let is_read = matches!(
            operation,
            Operation::Jobs | Operation::Groups | Operation::NextTimes
        );
        if head.method != Method::POST && !(is_read && head.method == Method::GET) {
            return Err("invalid request, HttpMethod not support.".to_owned());
        }
        if operation == Operation::Login {
            let body = tokio::time::timeout(
                std::time::Duration::from_secs(10),
                axum::body::to_bytes(body, LARGEST_LOGIN),
            )
            .await;
            let body = body.ok().and_then(Result::ok).ok_or(format!(
                "a login must arrive within 10 s, in at most {LARGEST_LOGIN} bytes"
            ))?;
            let cookies = session::log_in(&self.core, &fields_of(head.uri.query(), &body)?).await?;
            let cookies =
                axum::response::AppendHeaders(cookies.map(|cookie| (header::SET_COOKIE, cookie)));
            return Ok((cookies, Json(success(Value::Null))).into_response());
        }
        let caller = Caller::of(&self.core, &head.headers).await?;
        let fields = fields_of(
            head.uri.query(),
            &receive(body).await.map_err(|refusal| refusal.msg)?.bytes,
        )?;
        let reply = match operation {
            Operation::Jobs => reads::jobs(&self.core, &caller, &fields).await?,
            Operation::Groups => reads::groups(&self.core, &caller, &fields)?,
            Operation::NextTimes => success(reads::next_times(&caller, &fields)?),
            _ => success(
                writes::perform(&self.core, &self.cluster, &caller, operation, &fields).await?,
            ),
        };
        Ok(Json(reply).into_response())
    }
}
