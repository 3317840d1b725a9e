//! Adds the sidecar to a labelled pod.
//!
//! The pod is edited as JSON, so that fields newer than this release pass through untouched. Anyone who can reach the
//! webhook can post a review and read the reply, so that refers to the token and the handlers, and holds neither.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::Api;
use serde_json::{Value, json};
use xxl_crds::{EXECUTOR_LABEL, Sidecar, XxlExecutor};
use xxl_protocol::extension::INJECTED_VOLUME;

use crate::index::{
    ExecutorRecord, HANDLERS_KEY, SIDECAR_CONTAINER, UPSTREAM_ANNOTATION, handlers_file, handlers_secret_name, id_of, secret_name,
};
use crate::operator::{Operator, within};

const VOLUME: &str = "xxl";
const PROGRAM: &str = "/xxl/xxl-sidecar";
const DATA_DIR: &str = "/xxl/data";
const DEFAULT_PORT: i32 = 9999;
const DEFAULT_DRAIN_SECONDS: i64 = 900;
/// Of the pod's grace period, kept for ending and reporting runs that did not finish.
const DRAIN_RESERVE: i64 = 8;
/// How long a pod waits for the leader to store an executor's new handlers.
const HANDLERS_PATIENCE: Duration = Duration::from_secs(3);

/// What the pod gets.
struct Injection<'a> {
    sidecar: &'a Sidecar,
    app_name: &'a str,
    port: i32,
    port_name: &'a str,
    token: Value,
    handlers: Value,
    allow_scripts: bool,
    drain_seconds: i64,
}

pub async fn into_pod(operator: &Operator, namespace: &str, mut pod: Value) -> Result<Value, String> {
    let mut containers = ["containers", "initContainers"].into_iter().flat_map(|list| items(&pod["spec"][list]));
    let has_sidecar = containers.any(|container| container["name"] == SIDECAR_CONTAINER);
    let Some(name) = pod["metadata"]["labels"][EXECUTOR_LABEL].as_str().map(str::to_owned).filter(|_| !has_sidecar) else {
        return Ok(pod);
    };
    // Not from the index: the executor is often applied in the same breath as its Deployment.
    let executors = Api::<XxlExecutor>::namespaced(operator.kube.clone(), namespace);
    let executor =
        within(Duration::from_secs(2), executors.get_opt(&name)).await.map_err(|error| format!("XxlExecutor {name}: {error}"))?;
    let spec = executor
        .ok_or(format!("the label {EXECUTOR_LABEL} names XxlExecutor {name}, which is not in namespace {namespace}"))?
        .spec;
    let Some(sidecar) = &spec.sidecar else { return Ok(pod) };
    ExecutorRecord::check(&spec).map_err(|problem| format!("XxlExecutor {name}: {problem}"))?;
    let (port, port_name) = match &spec.port {
        IntOrString::Int(number) => (*number, "xxl"),
        IntOrString::String(name) => name.trim().parse().map_or((DEFAULT_PORT, name.trim()), |number| (number, "xxl")),
    };
    let token = json!({"secretKeyRef": {"name": secret_name(&name, Some(&spec)), "key": "token"}});
    await_handlers(operator, &id_of(namespace, &name), &handlers_file(sidecar)).await?;
    let drain = sidecar.drain.as_ref().and_then(|drain| xxl_scheduler::parse_duration(drain).ok());
    let injection = Injection {
        sidecar,
        app_name: spec.app_name.as_deref().unwrap_or(&name),
        port,
        port_name,
        token,
        handlers: json!({"secretKeyRef": {"name": handlers_secret_name(&name), "key": HANDLERS_KEY}}),
        allow_scripts: spec.allow_scripts,
        drain_seconds: drain.map_or(DEFAULT_DRAIN_SECONDS, |millis| (millis + 999) / 1000),
    };
    let (image, admin) =
        operator.args.sidecar_image.as_deref().zip(operator.args.sidecar_admin.as_deref()).ok_or("--sidecar-image is not set")?;
    injection.apply(&mut pod, image, admin).map_err(|problem| format!("XxlExecutor {name}: {problem}"))?;
    Ok(pod)
}

/// The kubelet waits for a Secret that is missing, but would start the pod with one that is out of date.
async fn await_handlers(operator: &Operator, executor: &str, wanted: &str) -> Result<(), String> {
    let deadline = tokio::time::Instant::now() + HANDLERS_PATIENCE;
    loop {
        let stored = operator.state.lock().index.executors.get(executor).and_then(|record| record.secrets.handlers.clone());
        match stored {
            Some(stored) if *stored == *wanted => return Ok(()),
            _ if tokio::time::Instant::now() < deadline => tokio::time::sleep(Duration::from_millis(20)).await,
            Some(_) => return Err(format!("no leader has stored the new handlers of XxlExecutor {executor} yet; try again")),
            None => return Ok(()),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn push(list: &mut Value, item: Value) {
    *list = items(list).iter().cloned().chain([item]).collect();
}

/// The kubelet expands `$(NAME)` in arguments and values.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

impl Injection<'_> {
    fn apply(&self, pod: &mut Value, image: &str, admin: &str) -> Result<(), String> {
        let grace = pod["spec"]["terminationGracePeriodSeconds"].as_i64().unwrap_or(30).max(0);
        let whole_grace = grace.saturating_add(self.drain_seconds);
        // A pod with a grace period longer than the drain keeps all of that for its runs.
        let drain = self.drain_seconds.max(grace - DRAIN_RESERVE).min(whole_grace - DRAIN_RESERVE).max(whole_grace / 2);
        let is_wanted = |container: &Value| self.sidecar.container.as_ref().is_none_or(|name| container["name"] == name.trim());
        let position = items(&pod["spec"]["containers"]).iter().position(is_wanted);
        let position = position.ok_or("spec.sidecar.container names no container of this pod")?;
        let mount = json!({"name": VOLUME, "mountPath": INJECTED_VOLUME});
        if whole_grace > grace {
            pod["spec"]["terminationGracePeriodSeconds"] = whole_grace.into();
            keep_grace_of_probes(pod, grace);
        }

        let application = &mut pod["spec"]["containers"][position];
        push(&mut application["volumeMounts"], mount.clone());
        let sidecar = self.container(application, admin, drain);
        if whole_grace > grace {
            set_variable(application, json!({"name": "XXL_GRACE_SECONDS", "value": grace.max(1).to_string()}));
        }
        application["lifecycle"]["preStop"] = json!({"exec": {"command": drain_command(application)?}});
        if let Some(upstream) = &self.sidecar.upstream {
            self.point_at_sidecar(application, upstream)?;
            pod["metadata"]["annotations"][UPSTREAM_ANNOTATION] = application["name"].clone();
        }
        let installer = json!({
            "name": "xxl-install",
            "image": image,
            "command": ["/usr/local/bin/xxl-sidecar", "install", PROGRAM],
            "volumeMounts": [mount],
            "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "500m", "memory": "128Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": true,
                "runAsNonRoot": true,
                "runAsUser": pod["spec"]["securityContext"]["runAsUser"].as_i64().filter(|user| *user != 0).unwrap_or(65532),
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        });
        push(&mut pod["spec"]["volumes"], json!({"name": VOLUME, "emptyDir": {}}));
        // Last, so that the application's own init containers have prepared what its commands need.
        push(&mut pod["spec"]["initContainers"], installer);
        push(&mut pod["spec"]["initContainers"], sidecar);
        Ok(())
    }

    fn container(&self, application: &Value, admin: &str, drain: i64) -> Value {
        let mut container = json!({
            "name": SIDECAR_CONTAINER,
            "restartPolicy": "Always",
            "command": [PROGRAM],
            "args": [
                format!("--listen=0.0.0.0:{}", self.port),
                format!("--admin={admin}"),
                format!("--app={}", literal(self.app_name)),
                format!("--data-dir={DATA_DIR}"),
                format!("--drain-seconds={}", drain.min(u32::MAX.into())),
            ],
            "ports": [{"name": self.port_name, "containerPort": self.port}],
            "resources": self.sidecar.resources.clone().unwrap_or_default(),
        });
        for key in ["image", "imagePullPolicy", "workingDir", "env", "envFrom", "volumeMounts", "securityContext"] {
            if let Some(value) = application.get(key) {
                container[key] = value.clone();
            }
        }
        set_variable(&mut container, json!({"name": "XXL_TOKEN", "valueFrom": self.token}));
        set_variable(&mut container, json!({"name": "XXL_HANDLERS_INLINE", "valueFrom": self.handlers}));
        set_variable(&mut container, json!({"name": "XXL_ALLOW_SCRIPTS", "value": self.allow_scripts.to_string()}));
        container
    }

    /// Spring binds these to the `xxl.job.*` properties; the token's property has moved between versions.
    fn point_at_sidecar(&self, application: &mut Value, upstream: &str) -> Result<(), String> {
        let upstream_port = crate::dispatch::executor_url(upstream)?.port_or_known_default().unwrap_or_default();
        if i32::from(upstream_port) == self.port {
            return Err(format!(
                "spec.sidecar.upstream and the sidecar both have port {upstream_port}; give upstream another, such as 9998"
            ));
        }
        set_variable(application, json!({"name": "XXL_JOB_ADMIN_ADDRESSES", "value": format!("http://127.0.0.1:{}", self.port)}));
        set_variable(application, json!({"name": "XXL_JOB_EXECUTOR_PORT", "value": upstream_port.to_string()}));
        set_variable(application, json!({"name": "XXL_JOB_EXECUTOR_APPNAME", "value": literal(self.app_name)}));
        for name in ["XXL_JOB_ACCESSTOKEN", "XXL_JOB_ADMIN_ACCESSTOKEN", "XXL_JOB_EXECUTOR_ACCESSTOKEN"] {
            set_variable(application, json!({"name": name, "valueFrom": self.token}));
        }
        Ok(())
    }
}

/// A container that fails its probe is restarted as soon as it was before the pod's grace period was raised.
fn keep_grace_of_probes(pod: &mut Value, grace: i64) {
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            for probe in ["livenessProbe", "startupProbe"] {
                if let Some(probe) = container.get_mut(probe).and_then(Value::as_object_mut) {
                    probe.entry("terminationGracePeriodSeconds").or_insert(grace.max(1).into());
                }
            }
        }
    }
}

fn set_variable(container: &mut Value, variable: Value) {
    container["env"] = items(&container["env"]).iter().filter(|other| other["name"] != variable["name"]).cloned().collect();
    push(&mut container["env"], variable);
}

/// A container has one preStop hook, so ours ends by doing what the application's did.
fn drain_command(application: &Value) -> Result<Vec<Value>, String> {
    let mut command = vec![json!(PROGRAM), json!("drain"), json!(format!("--data-dir={DATA_DIR}"))];
    let own = &application["lifecycle"]["preStop"];
    if let Some(seconds) = own["sleep"]["seconds"].as_i64() {
        command.push(format!("--at-least={seconds}").into());
    }
    if let Some(get) = own.get("httpGet") {
        let named =
            items(&application["ports"]).iter().find(|port| port["name"] == get["port"]).map(|port| &port["containerPort"]);
        let port =
            named.unwrap_or(&get["port"]).as_i64().filter(|_| get["scheme"] != "HTTPS" && items(&get["httpHeaders"]).is_empty());
        let port = port.ok_or("the container's preStop httpGet uses HTTPS, headers or an unknown port; make it an exec hook")?;
        let (host, path) = (get["host"].as_str().unwrap_or("127.0.0.1"), get["path"].as_str().unwrap_or_default());
        command.push(format!("--then-get=http://{host}:{port}/{}", path.trim_start_matches('/')).into());
    }
    if let Some(words) = own["exec"]["command"].as_array() {
        command.extend([json!("--")].into_iter().chain(words.iter().cloned()));
    }
    Ok(command)
}
