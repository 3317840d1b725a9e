//! What the sidecar knows of every run. All of it follows from the journal's lines, so a restart
//! rebuilds it.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;

use anyhow::Context;
use rustc_hash::{FxHashMap, FxHashSet};
use xxl_protocol::extension::{Ending, RunResult, RunState};

use crate::journal::{Accepted, FORMAT, Header, Journal, Line};

const RESTARTED: &str = "SidecarRestarted";
/// Closed runs that are remembered. The operator's older ids are refused wholesale.
const REMEMBERED: usize = 50_000;

#[derive(Default)]
pub struct Runs {
    floor: u64,
    open: FxHashMap<u64, (Accepted, bool)>,
    unreported: BTreeMap<u64, (Accepted, RunResult)>,
    closed: FxHashMap<u64, Option<Ending>>,
    /// Oldest first, and whether each id is the operator's.
    closed_order: VecDeque<(u64, bool)>,
}

pub struct Book {
    pub instance: u64,
    pub runs: Runs,
    /// The runs that had started when the last process ended. `None` if that is not known.
    pub interrupted: Option<FxHashSet<u64>>,
    /// Why the journal cannot be written, until it can again.
    pub trouble: Option<String>,
    journal: Journal,
}

pub fn cannot_record(error: &io::Error) -> String {
    format!("the sidecar cannot record runs in its data folder, so it starts none: {error}")
}

/// The result of an HTTP handler that we had to hang up on.
pub fn call_lost(cause: &str) -> RunResult {
    RunResult::new(
        Ending::Unconfirmed,
        "CallLost",
        format!("{cause} before the handler answered, so it may still be going"),
    )
}

impl Runs {
    fn apply(&mut self, line: Line) {
        match line {
            Line::Accepted(run) => drop(self.open.insert(run.id, (run, false))),
            Line::Started(ids) => {
                for id in ids {
                    if let Some((_, has_started)) = self.open.get_mut(&id) {
                        *has_started = true;
                    }
                }
            }
            Line::Finished(id, result) => {
                if let Some((run, _)) = self.open.remove(&id) {
                    self.unreported.insert(id, (run, result));
                }
            }
            Line::Reported(ids) => {
                for id in ids {
                    let Some((run, result)) = self.unreported.remove(&id) else {
                        continue;
                    };
                    self.apply(Line::Closed(run.id, run.from_operator, Some(result.ending)));
                }
            }
            Line::Closed(id, from_operator, ending) => {
                self.open.remove(&id);
                self.closed.insert(id, ending);
                self.closed_order.push_back((id, from_operator));
                if self.closed_order.len() > REMEMBERED
                    && let Some((oldest, was_operators)) = self.closed_order.pop_front()
                {
                    self.closed.remove(&oldest);
                    self.floor = self.floor.max(if was_operators { oldest } else { 0 });
                }
            }
        }
    }

    fn lines(&self) -> impl Iterator<Item = Line> {
        let closed = self
            .closed_order
            .iter()
            .filter_map(|&(id, ours)| Some(Line::Closed(id, ours, *self.closed.get(&id)?)));
        let finished = self.unreported.values().flat_map(|(run, result)| {
            [Line::Accepted(*run), Line::Finished(run.id, result.clone())]
        });
        let started = self
            .open
            .values()
            .filter(|(_, started)| *started)
            .map(|(run, _)| run.id)
            .collect();
        closed
            .chain(finished)
            .chain(self.open.values().map(|(run, _)| Line::Accepted(*run)))
            .chain([Line::Started(started)])
    }

    /// `None` for an id that is certainly new.
    pub fn state(&self, id: u64, from_operator: bool) -> Option<RunState> {
        if let Some((_, started)) = self.open.get(&id) {
            Some(if *started {
                RunState::Running
            } else {
                RunState::Queued
            })
        } else if let Some((_, result)) = self.unreported.get(&id) {
            Some(RunState::Finished(Box::new(RunResult {
                log_tail: String::new(),
                ..result.clone()
            })))
        } else if let Some(ending) = self.closed.get(&id) {
            let finished = |ending| RunState::Finished(Box::new(RunResult::new(ending, "", "")));
            Some(ending.map_or(RunState::Withdrawn, finished))
        } else {
            (from_operator && id <= self.floor).then_some(RunState::Forgotten)
        }
    }

    pub fn open(&self, id: u64) -> Option<Accepted> {
        self.open.get(&id).map(|(run, _)| *run)
    }

    pub fn all_open(&self) -> impl ExactSizeIterator<Item = Accepted> {
        self.open.values().map(|(run, _)| *run)
    }

    pub fn unreported(&self) -> impl ExactSizeIterator<Item = &(Accepted, RunResult)> {
        self.unreported.values()
    }
}

impl Book {
    /// Runs that were open stay so only if the upstream executor has them: ours died with the last
    /// process.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut runs = Runs::default();
        let contents = Journal::read(path, |line| runs.apply(line))?;
        if contents.damaged {
            tracing::warn!(
                "the journal is damaged, so this sidecar takes a new instance id and earlier runs cannot be sent to it"
            );
        }
        let header = contents.header.filter(|_| !contents.damaged);
        runs.floor = runs
            .floor
            .max(contents.header.map_or(0, |header| header.floor));
        let started = runs.open.values().filter(|(_, started)| *started);
        // The last process may have died before it had ended what an earlier one left.
        let unreported = runs.unreported.values();
        let lost = unreported.filter(|(_, result)| result.reason == RESTARTED);
        let ids = started.map(|(run, _)| run.id);
        let interrupted = header.map(|_| ids.chain(lost.map(|(run, _)| run.id)).collect());
        for (run, started) in runs.open.values().copied().collect::<Vec<_>>() {
            if !started && run.from_operator && !contents.damaged {
                runs.apply(Line::Closed(run.id, true, None));
            } else if started && run.http {
                runs.apply(Line::Finished(run.id, call_lost("the sidecar restarted")));
            } else if !(started && run.upstream) {
                let lost = RunResult::new(
                    Ending::Lost,
                    RESTARTED,
                    "the sidecar restarted during the run",
                );
                runs.apply(Line::Finished(run.id, lost));
            }
        }
        // Below 2^53, so that any JSON reader keeps it whole.
        let instance = header.map_or_else(|| fastrand::u64(1..1 << 53), |header| header.instance);
        let journal = Journal::write(
            path,
            Header {
                format: FORMAT,
                instance,
                floor: runs.floor,
            },
            runs.lines(),
        );
        Ok(Self {
            instance,
            runs,
            interrupted,
            trouble: None,
            journal: journal.with_context(|| format!("cannot write {}", path.display()))?,
        })
    }

    /// Writes the lines, and takes them as true only if that worked.
    pub fn record(&mut self, lines: Vec<Line>) -> io::Result<()> {
        let appended = self.journal.append(&lines);
        self.watch(appended)?;
        for line in lines {
            self.runs.apply(line);
        }
        Ok(())
    }

    /// The same, for lines that must survive a power cut. It also makes all earlier ones do so.
    pub fn record_durably(&mut self, lines: Vec<Line>) -> io::Result<()> {
        self.record(lines)?;
        let synced = self.journal.sync();
        self.watch(synced)
    }

    fn watch(&mut self, written: io::Result<()>) -> io::Result<()> {
        written.inspect_err(|error| self.trouble = Some(cannot_record(error)))
    }

    /// For what there is no use in trying to write.
    pub fn remember(&mut self, line: Line) {
        self.runs.apply(line);
    }

    /// For what has happened whether or not it can be written down.
    pub fn note(&mut self, line: Line) {
        let appended = self.journal.append(std::slice::from_ref(&line));
        if let Err(error) = self.watch(appended) {
            tracing::warn!(%error, "cannot write the journal; a restart now would lose this result");
        }
        self.runs.apply(line);
    }

    /// Does ahead of time what would hold up the next runs.
    pub fn tidy(&mut self) -> io::Result<()> {
        // After trouble, the journal lacks some of what has happened.
        if self.journal.has_grown() || self.trouble.is_some() {
            let header = Header {
                format: FORMAT,
                instance: self.instance,
                floor: self.runs.floor,
            };
            self.journal = Journal::write(self.journal.path(), header, self.runs.lines())?;
        }
        if self.trouble.is_some() {
            self.journal.check_headroom()?;
            self.trouble = None;
        }
        self.journal.sync()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FORMAT_1: &[u8] = include_bytes!("../fixtures/journal-1.jsonl");

    fn open(bytes: &[u8]) -> anyhow::Result<Book> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("journal"), bytes).unwrap();
        Book::open(&folder.path().join("journal"))
    }

    fn ending(book: &Book, id: u64) -> Option<Ending> {
        if let Some(RunState::Finished(result)) = book.runs.state(id, true) {
            Some(result.ending)
        } else {
            None
        }
    }

    #[test]
    fn opens_format_1_and_settles_what_was_open() {
        let book = open(FORMAT_1).unwrap();
        assert_eq!(book.instance, 42);
        assert_eq!(book.runs.state(99, true), Some(RunState::Forgotten));
        assert_eq!(book.runs.state(99, false), None);
        assert_eq!(
            [101, 102, 103].map(|id| ending(&book, id)),
            [Ending::Succeeded, Ending::Failed, Ending::Lost].map(Some)
        );
        assert_eq!(book.runs.state(104, true), Some(RunState::Running));
        assert_eq!(
            [105, 106].map(|id| book.runs.state(id, true)),
            [Some(RunState::Withdrawn), Some(RunState::Withdrawn)]
        );
        assert_eq!(
            book.runs
                .unreported()
                .map(|(run, _)| run.id)
                .collect::<Vec<_>>(),
            [102, 103]
        );
    }

    #[test]
    fn a_torn_tail_loses_only_that_record() {
        let last_line = FORMAT_1[..FORMAT_1.len() - 1]
            .iter()
            .rposition(|byte| *byte == b'\n')
            .unwrap()
            + 1;
        for length in last_line..FORMAT_1.len() - 1 {
            let book = open(&FORMAT_1[..length]).unwrap();
            assert_eq!(
                (
                    book.instance,
                    ending(&book, 102),
                    book.runs.state(106, true)
                ),
                (42, Some(Ending::Failed), None)
            );
        }
    }

    #[test]
    fn damage_in_the_middle_changes_the_instance_and_keeps_the_results() {
        let book = open(
            String::from_utf8_lossy(FORMAT_1)
                .replace("{\"reported\"", "{\"repo")
                .as_bytes(),
        )
        .unwrap();
        assert_ne!(book.instance, 42);
        assert_eq!(ending(&book, 102), Some(Ending::Failed));
    }

    #[test]
    fn a_later_format_is_refused() {
        let error = open(br#"{"format":2,"instance":1,"floor":0}"#)
            .err()
            .unwrap();
        assert!(error.to_string().contains("has format 2"));
    }

    #[test]
    fn forgotten_ids_stay_refused_after_a_rewrite() {
        let mut book = open(FORMAT_1).unwrap();
        (1000..1010 + REMEMBERED as u64).for_each(|id| {
            book.runs
                .apply(Line::Closed(id, true, Some(Ending::Succeeded)))
        });
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        Journal::write(
            &path,
            Header {
                format: FORMAT,
                instance: 1,
                floor: book.runs.floor,
            },
            book.runs.lines(),
        )
        .unwrap();
        let book = Book::open(&path).unwrap();
        assert_eq!(book.runs.state(1009, true), Some(RunState::Forgotten));
        assert_eq!(ending(&book, 1010), Some(Ending::Succeeded));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_damage_opens_or_is_refused_by_name(edits in prop::collection::vec((0..FORMAT_1.len(), any::<u8>()), 1..6)) {
            let mut bytes = FORMAT_1.to_vec();
            edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            prop_assert!(open(&bytes).err().is_none_or(|error| error.to_string().contains("has format")));
        }
    }
}
