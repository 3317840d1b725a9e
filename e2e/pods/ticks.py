"""A once-a-second job, counted at its handler."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from harness import expect, note, until
from workloads import App


@dataclass(frozen=True)
class Tick:
    due: int
    pod: str
    lateness: float


def begin(app: App) -> None:
    app.await_endpoints()
    app.namespace.apply(app.job("tick", schedule={"cron": "* * * * * ?"}))
    until("the first tick", lambda: app.seen("ticks-ended"))


def started(app: App) -> list[Tick]:
    # Busybox tells fractions of a second only as uptime, which is rounded down to a hundredth.
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    ticks = []
    for scheduled, pod, uptime in map(str.split, app.seen("ticks")):
        due = int(datetime.fromisoformat(scheduled).timestamp())
        ticks.append(Tick(due, pod, booted + float(uptime) + 0.01 - due))
    return ticks


def expect_every_second(app: App) -> list[Tick]:
    """From the first tick until now, each second started once, ran to its end and was reported as a success."""
    last = int(time.time()) + 1

    def has_caught_up() -> bool:
        latest = app.namespace.status("xxljob", "tick").get("lastRun", {}).get("scheduledTime")
        return bool(latest) and datetime.fromisoformat(latest).timestamp() >= last

    until("a tick after the last one counted", lambda: any(tick.due > last for tick in started(app)))
    until("the job's status to catch up", has_caught_up)
    ticks = [tick for tick in started(app) if tick.due <= last]
    starts = Counter(tick.due for tick in ticks)
    ends = Counter(int(datetime.fromisoformat(line).timestamp()) for line in app.seen("ticks-ended"))
    seconds = range(min(starts), last + 1)
    for what, counts in (("started", starts), ("ended", ends)):
        wrong = {time.strftime("%T", time.gmtime(due)): counts[due] for due in seconds if counts[due] != 1}
        expect(not wrong, f"these seconds did not have exactly one run that {what}: {wrong}")
    failure = app.namespace.status("xxljob", "tick").get("lastFailure")
    expect(not failure, f"a run failed: {failure}")
    others = [run for run in app.namespace.runs("tick") if run["status"]["phase"] not in ("Succeeded", "Running", "Waiting")]
    expect(not others, f"history has runs that did not succeed: {others}")
    lateness = sorted(tick.lateness for tick in ticks)
    note(f"{len(seconds)} seconds, {len(ticks)} runs on {len({tick.pod for tick in ticks})} pod(s); none failed, doubled or lost")
    note(f"from due to the handler's first line: median {lateness[len(lateness) // 2]:.2f} s, worst {lateness[-1]:.2f} s")
    return ticks
