"""A container that is killed mid-run loses that run, soon, and the retry succeeds."""

import time

from harness import expect, note, until
from kube import Namespace
from node import ctr
from workloads import App

LOST_WITHIN = 10


def check() -> None:
    namespace = Namespace("killed-container").create()
    # Two pods each, so that the retry need not wait for the restart.
    command, stock = App(namespace, "command", replicas=2), App(namespace, "stock", replicas=2, stock=True)
    retry = {"limit": 1, "backoff": "1s"}
    command.deploy(command.job("command", "hang-once", retry=retry, route="First"))
    stock.deploy(stock.job("stock", "work", params="sleep 4s", retry=retry, route="First"))
    for app in (command, stock):
        app.await_endpoints()

    # A command runs in the sidecar's container, a stock handler in the application's.
    kill_mid_run(stock, "seen.txt", "app")
    kill_mid_run(command, "attempts", "xxl-sidecar")
    for app in (command, stock):
        outcome = app.outcome(app.name)
        phases = sorted(run["status"]["phase"] for run in namespace.runs(app.name))
        expect(outcome["phase"] == "Succeeded", f"the retry of {app.name} did not succeed: {outcome}")
        expect(phases == ["Lost", "Succeeded"], f"history has these runs of {app.name}: {phases}")
    expect([line[0] for line in command.seen("attempts")] == ["1", "2"], f"the command wrote {command.seen('attempts')}")
    expect(stock.seen("seen.txt") == ["started sleep 4s"] * 2, f"the stock executor wrote {stock.seen('seen.txt')}")
    namespace.discard()


def kill_mid_run(app: App, file: str, container: str) -> None:
    pods = app.pods()
    first = app.namespace.status("xxlexecutor", app.name)["endpoints"][0]["pod"]
    statuses = pods[first]["status"]["containerStatuses"] + pods[first]["status"]["initContainerStatuses"]
    (victim,) = (status["containerID"].removeprefix("containerd://") for status in statuses if status["name"] == container)
    app.trigger(app.name)
    until(f"the run of {app.name} to start", lambda: app.seen(file))
    killed = time.monotonic()
    ctr("tasks", "kill", "--signal=SIGKILL", victim)
    (run,) = until(f"a Lost run of {app.name}", lambda: app.namespace.runs(app.name, "Lost"), LOST_WITHIN)
    note(f"{app.name}: Lost ({run['status']['reason']}) {time.monotonic() - killed:.1f} s after SIGKILL of container {container}")
