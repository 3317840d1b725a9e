//! The on-disk record of runs: one JSON value per line, appended, and rewritten when it has grown.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use xxl_protocol::extension::{Ending, RunResult};

pub const FORMAT: u32 = 1;
const REWRITE_FROM: u64 = 16 << 20;
/// A disk that was full counts as usable again once it takes this much.
const HEADROOM: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub instance: u64,
    /// The highest of the operator's run ids that has been forgotten.
    pub floor: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Accepted {
    pub id: u64,
    pub job: i32,
    /// XXL-JOB's `logDateTime`.
    pub sent: i64,
    pub from_operator: bool,
    pub upstream: bool,
    /// An HTTP handler has it, and goes on without us.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub http: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Line {
    Accepted(Accepted),
    Started(Vec<u64>),
    Finished(u64, RunResult),
    /// An admin has these results.
    Reported(Vec<u64>),
    /// An id that must not run again, whether it came from the operator, and how it ended (never
    /// started if `None`).
    Closed(u64, bool, Option<Ending>),
}

pub struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    synced: u64,
    rewrite_at: u64,
}

/// What a journal held.
pub struct Contents {
    pub header: Option<Header>,
    /// A line before the last was unreadable, so some run may be missing.
    pub damaged: bool,
}

impl Journal {
    /// A torn last line is the only thing that a crash can leave, and loses only itself.
    pub fn read(path: &Path, mut take: impl FnMut(Line)) -> anyhow::Result<Contents> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Contents {
                    header: None,
                    damaged: false,
                });
            }
            file => file.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let mut lines = BufReader::new(file).split(b'\n');
        let header = lines
            .next()
            .transpose()?
            .and_then(|line| serde_json::from_slice::<Header>(&line).ok());
        let format = header.map_or(FORMAT, |header| header.format);
        ensure!(
            format == FORMAT,
            "{} has format {format}, and this release reads {FORMAT}; use a later one",
            path.display()
        );
        let (mut damaged, mut last_was_bad) = (header.is_none(), false);
        for line in lines {
            damaged |= last_was_bad;
            last_was_bad = serde_json::from_slice(&line?).map(&mut take).is_err();
        }
        Ok(Contents { header, damaged })
    }

    /// Replaces the file in one step.
    pub fn write(
        path: &Path,
        header: Header,
        lines: impl Iterator<Item = Line>,
    ) -> io::Result<Self> {
        let draft = path.with_extension("new");
        let write = || {
            let mut out = io::BufWriter::new(File::create(&draft)?);
            put(&mut out, &header)?;
            for line in lines {
                put(&mut out, &line)?;
            }
            let file = out.into_inner()?;
            file.sync_all()?;
            let length = file.metadata()?.len();
            fs::rename(&draft, path)?;
            Ok::<_, io::Error>((file, length))
        };
        let (file, length) = write().inspect_err(|_| drop(fs::remove_file(&draft)))?;
        // The old file is gone whatever comes of this, so the new one must be used.
        let _ = path
            .parent()
            .map(|folder| File::open(folder).and_then(|folder| folder.sync_all()));
        Ok(Self {
            path: path.to_owned(),
            file,
            length,
            synced: length,
            rewrite_at: REWRITE_FROM.max(2 * length),
        })
    }

    /// All of the lines or none.
    pub fn append(&mut self, lines: &[Line]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for line in lines {
            put(&mut bytes, line)?;
        }
        if let Err(error) = self.file.write_all_at(&bytes, self.length) {
            let _ = self.file.set_len(self.length);
            return Err(error);
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// What it writes is no line, so a crash meanwhile loses nothing.
    pub fn check_headroom(&mut self) -> io::Result<()> {
        let written = self.file.write_all_at(&vec![b' '; HEADROOM], self.length);
        self.file.set_len(self.length).and(written)
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if self.synced < self.length {
            self.file.sync_data()?;
            self.synced = self.length;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_grown(&self) -> bool {
        self.length > self.rewrite_at
    }
}

fn put(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
