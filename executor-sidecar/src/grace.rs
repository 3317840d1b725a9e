//! Gives an application back the grace period that it had before injection raised it for runs.
//!
//! A pod has one grace period, which the kubelet never shortens. An application that does not end
//! on `TERM` would keep an idle pod for all of it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use nix::sys::ptrace;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Leaves a process behind that ends the container, unless that has ended first.
pub fn start_countdown(seconds: u64) -> anyhow::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["end-container", &seconds.to_string()])
        .process_group(0);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(())
}

pub fn end_container(after_seconds: u64) -> anyhow::Result<()> {
    ensure!(
        is_in_injected_container()?,
        "PID 1 is not the first process of a container with an injected sidecar"
    );
    std::thread::sleep(Duration::from_secs(after_seconds));
    // Everything but PID 1, which ends by itself if it only waits for a child.
    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
    // No process can send KILL to the first of its own namespace. The kernel does, when its tracer
    // exits.
    ptrace::seize(Pid::from_raw(1), ptrace::Options::PTRACE_O_EXITKILL).context("cannot end PID 1")
}

/// With `hostPID` or `shareProcessNamespace`, or outside a pod, other processes are in sight, and
/// PID 1 lacks our volume.
fn is_in_injected_container() -> anyhow::Result<bool> {
    let volume = Path::new(xxl_protocol::extension::INJECTED_VOLUME);
    let mounts = procfs::process::Process::new(1)?.mountinfo()?;
    Ok(std::env::current_exe()?.starts_with(volume)
        && mounts.iter().any(|mount| mount.mount_point == volume))
}
