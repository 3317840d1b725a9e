//! What one team, or a stranger on the network, must not get to see or do.

use std::io::Read;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::json;
use xxl_e2e::mock::{Mock, ok};
use xxl_e2e::process::Signal;
use xxl_e2e::programs::{HANDLERS, Workshop};
use xxl_e2e::proxy::Listener;
use xxl_e2e::*;

use crate::Shop;
use crate::sidecar::{TOKEN, call};

#[test]
fn a_commands_output_reaches_its_own_team_and_neither_the_log_nor_the_ledger() {
    let cluster = Cluster::start();
    let operator = cluster.operator_with(
        cluster.port,
        &[
            "--allow-cidr=127.0.0.1/32",
            "--log-level=xxl_operator=debug",
        ],
    );
    let shop = Shop::staff(cluster, vec![operator], 1);
    let cluster = &shop.cluster;
    shop.job("settle", json!({}));
    let status = cluster.run_job("settle", "echo account $((4700 + 11)) is overdrawn; exit 3");
    assert_eq!(
        status["conditions"][0]["message"],
        "exit code 3: account 4711 is overdrawn"
    );
    let payload = BASE64_STANDARD
        .decode(text(
            &cluster.get("xxl-system:xxlledgers/xxl-operator")["spec"]["payload"],
        ))
        .unwrap();
    let ledger =
        String::from_utf8_lossy(&miniz_oxide::inflate::decompress_to_vec_zlib(&payload).unwrap())
            .into_owned();
    for (place, content) in [
        ("ledger", ledger),
        ("log", shop.operators[0].process.output()),
    ] {
        assert!(
            content.contains("exit code 3") && !content.contains("4711 is"),
            "the {place}: {content}"
        );
    }
}

#[test]
fn a_sidecar_runs_no_script_unless_it_was_told_to() {
    let (shop, admin, upstream) = (
        Workshop::new(),
        Mock::start(|_| ok()),
        Mock::start(|_| ok()),
    );
    for handlers in [HANDLERS.to_owned(), format!("upstream: {}", upstream.url)] {
        let sidecar = shop.sidecar("orders", TOKEN, &[&admin.url], &handlers);
        let reply = call(
            &sidecar,
            "run",
            json!({"jobId": 1, "logId": 1, "glueType": "GLUE_SHELL", "glueSource": "touch ran"}),
        );
        assert!(
            reply["code"] == 500 && text(&reply["msg"]).contains("--allow-scripts"),
            "{reply}"
        );
    }
    assert!(!shop.path("ran").exists() && upstream.requests("/run").is_empty());
}

#[test]
fn replicas_speak_only_tls_to_each_other_and_answer_no_stranger() {
    let mut shop = Shop::in_full(Cluster::start(), 2, 0, &[]);
    let (cluster, leader) = (&shop.cluster, shop.cluster.leader(&shop.operators));
    let stranger = ["crt", "key"]
        .map(|part| std::fs::read(cluster.path(&format!("stranger.{part}"))).unwrap())
        .concat();
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true);
    let client = client
        .identity(reqwest::Identity::from_pem(&stranger).unwrap())
        .build()
        .unwrap();

    // A stranger gets the address of a leader that has died, and hears what the standby sends
    // there.
    let (url, heard) = (
        shop.operators[leader].url.clone(),
        Arc::new(Mutex::new(Vec::new())),
    );
    shop.operators[leader].process.end(Signal::SIGKILL);
    let first_bytes = heard.clone();
    let _impostor = Listener::start_on(
        "127.0.0.1",
        url.rsplit(':').next().unwrap().parse().unwrap(),
        move |mut stream| {
            let mut first = [0];
            if stream.read_exact(&mut first).is_ok() {
                first_bytes.lock().push(first[0]);
            }
        },
    );
    let standby = &shop.operators[1 - leader].url;
    post(
        &format!("{standby}/api/callback"),
        &shop.token,
        &json!([{"logId": 1, "handleCode": 200}]),
    );
    wait_until("calls to the dead leader", || heard.lock().len() >= 2);
    assert!(
        heard.lock().iter().all(|first| *first == 0x16),
        "{:?}",
        heard.lock()
    );

    for url in [standby.clone(), standby.replace("http:", "https:")] {
        assert_eq!(
            client
                .post(format!("{url}/xxl/peer"))
                .json(&json!({"Log": 1}))
                .send()
                .unwrap()
                .status(),
            403
        );
    }
}
