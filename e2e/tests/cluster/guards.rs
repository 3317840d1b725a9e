//! Wrong tokens, addresses out of bounds, and bodies and replies that are too large, deep or slow.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use xxl_e2e::mock::{HANG, Mock, Reply, ok};
use xxl_e2e::programs::assert_every_second_once;
use xxl_e2e::*;

use crate::{Shop, every_second, gate, job_spec, open_gate};

#[test]
fn a_token_that_is_not_the_executors_own_changes_nothing() {
    let shop = Shop::open(1, 1);
    let (cluster, admin, sidecar) = (&shop.cluster, &shop.operators[0].url, &shop.sidecars[0].url);
    let other = cluster.executor("other", json!({"registry": {}}));
    shop.job("pay", json!({}));
    let request =
        cluster.request(json!({"job": "pay", "params": format!("{}; exit 1", gate("go"))}));
    let forged = json!([{"logId": cluster.wait_for_runs("pay", 1)[0].id, "handleCode": 200}]);
    let registration = |address: &str| json!({"registryGroup": "EXECUTOR", "registryKey": "orders", "registryValue": address});
    let run = json!({"jobId": 1, "logId": 1, "executorHandler": "record", "glueType": "BEAN"});
    let calls = [
        (format!("{admin}/api/callback"), forged),
        (
            format!("{admin}/api/registry"),
            registration("http://127.0.0.1:1/"),
        ),
        (
            format!("{admin}/api/registryRemove"),
            registration(&format!("{sidecar}/")),
        ),
        (format!("{sidecar}/run"), run),
        (
            format!("{sidecar}/kill"),
            json!({"jobId": cluster.wait("xxljobs/pay", "to have an id", |job| job["status"]["jobId"].is_i64())["status"]["jobId"]}),
        ),
    ];
    for (url, body) in &calls {
        let bare: serde_json::Value = http().post(url).json(body).send().unwrap().json().unwrap();
        assert_eq!(bare["code"], 500, "{url}");
        for token in ["", "default_token", &shop.token[1..], &other] {
            // To its caller, another executor's run is just an unknown id.
            let is_acknowledged = token == other && url.ends_with("callback");
            assert_eq!(
                post(url, token, body)["code"],
                if is_acknowledged { 200 } else { 500 },
                "{url}"
            );
        }
    }
    open_gate(cluster, "go");
    assert_eq!(cluster.outcome(&request)["phase"], "Failed");
    assert_eq!(
        (
            cluster.all_recorded().len(),
            items(&cluster.get("xxlexecutors/orders")["status"]["endpoints"]).len()
        ),
        (1, 1)
    );
}

#[test]
fn nothing_aims_the_operator_outside_its_bounds() {
    let cluster = Cluster::start();
    let operator = cluster.operator_with(cluster.port, &["--allow-cidr=127.0.0.2/32"]);
    let outside = Mock::start(|_| ok());
    let (port, target) = (outside.listener.port, outside.url.clone());
    let redirect = move |_: &_| {
        Reply::Raw(format!("HTTP/1.1 307 X\r\nlocation: {target}/run\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").into())
    };
    let inside = Mock::start_at("127.0.0.2", redirect);
    cluster.kubectl(&["create", "namespace", "elsewhere"]);
    cluster.pod("of-another-namespace", json!({}), "127.0.0.1", port);

    let spellings = [
        "127.0.0.1",
        "localhost",
        "[::ffff:127.0.0.1]",
        "2130706433",
        "127.1",
    ]
    .map(|host| format!("http://{host}:{port}/"));
    let addresses: Vec<_> = spellings.iter().map(|url| json!({"url": url})).collect();
    let token = cluster.executor(
        "elsewhere:probe",
        json!({"addresses": addresses, "registry": {}}),
    );
    for address in &spellings {
        post(
            &format!("{}/api/registry", operator.url),
            &token,
            &json!({"registryGroup": "EXECUTOR", "registryKey": "probe", "registryValue": address}),
        );
    }
    cluster.create(
        "XxlJob",
        "elsewhere:probe",
        job_spec(
            "probe",
            json!({"schedule": {"fixedRate": "1s"}, "misfire": {"after": "2s"}}),
        ),
    );
    let job = cluster.wait("elsewhere:xxljobs/probe", "to fail", |job| {
        job["status"]["lastFailure"].is_object()
    });
    assert_eq!(job["status"]["lastFailure"]["reason"], "NoEndpoints");
    assert!(
        cluster
            .wait_for_reason("elsewhere:xxlexecutors/probe", "NoEndpoints")
            .contains("--allow-cidr")
    );

    cluster.executor("redirects", json!({"addresses": [{"url": inside.url}]}));
    cluster.create("XxlJob", "redirected", job_spec("redirects", json!({})));
    assert!(text(&cluster.run_job("redirected", "")["runs"][0]["message"]).starts_with("HTTP 307"));
    assert!(outside.requests("/").is_empty());
}

/// Sends a head that promises `length` bytes and then `body`, and returns the reply.
fn raw_call(url: &str, path: &str, token: &str, length: usize, body: &[u8]) -> String {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nxxl-job-access-token: {token}\r\ncontent-length: {length}\r\n\r\n"
    );
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
    let mut reply = String::new();
    let _ = stream.read_to_string(&mut reply);
    reply
}

#[test]
fn bad_bodies_and_replies_are_refused_and_delay_no_job() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job("clock", every_second());
    let endless = || {
        [
            b"HTTP/1.1 200 OK\r\ncontent-length: 9999999999\r\n\r\n".as_slice(),
            &vec![b' '; 4 << 20],
        ]
        .concat()
    };
    let replies: [Box<dyn Fn() -> Reply + Send + Sync>; 4] = [
        Box::new(|| HANG),
        Box::new(move || Reply::Raw(endless())),
        Box::new(|| Reply::Status(200, "[".repeat(100_000))),
        Box::new(|| Reply::Raw(b"HTTP/1.1 200 OK\r\ncontent-length: 12\r\n\r\n{\"co".to_vec())),
    ];
    let mocks = replies.map(|reply| {
        Mock::start(move |request| {
            if request.path == "/run" {
                reply()
            } else {
                ok()
            }
        })
    });
    for (number, mock) in mocks.iter().enumerate() {
        let name = format!("broken-{number}");
        cluster.executor(&name, json!({"addresses": [{"url": mock.url}]}));
        cluster.create("XxlJob", &name, job_spec(&name, json!({})));
        cluster.request(json!({"job": name}));
    }

    let deep = format!("[{{\"logId\":1,\"handleMsg\":{}", "[".repeat(1_000_000));
    std::thread::scope(|scope| {
        for (url, path) in [
            (&shop.operators[0].url, "/api/callback"),
            (&shop.sidecars[0].url, "/run"),
        ] {
            for (length, body, cause) in [
                (1 << 30, "", "over the limit of 16777216 bytes"),
                (deep.len(), &deep, "not the JSON"),
                (9, "[{\"logId\"", "not the JSON"),
                (100, "[", "did not arrive within 10 s"),
            ] {
                let token = &shop.token;
                scope.spawn(move || {
                    let reply = raw_call(url, path, token, length, body.as_bytes());
                    assert!(reply.contains(cause), "{path}: {reply}");
                });
            }
        }
    });
    for mock in &mocks {
        // Nobody can know what such a reply meant, so the run is asked about and never sent again.
        mock.wait_for("/idleBeat", 1);
        assert_eq!(mock.requests("/run").len(), 1);
    }
    assert_every_second_once(&cluster.wait_for_runs("clock", 10));
}
