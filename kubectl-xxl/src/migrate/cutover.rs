//! Moves a schedule between the admin and the operator. One side always stops before the other starts, so an
//! interruption can leave a gap, which the next run reports, and never a double.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::sleep;
use xxl_crds::{BlockScope, Legacy, XxlExecutor, XxlJob};
use xxl_scheduler::{Cadence, Millis, Schedule, Second};

use super::Inventory;
use super::admin::Admin;
use crate::args::Cutover;
use crate::cluster::{Cluster, checked_name};
use crate::output::say;
use crate::schedule::{now, utc};

/// While a cut-over is under way: `from SECOND` is the first due time that the admin has not read, and `until SECOND`
/// the last that is ours.
const PROGRESS: &str = "xxljob.dev/cutover";
/// The admin takes a due time this long before it, and then fires it even if the job is stopped.
const READ_AHEAD: Millis = 5000;
/// For our two calls, and for what remains unknown of the admin's clock.
const CALLS: Millis = 250;
const CLOCK_MARGIN: Millis = 250;
const CLOCK_TOLERANCE: Millis = 3000;
/// By then, everything that a stopped admin had read has fired.
const SETTLED_AFTER: Second = 8;
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_EVERY: Duration = Duration::from_millis(100);
const JOBS_AT_ONCE: usize = 4;

struct Move<'a> {
    cluster: &'a Cluster,
    admin: &'a Admin,
    name: String,
    job: XxlJob,
    theirs: &'a Legacy,
    /// Ours, without the bounds that a cut-over sets.
    schedule: Schedule,
}

pub async fn run(cluster: &Cluster, args: Cutover) -> anyhow::Result<()> {
    let mut jobs = match &args.subjects.executor {
        Some(name) => cluster.list::<XxlJob>(Some(&cluster.namespace), &format!("spec.executor={}", checked_name(name)?)).await?,
        None => Vec::new(),
    };
    for name in args.subjects.jobs.iter().collect::<std::collections::BTreeSet<_>>() {
        jobs.push(cluster.get(name).await?);
    }
    let first = jobs.first().context("no job has that executor")?;
    let url = match args.admin.clone() {
        Some(url) => url,
        None => {
            cluster.get::<XxlExecutor>(&first.spec.executor).await?.spec.legacy_admin.context("name the admin with --admin")?.url
        }
    };
    let admin = Admin::log_in(&url, &args.login).await?;
    let inventory = admin.inventory().await?;
    let skew = admin.clock_ahead().unwrap_or(0);
    ensure!(
        skew.abs() <= CLOCK_TOLERANCE,
        "the admin's clock is {} s from this machine's; set them right first",
        skew.abs() / 1000
    );

    let (admin, inventory, args) = (&admin, &inventory, &args);
    let one = async |job: XxlJob| {
        let name = job.name_any();
        let done = async {
            match Move::check(cluster, admin, inventory, &name, args).await? {
                Ok(step) if args.reverse => step.hand_back(args.dry_run).await,
                Ok(step) => step.take_over(args.dry_run).await,
                Err(needless) => Ok(needless.to_owned()),
            }
        };
        let done = done.await;
        say(format!("{name}: {}", done.as_ref().map_or_else(|error| format!("ATTENTION: {error:#}"), String::clone)));
        done.is_ok()
    };
    let results: Vec<_> = futures::stream::iter(jobs).map(one).buffer_unordered(JOBS_AT_ONCE).collect().await;
    let failed = results.iter().filter(|is_ok| !**is_ok).count();
    ensure!(failed == 0, "{failed} of {} jobs need attention; it is safe to run this again", results.len());
    Ok(())
}

fn is_started(job: &Legacy) -> bool {
    job.text("triggerStatus") == "1"
}

fn time_in(job: &Legacy, field: &str) -> Millis {
    job.text(field).parse().unwrap_or(0)
}

impl<'a> Move<'a> {
    /// The inner error says why there is nothing to move.
    async fn check(
        cluster: &'a Cluster,
        admin: &'a Admin,
        inventory: &'a Inventory,
        name: &str,
        args: &Cutover,
    ) -> anyhow::Result<Result<Self, &'static str>> {
        let job = cluster.get::<XxlJob>(name).await?;
        let Some(theirs) =
            inventory.jobs.iter().find(|row| job.spec.job_id.is_some() && row.number("id").ok() == job.spec.job_id)
        else {
            ensure!(args.subjects.executor.is_some(), "the admin has no job with its spec.jobId");
            return Ok(Err("it is not one of the admin's jobs"));
        };
        let executor = cluster.get::<XxlExecutor>(&job.spec.executor).await?;
        let app = executor.spec.app_name.as_ref().unwrap_or(&job.spec.executor).trim();
        let group =
            inventory.groups.iter().find(|group| group.text("id") == theirs.text("jobGroup") && group.text("appname") == app);
        let group = group.with_context(|| format!("job {} of this admin does not belong to the app {app}", theirs.text("id")))?;
        let Some(spec) = job.spec.schedule.clone() else {
            ensure!(!is_started(theirs), "it is started in the admin, and has no schedule here");
            return Ok(Err("it has no schedule"));
        };
        if args.reverse {
            ensure!(
                !group.list("addressList").is_empty(),
                "the admin knows no address of {app}; is the executor's legacyAdmin set?"
            );
        } else {
            let conditions = [job.status.clone().unwrap_or_default().conditions, executor.status.unwrap_or_default().conditions];
            for (what, conditions) in ["it", "its executor"].iter().zip(conditions) {
                let cause = conditions.get("Ready").map_or("no operator has seen it", |ready| &ready.message);
                // Without SMTP a job still runs.
                let only_lacks_alerts = conditions.get("Ready").is_some_and(|ready| ready.reason == "AlertUndeliverable");
                ensure!(conditions.is_true("Ready") || only_lacks_alerts, "{what} is not ready: {cause}");
            }
            ensure!(!executor.spec.suspend, "its executor is suspended");
        }
        let mut schedule = cluster.schedule_of(name, &job.spec.executor, &spec).await?;
        schedule.not_after = None;
        schedule.not_before.take_if(|_| !matches!(schedule.cadence, Cadence::Rate(_)));
        Ok(Ok(Self { cluster, admin, name: name.to_owned(), job, theirs, schedule }))
    }

    fn progress(&self, word: &str) -> Option<Second> {
        let time = self.job.annotations().get(PROGRESS)?.strip_prefix(word)?;
        Some(time.trim().parse::<Timestamp>().ok()?.as_second())
    }

    /// Returns the job's new generation.
    async fn patch(&self, progress: Option<(&str, Second)>, spec: Value) -> anyhow::Result<Option<i64>> {
        let note = progress.map(|(word, time)| format!("{word} {}", utc(time)));
        let patch = json!({"metadata": {"annotations": {PROGRESS: note}}, "spec": spec});
        Ok(self.cluster.merge::<XxlJob>(&self.name, patch).await?.metadata.generation)
    }

    /// Returns the time after which the operator counts due times.
    async fn until_in_force(&self, generation: Option<i64>) -> anyhow::Result<Second> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let status = self.cluster.get::<XxlJob>(&self.name).await?.status.unwrap_or_default();
            if status.observed_generation >= generation {
                return Ok(status.scheduled_since.unwrap_or_default().parse::<Timestamp>()?.as_second());
            }
            sleep(POLL_EVERY).await;
        }
        bail!("no operator has taken up the change in 30 s; see `kubectl xxl status`")
    }

    fn report_gap(&self, done: String, from: Second, through: Second) -> anyhow::Result<String> {
        let Some(first) = self.schedule.working_times(from - 1).next().filter(|first| *first <= through) else { return Ok(done) };
        let command = format!(
            "kubectl xxl -n {} backfill {} --from {} --to {}",
            self.cluster.namespace,
            self.name,
            utc(first),
            utc(through)
        );
        bail!(
            "{done}, but due times from {} through {} may not have run. Check the admin's log, then: {command}",
            utc(first),
            utc(through)
        )
    }

    async fn take_over(mut self, dry_run: bool) -> anyhow::Result<String> {
        let theirs = self.admin.again(self.theirs).await?;
        let is_handing_back = self.progress("until").is_some();
        ensure!(!is_handing_back, "its --reverse was interrupted; run that again first");
        match (is_started(&theirs), self.job.spec.suspend, self.progress("from")) {
            (true, false, _) => bail!("it is started on BOTH sides, so it runs twice; suspend it here and run this again"),
            (false, false, None) => return Ok("it runs here already".to_owned()),
            (false, true, None) => return Ok("it is stopped in the admin, so it stays suspended".to_owned()),
            (true, ..) => self.check_same_times(&theirs)?,
            _ => {}
        }
        // With the same job id, an executor applies the block strategy between the admin's runs and ours.
        let open = self.admin.open_runs(&theirs).await;
        if self.job.spec.block_scope == BlockScope::Cluster && is_started(&theirs) {
            let hint = "blockScope: Cluster cannot see the admin's runs; try again later, or cut over with blockScope: Executor";
            ensure!(open.as_ref().is_ok_and(|open| *open == 0), "the admin may have open runs, and {hint}");
        }
        if dry_run {
            return Ok("would be stopped in the admin, and run here from its next due time".to_owned());
        }

        let unread = match self.progress("from").filter(|_| !is_started(&theirs)) {
            Some(unread) => unread,
            None => self.stop_between_scans().await?,
        };
        if matches!(self.schedule.cadence, Cadence::Rate(_)) {
            self.schedule.not_before = Some(unread);
        }
        let mut first = unread;
        if !self.job.spec.suspend {
            first = self
                .job
                .spec
                .schedule
                .as_ref()
                .and_then(|schedule| schedule.not_before.as_ref()?.parse().ok())
                .map_or(unread, |time: Timestamp| time.as_second());
        } else if unread * 1000 - READ_AHEAD - CLOCK_MARGIN <= self.admin.now() {
            // A scan may have read more, and may even have written the job back as started.
            sleep(Duration::from_secs(2)).await;
            ensure!(!is_started(&self.admin.again(&theirs).await?), "the admin has started it again");
            first = self.schedule.next_after(now() + SETTLED_AFTER).unwrap_or(now() + SETTLED_AFTER);
        }
        let generation =
            self.patch(Some(("from", unread)), json!({"suspend": false, "schedule": {"notBefore": utc(first)}})).await?;
        let since = self.until_in_force(generation).await?;
        self.patch(None, json!({})).await?;
        let open =
            open.ok().filter(|open| *open > 0).map(|open| format!("; the admin follows its {open} open runs to their end"));
        self.report_gap(format!("runs here from {}{}", utc(first), open.unwrap_or_default()), unread, since.max(first - 1))
    }

    fn check_same_times(&self, theirs: &Legacy) -> anyhow::Result<()> {
        let next = time_in(theirs, "triggerNextTime") / 1000;
        let is_same = match (&self.schedule.cadence, theirs.schedule().ok().flatten().and_then(|schedule| schedule.fixed_rate)) {
            (Cadence::Rate(ours), Some(rate)) => xxl_scheduler::parse_duration(&rate)? == ours * 1000,
            (Cadence::Cron(_), None) => self.schedule.next_after(next - 1) == Some(next),
            _ => false,
        };
        ensure!(is_same, "its schedule or time zone is not the admin's, whose next time is {}; import it again", utc(next));
        Ok(())
    }

    /// Stopping wipes the admin's next time, so that is read first, at a moment when no scan can take it in between.
    async fn stop_between_scans(&self) -> anyhow::Result<Second> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let theirs = self.admin.again(self.theirs).await?;
            ensure!(is_started(&theirs), "someone else has just stopped it in the admin");
            let unread = time_in(&theirs, "triggerNextTime") / 1000;
            if unread * 1000 - READ_AHEAD - CLOCK_MARGIN - CALLS > self.admin.now() || Instant::now() > deadline {
                self.patch(Some(("from", unread)), json!({})).await?;
                return self.admin.switch("stop", &theirs).await.map(|()| unread);
            }
            sleep(POLL_EVERY).await;
        }
    }

    async fn hand_back(self, dry_run: bool) -> anyhow::Result<String> {
        let theirs = self.admin.again(self.theirs).await?;
        ensure!(self.progress("from").is_none(), "its cut-over was interrupted; run that again first");
        let mut last = match (is_started(&theirs), self.job.spec.suspend, self.progress("until")) {
            (.., Some(last)) => last,
            (true, true, _) => return Ok("it runs in the admin already".to_owned()),
            (false, true, _) => return Ok("it is suspended here, so it stays stopped".to_owned()),
            (true, false, _) => bail!("it is started on BOTH sides, so it runs twice; suspend it here"),
            // The admin's first time will be later than this, whenever it is started.
            (false, false, _) => now() + (READ_AHEAD - 1000) / 1000,
        };
        if dry_run {
            return Ok("would be started in the admin, and suspended here after its last due time".to_owned());
        }
        let end_at = async |last| self.patch(Some(("until", last)), json!({"schedule": {"notAfter": utc(last)}})).await;
        self.until_in_force(end_at(last).await?).await?;
        // An interrupted run may have started it at any time since.
        let mut gap = (last + 1, now() + SETTLED_AFTER);
        if !is_started(&theirs) {
            self.admin.switch("start", &theirs).await?;
            let started = self.admin.again(&theirs).await?;
            let first = ["triggerLastTime", "triggerNextTime"]
                .map(|field| time_in(&started, field) / 1000)
                .into_iter()
                .find(|time| *time > now());
            let first = first.context("the admin shows no next time for it")?;
            let fixed = std::mem::replace(&mut last, (first - 1).min(now() + SETTLED_AFTER));
            gap = (fixed + 1, self.until_in_force(end_at(last).await?).await?.min(last));
        }
        while self.schedule.next_after(now() - self.schedule.offset - 3).is_some_and(|due| due <= last) {
            sleep(POLL_EVERY).await;
        }
        self.patch(None, json!({"suspend": true, "schedule": {"notAfter": null}})).await?;
        self.report_gap(format!("runs in the admin after {}", utc(last)), gap.0, gap.1)
    }
}
