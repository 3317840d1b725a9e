//! The console's server: embedded files, and a door to our own API groups that only this launch's
//! page can open.

use std::sync::Arc;

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use tokio::net::TcpListener;
use xxl_crds::lookup::schedule_of;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/page");
const KEY_HEADER: &str = "x-xxl-key";
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Whom the console acts as, and where.
pub struct Access {
    pub client: kube::Client,
    /// What the pages call the cluster.
    pub cluster: String,
    /// The namespace that they open with, or `None` for all.
    pub namespace: Option<String>,
}

struct Console {
    access: Access,
    key: String,
    port: u16,
}

type Shared = State<Arc<Console>>;

struct Refusal(StatusCode, String);

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(StatusCode::BAD_GATEWAY, format!("{:#}", error.into()))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"message": self.1}))).into_response()
    }
}

/// Listens on loopback. Returns the address to open, key included, and the server to run.
pub async fn listen(
    access: Access,
    port: u16,
) -> anyhow::Result<(String, impl Future<Output = ()>)> {
    let listener = TcpListener::bind(("127.0.0.1", port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let port = listener.local_addr()?.port();
    let random = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new())
        .ok()
        .context("the system has no randomness")?;
    let key = format!("{:032x}", u128::from_le_bytes(random.expose()));
    let address = format!("http://127.0.0.1:{port}/#key={key}");
    let console = Arc::new(Console { access, key, port });
    let router = Router::new()
        .route("/api/context", get(context))
        .route("/api/next", post(next))
        .route(
            "/api/yaml",
            post(async |Json(object): Json<Value>| {
                Ok::<_, Refusal>(serde_saphyr::to_string(&object)?)
            }),
        )
        .route("/apis/xxljob.dev/{*rest}", any(pass_on))
        .route("/apis/runs.xxljob.dev/{*rest}", any(pass_on))
        .route(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            post(pass_on),
        )
        .fallback(get(file))
        .layer(middleware::from_fn_with_state(console.clone(), guard))
        .with_state(console);
    Ok((address, xxl_protocol::server::serve(listener, router)))
}

impl Console {
    fn refusal(&self, request: &Request) -> Option<&'static str> {
        let (given, path) = (
            |name: &str| request.headers().get(name).map(HeaderValue::as_bytes),
            request.uri().path(),
        );
        let is_ours = |text: &[u8], scheme| {
            ["127.0.0.1", "localhost"]
                .iter()
                .any(|host| text == format!("{scheme}{host}:{}", self.port).as_bytes())
        };
        let has_key = given(KEY_HEADER).is_some_and(|key| key.ct_eq(self.key.as_bytes()).into());
        // Another site's name can be made to resolve to loopback.
        if !given("host").is_some_and(|host| is_ours(host, "")) {
            Some("the console answers only as 127.0.0.1 or localhost")
        } else if given("origin").is_some_and(|origin| !is_ours(origin, "http://")) {
            Some("other pages may not call the console")
        } else {
            let is_call = path.starts_with("/api/") || path.starts_with("/apis/");
            (is_call && !has_key).then_some("open the address that `kubectl xxl ui` printed")
        }
    }
}

async fn guard(State(console): Shared, request: Request, next: Next) -> Response {
    let refusal = console.refusal(&request);
    let mut response = match refusal {
        Some(message) => Refusal(StatusCode::FORBIDDEN, message.to_owned()).into_response(),
        None => next.run(request).await,
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn file(uri: Uri) -> Result<impl IntoResponse, StatusCode> {
    let name = uri
        .path()
        .strip_prefix('/')
        .filter(|name| !name.is_empty())
        .unwrap_or("index.html");
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok((
        [(header::CONTENT_TYPE, kind)],
        FILES
            .get_file(name)
            .ok_or(StatusCode::NOT_FOUND)?
            .contents(),
    ))
}

async fn context(State(console): Shared) -> Json<Value> {
    let access = &console.access;
    Json(
        json!({"cluster": access.cluster, "namespace": access.namespace, "version": env!("CARGO_PKG_VERSION")}),
    )
}

#[derive(Deserialize)]
struct Draft {
    namespace: String,
    name: String,
    spec: DraftSpec,
}

#[derive(Deserialize)]
struct DraftSpec {
    executor: String,
    schedule: xxl_crds::Schedule,
}

async fn next(State(console): Shared, Json(draft): Json<Draft>) -> Result<Json<Value>, Refusal> {
    let DraftSpec { executor, schedule } = &draft.spec;
    let found = schedule_of(
        &console.access.client,
        &draft.namespace,
        &draft.name,
        executor,
        schedule,
    )
    .await;
    let schedule =
        found.map_err(|error| Refusal(StatusCode::UNPROCESSABLE_ENTITY, error.to_string()))?;
    let coming = schedule.start_times(jiff::Timestamp::now().into()).take(5);
    let times: Vec<_> = coming.map(|time| time.to_string()).collect();
    Ok(Json(
        json!({"times": times, "timeZone": schedule.zone.iana_name().unwrap_or("UTC")}),
    ))
}

async fn pass_on(
    State(console): Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    // A proxy in front of the API server could resolve these to another group.
    if ![Method::GET, Method::POST, Method::PATCH].contains(&method)
        || uri.path().contains("..")
        || uri.path().contains('%')
    {
        return Err(Refusal(
            StatusCode::BAD_REQUEST,
            "the console makes no such call".to_owned(),
        ));
    }
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let mut request = http::Request::builder()
        .method(method)
        .uri(path)
        .body(kube::client::Body::from(body))?;
    request.headers_mut().extend(
        headers
            .get(header::CONTENT_TYPE)
            .map(|kind| (header::CONTENT_TYPE, kind.clone())),
    );
    let (head, body) = console.access.client.send(request).await?.into_parts();
    Ok((
        head.status,
        [(header::CONTENT_TYPE, "application/json")],
        body.collect_bytes().await?,
    )
        .into_response())
}
