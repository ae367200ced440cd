//! The flow log: JSON Lines with a header, then for each file its rows and a line that marks it as done.
//!
//! A file's lines are added at once. Whatever follows the last mark is what a kill has left, and is cut off on resuming.

use crate::context::Context;
use anyhow::{Context as _, Result, anyhow, bail, ensure};
use quatrefoil::io::Output;
use quatrefoil::{Float, GaugeField};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

const FORMAT: &str = "quatrefoil flow log";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    program: String,
    parameters: Value,
}

/// The mark after a file's rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Done {
    /// The file's absolute path.
    pub done: String,
    pub lattice: String,
    pub boundary: String,
    checksum: String,
    /// With the checksum, it tells fields apart.
    first_plaquette: f64,
    /// The file's size and time of change, which tell without reading it that it is the same.
    stamp: String,
    program: String,
    rows: usize,
}

/// One file's lines, before they are added.
pub struct Entry {
    mark: Done,
    pub rows: Vec<String>,
}

/// A file's absolute path and its stamp.
fn identity(file: &Path) -> std::io::Result<(String, String)> {
    let metadata = fs::metadata(file)?;
    let changed = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    Ok((
        std::path::absolute(file)?.to_string_lossy().into_owned(),
        format!("{} {}", metadata.len(), changed.as_nanos()),
    ))
}

impl Entry {
    pub fn new<T: Float>(file: &Path, field: &GaugeField<T>) -> Result<Self> {
        let (done, stamp) = field.device().agree(identity(file).map_err(anyhow::Error::msg))?;
        let mark = Done {
            done,
            lattice: field.lattice().to_string(),
            boundary: field.boundary().name().into(),
            checksum: field.source().map(|source| source.checksum.clone()).unwrap_or_default(),
            first_plaquette: field.plaquette()?.total,
            stamp,
            program: env!("CARGO_PKG_VERSION").into(),
            rows: 0,
        };
        Ok(Self { mark, rows: Vec::new() })
    }
}

/// Reads a log, and hands `visit` each finished file's mark and rows. Returns the parameters, and the length up to the
/// last mark.
pub fn read(file: &File, mut visit: impl FnMut(Done, Vec<String>) -> Result<()>) -> Result<(Value, u64)> {
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    let mut next_line = |line: &mut Vec<u8>| {
        line.clear();
        reader.read_until(b'\n', line).map_err(anyhow::Error::msg).map(|_| line.ends_with(b"\n"))
    };
    next_line(&mut line)?;
    let header = serde_json::from_slice::<Header>(&line).ok().filter(|header| header.format == FORMAT);
    let header = header.context("it is not a log that `quatrefoil flow --log` wrote")?;
    ensure!(
        header.version == VERSION,
        "the log's version is {}, and this program reads version {VERSION}",
        header.version
    );

    let (mut position, mut whole, mut rows) = (line.len() as u64, line.len() as u64, Vec::new());
    for number in 2.. {
        if !next_line(&mut line)? {
            break;
        }
        position += line.len() as u64;
        if line.starts_with(b"{\"done\":") {
            let mark = serde_json::from_slice::<Done>(&line).ok().filter(|mark| mark.rows == rows.len());
            let mark = mark.with_context(|| format!("the log is damaged at or before line {number}"))?;
            visit(mark, std::mem::take(&mut rows))?;
            whole = position;
        } else {
            rows.push(String::from_utf8_lossy(&line).into_owned());
        }
    }
    Ok((header.parameters, whole))
}

/// The first difference between two sets of parameters, among those that `matter`.
pub fn difference(logged: &Value, other: &Value, matter: impl Fn(&str) -> bool) -> Option<String> {
    let shown = |value: &Value| if value.is_null() { "not set".into() } else { value.to_string() };
    let (name, value) = other.as_object()?.iter().find(|(name, value)| matter(name) && logged[name] != **value)?;
    Some(format!("{name} is {} there, and {} here", shown(&logged[name]), shown(value)))
}

pub struct FlowLog {
    path: PathBuf,
    /// On rank 0, locked.
    file: Option<File>,
    marks: Vec<Done>,
}

impl FlowLog {
    /// Creates the log, or resumes one that has the same parameters.
    pub fn open(context: &Context, path: &Path, parameters: &Value) -> Result<Self> {
        let opened =
            context.on_first_rank(|| open_and_repair(path, parameters).with_context(|| path.display().to_string()))?;
        let (file, marks) = opened.unzip();
        let marks = context.world.team.gather(&serde_json::to_vec(&marks.unwrap_or_default())?).swap_remove(0);
        Ok(Self { path: path.to_owned(), file, marks: serde_json::from_slice(&marks)? })
    }

    /// Whether the file is in the log, and has not been touched since.
    pub fn has_file(&self, file: &Path) -> bool {
        identity(file).is_ok_and(|(path, stamp)| self.marks.iter().any(|mark| mark.done == path && mark.stamp == stamp))
    }

    /// The name under which the log has this very field. It fails if the log has another field under its name.
    pub fn twin_of(&self, Entry { mark: new, .. }: &Entry) -> Result<Option<String>> {
        let twin = self.marks.iter().find(|mark| mark.is_same_field(new));
        if twin.is_none() && self.marks.iter().any(|mark| mark.done == new.done) {
            bail!("it has changed since it was added to {}", self.path.display());
        }
        Ok(twin.map(|twin| twin.done.clone()))
    }

    /// Adds the entry of each rank that has a file of its own. All ranks must call it.
    pub fn append(&mut self, context: &Context, entry: Option<Entry>) -> Result<()> {
        let entry = entry.filter(|_| context.deals_files() || context.world.team.rank() == 0);
        let own = serde_json::to_vec(&entry.map(|Entry { mark, rows }| (Done { rows: rows.len(), ..mark }, rows)))?;
        let mut text = String::new();
        for entry in context.world.team.gather(&own) {
            let entry: Option<(Done, Vec<String>)> = serde_json::from_slice(&entry)?;
            if let Some((mark, rows)) = entry.filter(|(new, _)| !self.marks.iter().any(|mark| mark.is_same_field(new)))
            {
                text += &format!("{}\n{}\n", rows.join("\n"), serde_json::to_string(&mark)?);
                self.marks.push(mark);
            }
        }
        let written =
            self.file.as_mut().map_or(Ok(()), |file| file.write_all(text.as_bytes()).and_then(|()| file.sync_data()));
        context.world.team.agree(written.map_err(|error| anyhow!("{}: {error}", self.path.display())))
    }
}

impl Done {
    pub fn is_same_field(&self, other: &Self) -> bool {
        self.checksum == other.checksum && self.first_plaquette == other.first_plaquette
    }
}

fn open_and_repair(path: &Path, parameters: &Value) -> Result<(File, Vec<Done>)> {
    if fs::metadata(path).ok().is_none_or(|metadata| metadata.is_file() && metadata.len() == 0) {
        let header = Header {
            format: FORMAT.into(),
            version: VERSION,
            program: env!("CARGO_PKG_VERSION").into(),
            parameters: parameters.clone(),
        };
        let written = Output::write(path, path.exists(), (serde_json::to_string(&header)? + "\n").as_bytes());
        written.map_err(|error| {
            if let quatrefoil::Error::File { fault, .. } = error { anyhow!("{fault}") } else { error.into() }
        })?;
    }
    let file = File::options().read(true).append(true).open(path).map_err(anyhow::Error::msg)?;
    // A file system without locks gets no protection, and no refusal either.
    ensure!(!matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)), "another process is writing this log");
    let mut marks = Vec::new();
    let (logged, length) = read(&file, |mark, _| {
        marks.push(mark);
        Ok(())
    })?;
    if let Some(difference) = difference(&logged, parameters, |_| true) {
        bail!("the log was started with other parameters: {difference}");
    }
    file.set_len(length).map_err(anyhow::Error::msg)?;
    Ok((file, marks))
}
