//! What the webhook adds to a pod. `make test-pods` runs such pods.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};
use xxl_e2e::*;

use crate::Shop;

fn pod(executor: &str, grace: Option<i64>) -> Value {
    let container =
        json!({"name": "app", "image": "none", "livenessProbe": {"tcpSocket": {"port": 80}}});
    let metadata = json!({"generateName": "app-", "labels": {"xxljob.dev/executor": executor}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], "terminationGracePeriodSeconds": grace}})
}

fn variable<'a>(container: &'a Value, name: &str) -> &'a Value {
    items(&container["env"])
        .iter()
        .find(|variable| variable["name"] == name)
        .unwrap_or(&Value::Null)
}

/// Posts a review as anyone on the network can, and returns the reply with its patch decoded.
pub fn review(shop: &Shop, namespace: &str, pod: Value) -> String {
    let request = json!({
        "uid": "1", "name": "", "namespace": namespace, "operation": "CREATE", "userInfo": {}, "object": pod,
        "kind": {"group": "", "version": "v1", "kind": "Pod"}, "resource": {"group": "", "version": "v1", "resource": "pods"},
    });
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true)
        .build()
        .unwrap();
    let url = format!(
        "https://127.0.0.1:{}/inject",
        shop.service.as_ref().unwrap().port()
    );
    let body =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let reply: Value = client.post(url).json(&body).send().unwrap().json().unwrap();
    let patch = match &reply["response"]["patch"] {
        Value::String(text) => BASE64_STANDARD.decode(text).unwrap(),
        bytes => serde_json::from_value(bytes.clone()).unwrap_or_default(),
    };
    format!("{reply} {}", String::from_utf8_lossy(&patch))
}

#[test]
fn a_pod_of_an_odd_shape_is_refused_and_the_operator_goes_on() {
    let shop = Shop::in_full(Cluster::start(), 1, 0, &[]);
    shop.cluster.executor(
        "bank",
        json!({"sidecar": {"handlers": {"pay": {"exec": {"command": ["true"]}}}}}),
    );
    let mut odd = pod("bank", None);
    odd["spec"]["containers"] = json!(["a word in place of a container"]);
    let reply = review(&shop, "default", odd);
    assert!(
        reply.contains(r#""allowed":false"#) && reply.contains("other than an object"),
        "{reply}"
    );
    assert!(review(&shop, "default", pod("bank", None)).contains("xxl-sidecar"));
}

#[test]
fn a_review_reveals_no_handler_and_the_pod_gets_the_latest_from_a_secret() {
    let shop = Shop::in_full(Cluster::start(), 1, 0, &[]);
    let cluster = &shop.cluster;
    let handlers = |word: &str| json!({"pay": {"exec": {"command": [word]}}, "sync": {"http": {"url": format!("http://bank/{word}")}}});
    cluster.executor(
        "bank",
        json!({"sidecar": {"handlers": handlers("hunter2")}}),
    );
    let reply = review(&shop, "default", pod("bank", None));
    assert!(
        reply.contains("xxl-sidecar") && !reply.contains("hunter2"),
        "{reply}"
    );

    cluster.patch(
        "xxlexecutors/bank",
        json!({"spec": {"sidecar": {"handlers": handlers("edited")}}}),
    );
    let created = cluster
        .call(
            Method::POST,
            &cluster::path_of("pods"),
            Some(pod("bank", None)),
        )
        .unwrap();
    let reference = &variable(&created["spec"]["initContainers"][1], "XXL_HANDLERS_INLINE")["valueFrom"]
        ["secretKeyRef"];
    let stored = &cluster.get(&format!("secrets/{}", text(&reference["name"])))["data"]
        [text(&reference["key"])];
    assert_eq!(
        serde_json::from_slice::<Value>(&BASE64_STANDARD.decode(text(stored)).unwrap()).unwrap()["handlers"],
        handlers("edited")
    );
}

#[test]
fn runs_get_their_drain_on_top_of_the_grace_period_and_scripts_only_if_allowed() {
    let shop = Shop::in_full(Cluster::start(), 1, 0, &[]);
    let cluster = &shop.cluster;
    cluster.executor("usual", json!({"sidecar": {}}));
    cluster.executor(
        "brief",
        json!({"sidecar": {"drain": "1m"}, "allowScripts": true}),
    );
    for (executor, own, whole, drain) in [
        ("usual", None, 930, 900),
        ("brief", Some(10), 70, 60),
        ("brief", Some(3600), 3660, 3592),
    ] {
        let spec = &cluster
            .call(
                Method::POST,
                &cluster::path_of("pods"),
                Some(pod(executor, own)),
            )
            .unwrap()["spec"];
        let (application, sidecar) = (&spec["containers"][0], &spec["initContainers"][1]);
        assert_eq!(spec["terminationGracePeriodSeconds"], whole);
        assert!(
            items(&sidecar["args"]).contains(&json!(format!("--drain-seconds={drain}"))),
            "{sidecar}"
        );
        assert_eq!(
            application["livenessProbe"]["terminationGracePeriodSeconds"],
            own.unwrap_or(30)
        );
        assert_eq!(
            variable(sidecar, "XXL_ALLOW_SCRIPTS")["value"],
            (executor == "brief").to_string()
        );
    }
}
