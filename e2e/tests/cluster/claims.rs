//! Two installations that see the same jobs.

use serde_json::json;
use xxl_e2e::programs::assert_every_second_once;
use xxl_e2e::*;

use crate::{Shop, every_second, let_clock_tick, wait_for_event};

#[test]
fn a_namespace_has_one_installation_until_it_is_released() {
    let shop = Shop::open(1, 1);
    let (cluster, claim) = (&shop.cluster, "xxlclaims/xxl-operator");
    let address = json!([{"url": shop.sidecars[0].url}]);
    cluster.patch(
        "xxlexecutors/orders",
        json!({"spec": {"addresses": address}}),
    );
    shop.job("clock", every_second());
    shop.job("settle", json!({}));
    let second = cluster.other_installation("second");
    let advice = wait_for_event(cluster, "default", "NamespaceNotOurs");
    assert!(
        advice.contains("belongs to the one in xxl-system") && advice.contains("released"),
        "{advice}"
    );
    assert_eq!(second.metric("xxl_foreign_namespaces"), 1.0);

    cluster.delete(claim);
    cluster.wait(claim, "to be back", |claim| {
        claim["spec"]["installation"] == "xxl-system"
    });
    assert_eq!(cluster.run_job("settle", "true")["phase"], "Succeeded");
    let_clock_tick(cluster, 3);
    assert_every_second_once(&cluster.recorded("clock"));
    assert_eq!(cluster.recorded("settle").len(), 1);

    cluster.patch(claim, json!({"spec": {"released": true}}));
    let moved = cluster.wait(claim, "to move", |claim| {
        claim["spec"]["installation"] == "second"
    });
    let moved = second_of(text(&moved["spec"]["firingAfter"]));
    cluster.wait("xxljobs/clock", "to show the gap", |job| {
        job["status"]["lastFailure"]["reason"] == "NamespaceMoved"
    });
    let runs_after = || {
        cluster
            .recorded("clock")
            .into_iter()
            .filter(|run| run.due > moved - 20)
    };
    wait_until("the second installation to fire", || {
        runs_after().count() >= 2
    });
    let runs: Vec<_> = runs_after().collect();
    assert_every_second_once(&runs);
    assert_eq!(runs[0].due, moved + 1);
    assert_eq!(shop.operators[0].metric("xxl_foreign_namespaces"), 1.0);
}
