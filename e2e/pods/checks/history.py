"""The morning after: a failed run can be explained and repeated when its pod and its leader are both gone."""

import time
from datetime import UTC, datetime, timedelta

import release
from harness import attempt, expect, note, until
from kube import Namespace, name_of
from workloads import App

MESSAGE = "exit code 3"
OUTPUT = "account 4711 is overdrawn"


def check() -> None:
    namespace = Namespace("history").create()
    app = App(namespace)
    app.deploy()
    app.await_endpoints()
    due = (datetime.now(UTC) + timedelta(seconds=4)).strftime("%Y-%m-%dT%H:%M:%SZ")
    namespace.apply(app.job("settle", schedule={"at": due}))
    (failed,) = until("a failed run", lambda: namespace.runs("settle", "Failed"))
    run_id, pod = app.seen("settle")[0].split()
    expect(name_of(failed) == run_id, f"the handler ran as {run_id}, and history has {name_of(failed)}")

    namespace.kubectl("delete", "pod", pod)
    change_leader()
    (kept,) = until("the failed run in history", lambda: namespace.runs("settle", "Failed"), seconds=10)
    expect(MESSAGE in kept["status"]["message"], f"history has {kept}")
    expect_output(namespace, ["get", "xxlruns"], run_id, "settle", "Failed")
    expect_output(namespace, ["xxl", "logs", run_id], "opening the books", OUTPUT)
    expect_output(namespace, ["xxl", "logs", "settle"], "opening the books", OUTPUT)
    expect_output(namespace, ["xxl", "why", "settle"], MESSAGE, OUTPUT)
    expect_output(namespace, ["xxl", "why", "settle", "--at", due], MESSAGE, OUTPUT)

    app.await_endpoints()
    again = attempt("kubectl", "xxl", "trigger", "settle", "--wait", "-n", namespace.name)
    expect(again.returncode != 0 and len(app.seen("settle")) == 2, f"trigger --wait of a job that still fails: {again}")
    (app.folder / "repaired").touch()
    began = time.monotonic()
    namespace.kubectl("xxl", "trigger", "settle", "--wait")
    note(f"get, logs and why explain run {run_id}; trigger --wait repeated it in {time.monotonic() - began:.1f} s")
    expect(len(app.seen("settle")) == 3, f"the handler wrote {app.seen('settle')}")
    namespace.discard()


def change_leader() -> None:
    old = until("a leader", release.leader)
    release.SYSTEM.kubectl("delete", "pod", old, "--timeout=60s")
    until("another leader", release.leader)
    release.SYSTEM.kubectl("rollout", "status", f"deployment/{release.NAME}", "--timeout=60s")


def expect_output(namespace: Namespace, command: list[str], *texts: str) -> None:
    output = namespace.kubectl(*command)
    for text in texts:
        expect(text in output, f"`kubectl {' '.join(command)}` does not show {text!r}:\n{output}")
