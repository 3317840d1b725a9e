//! All the processes of one command, wherever they have moved.
//!
//! `timeout(1)` and shells leave the process group, daemons leave the session, and orphans lose
//! their parents. A process belongs to the command if its session, its ancestry or its environment
//! says so.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use procfs::process::{Process, Stat};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

/// Unlike a run's id, its value is unique among the sidecars of a machine.
pub const MARK_VARIABLE: &str = "XXL_RUN_MARK";
/// Between TERM and KILL.
const KILL_GRACE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Each search takes a thread.
static SEARCHES: Semaphore = Semaphore::const_new(2);

#[derive(Clone)]
pub struct Tree {
    /// The command's own process, which leads its session and its group.
    root: i32,
    mark: String,
    /// Every member seen so far, by its id and its start, since ids are reused.
    known: HashSet<(i32, u64)>,
}

impl Tree {
    pub fn new(root: u32, mark: String) -> Self {
        Self {
            root: root as i32,
            mark,
            known: HashSet::new(),
        }
    }

    /// False if some process is left after `patience`, or they cannot be looked for.
    pub async fn end(mut self, patience: Duration) -> bool {
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        let mut signal = Some(Signal::SIGTERM);
        loop {
            let Some(members) = self.search().await else {
                let _ = killpg(Pid::from_raw(self.root), Signal::SIGKILL);
                return false;
            };
            if members.is_empty() || began.elapsed() >= patience {
                return members.is_empty();
            }
            if let Some(signal) = signal {
                self.signal(&members, signal);
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
            // What the command starts meanwhile may be its clean-up, so TERM is sent once.
            signal = (began.elapsed() >= KILL_GRACE).then_some(Signal::SIGKILL);
        }
    }

    fn signal(&self, members: &[Stat], signal: Signal) {
        // This reaches also what has joined the group since the search.
        if members.iter().any(|member| member.pgrp == self.root) {
            let _ = killpg(Pid::from_raw(self.root), signal);
        }
        for member in members.iter().filter(|member| member.pgrp != self.root) {
            let _ = kill(Pid::from_raw(member.pid), signal);
        }
    }

    async fn search(&mut self) -> Option<Vec<Stat>> {
        let (_turn, tree) = (SEARCHES.acquire().await, self.clone());
        let members = tokio::task::spawn_blocking(move || tree.living_members())
            .await
            .ok()?
            .ok()?;
        self.known
            .extend(members.iter().map(|member| (member.pid, member.starttime)));
        Some(members)
    }

    fn living_members(&self) -> procfs::ProcResult<Vec<Stat>> {
        let (mut members, mut others) = (Vec::new(), Vec::new());
        for process in procfs::process::all_processes()?.flatten() {
            // A process whose first thread has ended looks like a zombie too.
            let Some(stat) = process
                .stat()
                .ok()
                .filter(|stat| stat.state != 'Z' || stat.num_threads > 1)
            else {
                continue;
            };
            if stat.session == self.root
                || self.known.contains(&(stat.pid, stat.starttime))
                || self.is_marked(&process)
            {
                members.push(stat);
            } else {
                others.push(stat);
            }
        }
        let mut searched = 0;
        while let Some(parent) = members.get(searched).map(|member| member.pid) {
            members.extend(others.extract_if(.., |other| other.ppid == parent));
            searched += 1;
        }
        Ok(members)
    }

    fn is_marked(&self, process: &Process) -> bool {
        process.environ().is_ok_and(|variables| {
            variables
                .get(OsStr::new(MARK_VARIABLE))
                .is_some_and(|mark| *mark == *self.mark)
        })
    }
}
