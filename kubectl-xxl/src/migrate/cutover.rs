//! Moves a schedule between the admin and the operator. One side always stops before the other starts, so an
//! interruption can leave a gap, which the next run reports, and never a double.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::sleep;
use xxl_crds::compile::parse_duration;
use xxl_crds::lookup::checked_name;
use xxl_crds::{BlockScope, Legacy, XxlExecutor, XxlJob};
use xxl_scheduler::{Cadence, Cron, Millis, Schedule, Second, Seconds, Wall};

use super::Inventory;
use super::admin::Admin;
use crate::args::Cutover;
use crate::cluster::Cluster;
use crate::output::say;
use crate::times::now;

/// While a move is under way. `from TIME`: the admin has every due time before this one. `until TIME`: ours end there
/// for now. `through TIME`: the admin has started, and takes what comes after.
const PROGRESS: &str = "xxljob.dev/cutover";
/// The admin takes a due time this long before it, and then fires it even if the job is stopped.
const READ_AHEAD: Millis = 5000;
/// After a scan, the next is at least this far off.
const BETWEEN_SCANS: Millis = 800;
/// For the call that stops a job.
const CALL: Millis = 250;
const CLOCK_TOLERANCE: Millis = 3000;
/// The admin may have read this far beyond our clock: the `Date` that its own is known by can be two seconds old.
const FARTHEST_READ: Millis = READ_AHEAD + CLOCK_TOLERANCE + 2000;
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_EVERY: Duration = Duration::from_millis(50);
const JOBS_AT_ONCE: usize = 4;
const SCRIPT_CHANGES: &str = "which an executor kills when the other scheduler sends its version of the script; try again later";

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
    for name in args.subjects.jobs.iter().collect::<BTreeSet<_>>() {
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
    let skew = admin.clock_ahead().context("the admin's replies have no Date header, so its clock cannot be checked")?;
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

fn wall() -> Wall {
    Timestamp::now().into()
}

fn is_started(job: &Legacy) -> bool {
    job.text("triggerStatus") == "1"
}

fn time_in(job: &Legacy, field: &str) -> Wall {
    Wall(job.text(field).parse().unwrap_or(0))
}

/// Children run under whichever scheduler ran their parent, so they move with it.
async fn check_family_is_ready(cluster: &Cluster, parent: &XxlJob) -> anyhow::Result<()> {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![parent.clone()]);
    while let Some(job) = waiting.pop() {
        let executor = cluster.get::<XxlExecutor>(&job.spec.executor).await?;
        let subjects = match job.name_any() {
            name if name == parent.name_any() => ["it".to_owned(), "its executor".to_owned()],
            name => [format!("its child {name}"), format!("the executor of its child {name}")],
        };
        let conditions = [job.status.unwrap_or_default().conditions, executor.status.unwrap_or_default().conditions];
        for (what, conditions) in subjects.iter().zip(conditions) {
            let cause = conditions.get("Ready").map_or("no operator has seen it", |ready| &ready.message);
            // Without SMTP a job still runs.
            let only_lacks_alerts = conditions.get("Ready").is_some_and(|ready| ready.reason == "AlertUndeliverable");
            ensure!(conditions.is_true("Ready") || only_lacks_alerts, "{what} is not ready: {cause}");
        }
        ensure!(!executor.spec.suspend, "{} is suspended", subjects[1]);
        for child in job.spec.children {
            if seen.insert(child.name.clone()) {
                waiting.push(cluster.get(&child.name).await?);
            }
        }
    }
    Ok(())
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
            check_family_is_ready(cluster, &job).await?;
        }
        let mut schedule = cluster.schedule_of(name, &job.spec.executor, &spec).await?;
        let is_same = match (&schedule.cadence, theirs.schedule().ok().flatten().unwrap_or_default()) {
            (Cadence::Rate(ours), xxl_crds::Schedule { fixed_rate: Some(rate), .. }) => parse_duration(&rate)? == ours * 1000,
            (Cadence::Cron(ours), xxl_crds::Schedule { cron: Some(cron), .. }) => {
                // One that only the admin can read has been corrected by hand.
                cron.parse::<Cron>().ok().is_none_or(|theirs| theirs.canonical() == ours.canonical())
            }
            _ => false,
        };
        ensure!(is_same, "its schedule is not the admin's; make them the same first");
        schedule.not_after = None;
        if !matches!(schedule.cadence, Cadence::Rate(_)) {
            schedule.not_before = None;
        }
        Ok(Ok(Self { cluster, admin, name: name.to_owned(), job, theirs, schedule }))
    }

    fn progress(&self, word: &str) -> Option<Second> {
        let time = self.job.annotations().get(PROGRESS)?.strip_prefix(word)?;
        Some(time.trim().parse::<Timestamp>().ok()?.into())
    }

    fn not_before(&self) -> anyhow::Result<Option<Second>> {
        let text = self.job.spec.schedule.as_ref().and_then(|schedule| schedule.not_before.as_ref());
        Ok(text.map(|text| text.parse::<Timestamp>()).transpose()?.map(Second::from))
    }

    /// Returns the job's new generation.
    async fn patch(&self, progress: Option<(&str, Second)>, spec: Value) -> anyhow::Result<Option<i64>> {
        let note = progress.map(|(word, time)| format!("{word} {time}"));
        let patch = json!({"metadata": {"annotations": {PROGRESS: note}}, "spec": spec});
        Ok(self.cluster.merge::<XxlJob>(&self.name, patch).await?.metadata.generation)
    }

    /// Returns the time after which the operator counts due times.
    async fn until_in_force(&self, generation: Option<i64>) -> anyhow::Result<Second> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let status = self.cluster.get::<XxlJob>(&self.name).await?.status.unwrap_or_default();
            if status.observed_generation >= generation {
                return Ok(status.scheduled_since.unwrap_or_default().parse::<Timestamp>()?.into());
            }
            sleep(POLL_EVERY).await;
        }
        bail!("no operator has taken up the change in 30 s; see `kubectl xxl status`")
    }

    fn report_gap(&self, done: String, from: Second, through: Second) -> anyhow::Result<String> {
        let Some(first) = self.schedule.working_times(from - 1).next().filter(|first| *first <= through) else { return Ok(done) };
        let command = format!("kubectl xxl -n {} backfill {} --from {first} --to {through}", self.cluster.namespace, self.name);
        bail!(
            "{done}, but due times from {first} through {through} may not have run. Check the admin's log and the runs here, then: {command}"
        )
    }

    async fn take_over(mut self, dry_run: bool) -> anyhow::Result<String> {
        let theirs = self.admin.again(self.theirs).await?;
        let is_handing_back = self.progress("until").or(self.progress("through")).is_some();
        ensure!(!is_handing_back, "its --reverse is unfinished; run that again first");
        let next = time_in(&theirs, "triggerNextTime").second();
        let is_rate = matches!(self.schedule.cadence, Cadence::Rate(_));
        match (is_started(&theirs), self.job.spec.suspend, self.progress("from")) {
            (true, false, _) => bail!("it is started on BOTH sides, so it runs twice; suspend it here and run this again"),
            (false, false, None) => return Ok("it runs here already".to_owned()),
            (false, true, None) => return Ok("it is stopped in the admin, so it stays suspended".to_owned()),
            (true, ..) if !is_rate && !self.schedule.has(next) => {
                bail!("its time zone is not the admin's, whose next time is {next}")
            }
            _ => {}
        }
        let open = self.admin.open_runs(&theirs).await.ok();
        // With the same job id, an executor applies the block strategy between the admin's runs and ours.
        if self.job.spec.block_scope == BlockScope::Cluster && is_started(&theirs) {
            let hint = "blockScope: Cluster cannot see those; try again later, or cut over with blockScope: Executor";
            ensure!(open == Some(0), "the admin may have open runs, and {hint}");
        }
        let may_cut_short = self.job.spec.script.is_some() && is_started(&theirs) && open != Some(0);
        ensure!(!may_cut_short, "the admin may have open runs, {SCRIPT_CHANGES}");
        if dry_run {
            return Ok("would be stopped in the admin, and run here from its next due time".to_owned());
        }

        let (unread, is_certain) = match self.progress("from").filter(|_| !is_started(&theirs)) {
            Some(unread) => (unread, unread.wall() > wall() + FARTHEST_READ),
            None => {
                self.patch(Some(("from", next)), json!({})).await?;
                self.stop_between_scans().await?
            }
        };
        let stopped_by = wall();
        self.schedule.not_before = is_rate.then_some(unread);
        let doubtful_through = if is_certain { unread - 1 } else { (stopped_by + FARTHEST_READ).second() };
        if !is_certain {
            // A scan that was under way may even have written the job back as started.
            sleep(Duration::from_secs(2)).await;
            ensure!(!is_started(&self.admin.again(&theirs).await?), "the admin has started it again");
        }
        let first = self.schedule.next_after(doubtful_through).unwrap_or(doubtful_through + 1);
        let start_at = async |first: Second| {
            self.patch(Some(("from", unread)), json!({"suspend": false, "schedule": {"notBefore": first.to_string()}})).await
        };
        let (first, since) = match self.not_before()? {
            // An interrupted run got this far.
            Some(set) if !self.job.spec.suspend => (set, self.until_in_force(self.job.metadata.generation).await?),
            _ => (first, self.until_in_force(start_at(first).await?).await?),
        };
        if first > unread {
            // A backfill takes no time before notBefore. Once the gap is past, moving that back fires nothing.
            let end = (first - 1).min(doubtful_through) + CLOCK_TOLERANCE / 1000;
            sleep(Duration::from_secs((end + 1 - now()).max(0).unsigned_abs())).await;
            start_at(unread).await?;
        }
        self.patch(None, json!({})).await?;
        let open = open.filter(|open| *open > 0).map(|open| format!("; the admin follows its {open} open runs to their end"));
        let done = format!("runs here from {first}{}", open.unwrap_or_default());
        self.report_gap(done, unread, since.max(first - 1).min(now()))
    }

    /// Stopping wipes the admin's next time, so that is read first, when it is far off or a scan has only just been.
    /// Also returns whether it is certain that no scan took it in between.
    async fn stop_between_scans(&self) -> anyhow::Result<(Second, bool)> {
        let (deadline, mut earlier) = (Instant::now() + PATIENCE, None);
        loop {
            let (asked, theirs) = (wall(), self.admin.again(self.theirs).await?);
            ensure!(is_started(&theirs), "someone else has just stopped it in the admin");
            let next = time_in(&theirs, "triggerNextTime");
            let scanned_after = earlier.filter(|(_, before)| *before != next).map(|(asked, _)| asked);
            earlier = Some((asked, next));
            let within_reach = next - READ_AHEAD - self.admin.clock_ahead().unwrap_or(0).max(0);
            let safe_until =
                scanned_after.map_or(Wall::MIN, |time| within_reach.min(time + BETWEEN_SCANS)).max(next - FARTHEST_READ);
            if wall() + CALL < safe_until || Instant::now() > deadline {
                self.admin.switch("stop", &theirs).await?;
                return Ok((next.second(), wall() < safe_until));
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// The admin fires nothing up to this second if it is started now.
    fn admins_horizon(&self) -> Second {
        (wall() + self.admin.clock_ahead().unwrap_or(-CLOCK_TOLERANCE) + READ_AHEAD).second()
    }

    async fn end_at(&self, word: &str, last: Second) -> anyhow::Result<Second> {
        // A schedule cannot end before it begins, as it would soon after a cut-over.
        let has_time_left = self.not_before()?.is_none_or(|first| first <= last);
        let spec = json!({"suspend": !has_time_left, "schedule": {"notAfter": has_time_left.then(|| last.to_string())}});
        self.until_in_force(self.patch(Some((word, last)), spec).await?).await
    }

    async fn hand_back(self, dry_run: bool) -> anyhow::Result<String> {
        let theirs = self.admin.again(self.theirs).await?;
        ensure!(self.progress("from").is_none(), "its cut-over was interrupted; run that again first");
        let has_end = self.job.spec.schedule.as_ref().is_some_and(|schedule| schedule.not_after.is_some());
        let has_script_runs =
            self.job.spec.script.is_some() && self.job.status.as_ref().and_then(|status| status.active) > Some(0);
        let provisional = match (is_started(&theirs), self.job.spec.suspend, self.progress("until").or(self.progress("through")))
        {
            (.., Some(last)) => last,
            (true, true, _) => return Ok("it runs in the admin already".to_owned()),
            (false, true, _) => return Ok("it is suspended here, so it stays stopped".to_owned()),
            (true, false, _) => bail!("it is started on BOTH sides, so it runs twice; suspend it here"),
            (false, false, _) if has_end => bail!("the admin has nothing like its schedule.notAfter; remove that first"),
            (false, false, _) if has_script_runs => bail!("it has open runs, {SCRIPT_CHANGES}"),
            (false, false, _) => self.admins_horizon(),
        };
        if dry_run {
            return Ok("would be started in the admin, and suspended here after its last due time".to_owned());
        }

        let (last, gap_through) = if self.progress("through").is_some() {
            (provisional, provisional)
        } else if is_started(&theirs) {
            // An interrupted run started it, at any time since.
            (provisional, (wall() + FARTHEST_READ).second())
        } else {
            self.end_at("until", provisional).await?;
            let horizon = self.admins_horizon();
            self.admin.switch("start", &theirs).await?;
            let started = self.admin.again(&theirs).await?;
            match [time_in(&started, "triggerLastTime").second(), time_in(&started, "triggerNextTime").second()] {
                // A scan has been, and may have taken more than the one time that it shows.
                [taken, _] if taken > horizon && self.schedule.next_after(horizon) != Some(taken) => (provisional, taken - 1),
                [first, _] | [_, first] if first > horizon => {
                    (first - 1, self.end_at("through", first - 1).await?.min(first - 1))
                }
                _ => bail!("the admin shows no next time for it"),
            }
        };
        self.end_at("through", last).await?;
        let mut done = format!("runs in the admin after {last}");
        if self.has_finished(last).await? {
            self.patch(None, json!({"suspend": true, "schedule": {"notAfter": null}})).await?;
        } else {
            done += ", and here until then; run this again afterwards to suspend it";
        }
        self.report_gap(done, provisional + 1, gap_through)
    }

    /// Suspending would skip the triggers that still wait.
    async fn has_finished(&self, last: Second) -> anyhow::Result<bool> {
        let deadline = Instant::now() + PATIENCE;
        let ends_soon = self.schedule.next_after(now() + PATIENCE.as_secs() as Seconds / 2).is_none_or(|due| due > last);
        while ends_soon && Instant::now() < deadline {
            let status = self.cluster.get::<XxlJob>(&self.name).await?.status.unwrap_or_default();
            let is_over = self.schedule.next_after(now() - self.schedule.offset - 1).is_none_or(|due| due > last);
            if is_over && status.next_fire_time.is_none() && status.active == Some(0) {
                return Ok(true);
            }
            sleep(4 * POLL_EVERY).await;
        }
        Ok(false)
    }
}
