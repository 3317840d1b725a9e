"""Pods that go away in good order cost no run."""

import time

import ticks
from harness import expect, note, until
from kube import Namespace
from workloads import App


def rollout() -> None:
    app = App(Namespace("rollout").create(), replicas=3)
    app.deploy()
    ticks.begin(app)
    old = set(app.pods())
    until("a tick on each old pod", lambda: old <= {tick.pod for tick in ticks.started(app)})
    app.namespace.kubectl("rollout", "restart", "deployment/app")
    app.namespace.kubectl("rollout", "status", "deployment/app", "--timeout=90s")
    until("the old pods to go", lambda: not old & set(app.pods()))
    new = set(app.pods())
    until("a tick on each new pod", lambda: new <= {tick.pod for tick in ticks.started(app)})
    ticks.expect_every_second(app)
    app.namespace.discard()


def deleted_pod() -> None:
    namespace = Namespace("deleted-pod").create()
    command, stock = App(namespace, "command"), App(namespace, "stock", stock=True)
    command.deploy(command.job("command", "slow"))
    stock.deploy(stock.job("stock", "work", params="sleep 6s"))
    for app in (command, stock):
        app.await_endpoints()
    pods = {command: delete_mid_run(command, "slow"), stock: delete_mid_run(stock, "seen.txt")}
    deleted = time.monotonic()

    for app in (command, stock):
        outcome = app.outcome(app.name)
        expect([run["phase"] for run in outcome["runs"]] == ["Succeeded"], f"the run on {pods[app]} ended as {outcome}")
    until("the deleted pods to go", lambda: not set(pods.values()) & set(namespace.pods("xxljob.dev/executor")))
    gone = time.monotonic() - deleted
    story = [f"{event} {pods[command]}" for event in ("started", "ended", "stopped")]
    expect(command.seen("slow") == story, f"the command and its application wrote {command.seen('slow')}")
    expect(stock.seen("seen.txt") == ["started sleep 6s"], f"the stock executor wrote {stock.seen('seen.txt')}")
    expect(gone < 20, f"the pods took {gone:.0f} s to go, as if they had waited out their grace period")
    note(f"6 s runs through exec and upstream each ran once and succeeded; the pods went {gone:.1f} s after deletion")
    namespace.discard()


def delete_mid_run(app: App, file: str) -> str:
    (pod,) = app.pods()
    app.trigger(app.name)
    until(f"the run on {pod} to start", lambda: app.seen(file))
    started = (app.folder / file).stat().st_mtime
    app.namespace.kubectl("delete", "pod", pod, "--wait=false")
    expect(time.time() - started < 4, "the pod was deleted too late to prove anything")
    return pod
