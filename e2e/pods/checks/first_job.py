"""What a new user does first: a labelled Deployment, one job, the examples and a few mistakes."""

import time

from harness import REPOSITORY, expect, note, until
from images import OPERATOR
from kube import Namespace
from workloads import App, xxl

# What a shell or the kubelet would expand, were either to see it.
PARAMS = "$(touch expanded) `touch expanded`; $HOME $(HOSTNAME) * 'one' \"two\" \\n\n结算 "


def check() -> None:
    app = App(Namespace("first-job").create())
    began = time.monotonic()
    app.deploy(app.job("tick", schedule={"fixedRate": "1s"}))
    until("a run of a command from the application's image", lambda: app.seen("ticks-ended"))
    note(f"first run {time.monotonic() - began:.1f} s after kubectl apply")
    until("the job to show a success", lambda: app.namespace.status("xxljob", "tick").get("lastSuccessTime"))

    injected, by_hand = Namespace("injected").create(), Namespace("by-hand").create(restricted=True)
    for namespace in (injected, by_hand):
        example = (REPOSITORY / f"deploy/examples/pods/{namespace.name}.yaml").read_text()
        namespace.kubectl("apply", "-f-", stdin=example.replace(f"{OPERATOR}:0.1.0", f"{OPERATOR}:test"))
    mistakes_are_refused(app.namespace)
    params_are_text(app)
    orphans_are_reaped(app)
    example_prints(injected, "hello", "hello, world, from hello-")
    example_prints(by_hand, "report", f"UTC {time.gmtime().tm_year}")
    for namespace in (app.namespace, injected, by_hand):
        namespace.discard()


def mistakes_are_refused(namespace: Namespace) -> None:
    mistakes: dict[str, dict[str, object]] = {
        "spec.schedule.cron": {"schedule": {"cron": "0 0 25 * * ?"}},
        "spec.schedule.timeZone": {"schedule": {"cron": "0 0 2 * * ?", "timeZone": "Asia/Atlantis"}},
        "spec.timeout": {"timeout": "5 minutes"},
    }
    for field, spec in mistakes.items():
        refusal = namespace.refusal(xxl("XxlJob", "mistake", executor="app", handler="tick", **spec))
        expect(field in refusal, f"the refusal does not name {field}: {refusal}")
    note(f"refused at kubectl apply: {', '.join(mistakes)}")


def params_are_text(app: App) -> None:
    app.namespace.apply(app.job("keep-params", params=PARAMS))
    app.trigger("keep-params")
    expect(app.outcome("keep-params")["phase"] == "Succeeded", "keep-params failed")
    received = (app.folder / "params").read_text()
    expect(received == PARAMS, f"the params arrived as {received!r}")
    expect(not (app.folder / "expanded").exists(), "a shell ran the params")


def orphans_are_reaped(app: App) -> None:
    app.namespace.apply(app.job("orphan", timeout="10s"))
    app.trigger("orphan")
    app.outcome("orphan")
    expect(app.seen("orphan") == ["parent 1 xxl-sidecar", "reaped"], f"the orphan's story: {app.seen('orphan')}")


def example_prints(namespace: Namespace, job: str, text: str) -> None:
    until(f"a success of the example {namespace.name}", lambda: namespace.runs(job, "Succeeded"))
    until(f"{text!r} in the log of {job}", lambda: text in namespace.kubectl("xxl", "logs", job), seconds=10)
