"""What to print when a check fails."""

import json

from harness import LOGS, attempt


def show(*arguments: str, lines: int = 60) -> None:
    done = attempt("kubectl", *arguments, "--request-timeout=5s")
    print(f"--- kubectl {' '.join(arguments)}", *(done.stdout + done.stderr).splitlines()[-lines:], sep="\n")


def cluster() -> None:
    show("get", "pods,xxlexecutors,xxljobs,xxltriggers", "-A", "-owide")
    show("get", "events", "-A", "--field-selector=type=Warning", "--sort-by=.lastTimestamp", lines=20)
    listed = attempt("kubectl", "get", "pods", "-A", "-ojson", "--request-timeout=5s")
    for pod in json.loads(listed.stdout)["items"] if listed.returncode == 0 else []:
        where = pod["metadata"]
        show("logs", "-n", where["namespace"], where["name"], "--all-containers", "--prefix", "--ignore-errors", "--tail=25")


def servers() -> None:
    for log in sorted(LOGS.glob("*.log")):
        print(f"--- {log.name}", *(line[:300] for line in log.read_text(errors="replace").splitlines()[-15:]), sep="\n")
