//! The layout of a pass's row, and of its steps' rows within that.

use super::bytes::{Decoded, Reader, Writer};
use super::passes::{Cause, Pass, StepState};
use super::rows::read_phase;
use super::{LedgerError, Stop};
use crate::{JobKey, Parts, Phase, RunId, Second, limits};

pub fn write(out: &mut Writer, id: RunId, pass: &Pass) {
    out.unsigned(id);
    out.unsigned(pass.workflow.0);
    out.text(&pass.namespace);
    out.text(&pass.name);
    out.unsigned(pass.request.is_some());
    out.unsigned(pass.request.unwrap_or(0));
    out.signed(pass.due.0);
    out.unsigned(pass.fingerprint);
    out.unsigned(pass.stop.map_or(0, |stop| stop as u8));
    write_standing(out, pass.phase, &pass.cause);
    out.count(pass.steps.len());
    for step in &pass.steps {
        out.row(|out| write_step(out, step));
    }
}

pub fn read(from: &mut Reader) -> Decoded<(RunId, Pass)> {
    let id = from.unsigned()?;
    let mut pass = Pass {
        workflow: JobKey(from.unsigned()?),
        namespace: from.text()?.into(),
        name: from.text()?.into(),
        request: from.flag()?.then_some(from.unsigned()?),
        due: Second(from.relative(0)?),
        fingerprint: from.unsigned()?,
        is_filed: true,
        stop: Stop::numbered(from.unsigned()?),
        phase: read_phase(from)?,
        cause: Cause::new(from.text()?, from.text()?),
        steps: Vec::new(),
    };
    for _ in 0..from.unsigned::<u8>()? {
        pass.steps.push(read_step(&mut Reader(from.bytes()?))?);
    }
    Ok((id, pass))
}

fn write_standing(out: &mut Writer, phase: Phase, cause: &Cause) {
    out.unsigned(phase as u8);
    out.text(&cause.reason);
    out.text(&cause.message);
}

fn write_step(out: &mut Writer, step: &StepState) {
    write_standing(out, step.phase, &step.cause);
    // Keys do not compress, and only a step that runs needs one.
    out.unsigned(if step.phase == Phase::Running {
        step.job.0
    } else {
        0
    });
    out.unsigned(step.failed);
    out.unsigned(step.parts.total);
    out.unsigned(step.parts.is_list);
    out.unsigned(step.parts.hash);
    let stretches = step.parts.stretches();
    out.count(stretches.len());
    for (first, last) in stretches {
        out.unsigned(first);
        out.unsigned(last);
    }
}

fn read_step(from: &mut Reader) -> Decoded<StepState> {
    let mut step = StepState {
        phase: read_phase(from)?,
        cause: Cause::new(from.text()?, from.text()?),
        job: JobKey(from.unsigned()?),
        failed: from.unsigned()?,
        parts: Parts {
            total: from.unsigned()?,
            is_list: from.flag()?,
            hash: from.unsigned()?,
            ..Parts::default()
        },
    };
    for _ in 0..from.unsigned::<u16>()? {
        let (first, last): (u16, u16) = (from.unsigned()?, from.unsigned()?);
        if last >= limits::SHARDS {
            return Err(LedgerError::Damaged("a step has too many items"));
        }
        step.parts.succeeded.extend(first..=last);
    }
    Ok(step)
}
