//! What it takes to be the only program of ours in someone else's image.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// Leaves an existing copy alone: after a pod's restart it is the same, and may be running.
pub fn install(path: &Path) -> anyhow::Result<()> {
    let draft = path.with_extension("new");
    let copy = || {
        std::fs::copy(std::env::current_exe()?, &draft).and_then(|_| std::fs::rename(&draft, path))
    };
    if path.exists() {
        Ok(())
    } else {
        copy().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// As PID 1: runs the sidecar as a child, passes signals on and reaps orphans. Reaping in the
/// sidecar itself would steal its commands' exit codes.
pub fn supervise() -> anyhow::Result<()> {
    let signals: SigSet = [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT]
        .into_iter()
        .collect();
    signals.thread_block()?;
    let mut command = Command::new(std::env::current_exe()?);
    // SAFETY: changing the signal mask is one system call, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(move || Ok(signals.thread_unblock()?));
    }
    let sidecar = Pid::from_raw(command.args(std::env::args_os().skip(1)).spawn()?.id() as i32);
    loop {
        match signals.wait()? {
            Signal::SIGCHLD => loop {
                match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                    Ok(WaitStatus::Exited(pid, code)) if pid == sidecar => std::process::exit(code),
                    Ok(WaitStatus::Signaled(pid, signal, _)) if pid == sidecar => {
                        std::process::exit(128 + signal as i32)
                    }
                    Ok(WaitStatus::StillAlive) | Err(_) => break,
                    Ok(_) => {}
                }
            },
            signal => kill(sidecar, signal)?,
        }
    }
}
