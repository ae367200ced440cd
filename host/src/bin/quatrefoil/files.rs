//! Going through the input files: in natural order, reading ahead, and past those that fail.

use crate::context::Context;
use anyhow::{Result, bail};
use clap::Args;
use quatrefoil::io::{self, ReadOptions};
use quatrefoil::{Device, Error, Float, GaugeField, Lattice, Operation};
use std::path::{Path, PathBuf};

/// Reading and checking a site, in nanoseconds of one CPU core.
const READ_COST: f64 = 400.0;

#[derive(Args)]
pub struct Inputs {
    /// Gauge files of any supported format
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The extents of a file that does not state them, such as 16x16x16x32
    #[arg(long)]
    lattice: Option<Lattice>,
    /// Go on although a checksum or a header's plaquette is wrong
    #[arg(long)]
    ignore_checksum: bool,
}

/// What is done with each field.
#[derive(Clone, Copy)]
pub struct Job {
    /// The one that needs the most memory.
    pub operation: Operation,
    /// For each site, in nanoseconds of one CPU core.
    pub cost: f64,
}

pub fn natural_order(a: &Path, b: &Path) -> std::cmp::Ordering {
    natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then_with(|| a.cmp(b))
}

impl Inputs {
    /// `cfg.9` comes before `cfg.10`.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = self.files.clone();
        files.sort_by(|a, b| natural_order(a, b));
        files.dedup();
        files
    }

    pub fn read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        (options.lattice, options.ignore_checksum) = (self.lattice, self.ignore_checksum);
        options
    }

    /// Hands `work` the field of each of `files`, and `collect` what it returns. With whole files dealt out, all ranks
    /// call `collect` together, after each has had at most one file.
    pub fn for_each_field<T: Float, V>(
        &self,
        context: &Context,
        files: &[PathBuf],
        job: Job,
        mut work: impl FnMut(&Path, GaugeField<T>) -> Result<V>,
        collect: impl FnMut(Option<V>) -> Result<()>,
    ) -> Result<()> {
        let options = &self.read_options();
        let lattice_of = |file: &PathBuf| io::lattice_of(file, options);
        if let [only] = files {
            // Before the wait for a GPU.
            context.world.team.agree(lattice_of(only))?;
        }
        let sites = files.iter().find_map(|file| lattice_of(file).ok()).map_or(0, |lattice| lattice.volume());
        let device = &context.device(sites, files.len() as f64 * (READ_COST + job.cost))?;

        std::thread::scope(|scope| {
            let mut ahead = None;
            let each = |file: &Path, next: Option<&Path>| {
                let read_ahead = ahead.take().and_then(|thread: std::thread::ScopedJoinHandle<_>| thread.join().ok());
                let field: GaugeField<T> = read_ahead.unwrap_or_else(|| read(device, file, options, job.operation))?;
                if let Some(next) = next.filter(|_| has_room_to_read_ahead(&field, job.operation)).map(Path::to_owned) {
                    ahead = Some(scope.spawn(move || read(device, &next, options, job.operation)));
                }
                work(file, field)
            };
            for_each_file(context, files, context.deals_files(), each, collect)
        })
    }
}

fn read<T: Float>(device: &Device, file: &Path, options: &ReadOptions, operation: Operation) -> Result<GaugeField<T>> {
    require_memory::<T>(device, device.agree(io::lattice_of(file, options))?, operation)?;
    Ok(GaugeField::read_with(device, file, options)?)
}

/// Fails before any time is spent on a lattice that cannot fit.
pub fn require_memory<T: Float>(device: &Device, lattice: Lattice, operation: Operation) -> Result<()> {
    let (needed, free) = (device.memory_needed::<T>(lattice, operation)?, device.free_memory()?);
    let check = || {
        if needed > free {
            bail!(
                "the lattice {lattice} is too large for the memory of {}: {needed} bytes are needed, and {free} bytes are free",
                device.name()
            );
        }
        Ok(())
    };
    device.agree(check())
}

/// Only a GPU leaves the host idle, and the ranks of a split field must keep in step.
fn has_room_to_read_ahead<T: Float>(field: &GaugeField<T>, operation: Operation) -> bool {
    let device = field.device();
    let room =
        device.memory_needed::<T>(field.lattice(), operation).and_then(|needed| Ok(2 * needed < device.free_memory()?));
    device.is_gpu() && device.rank_count() == 1 && room.unwrap_or(false)
}

/// Whether the next file would fail in the same way.
fn is_fatal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Cuda(_) | Error::MissingCufft(_) | Error::OutOfMemory { .. }))
        || error.is::<std::io::Error>()
}

fn naming(file: &Path, error: anyhow::Error) -> anyhow::Error {
    let names_a_file = matches!(error.downcast_ref(), Some(Error::File { .. }))
        || error.to_string().starts_with(&*file.to_string_lossy());
    if names_a_file { error } else { error.context(file.display().to_string()) }
}

/// Hands `work` each file and the one that it will get next. If `dealt`, each rank gets its own.
pub fn for_each_file<V>(
    context: &Context,
    files: &[PathBuf],
    dealt: bool,
    mut work: impl FnMut(&Path, Option<&Path>) -> Result<V>,
    mut collect: impl FnMut(Option<V>) -> Result<()>,
) -> Result<()> {
    let team = &context.world.team;
    let (rank, ranks) = if dealt { (team.rank(), team.rank_count()) } else { (0, 1) };
    let bar = (files.len() > 1).then(|| context.progress("files", Some(files.len() as u64)));
    let mut failures = 0;
    for (round, hand) in files.chunks(ranks).enumerate() {
        let next = files.get((round + 1) * ranks + rank).map(PathBuf::as_path);
        let outcome = hand.get(rank).map(|file| work(file, next).map_err(|error| naming(file, error))).transpose();
        let outcome = outcome.or_else(|error| {
            if files.len() == 1 || is_fatal(&error) {
                return Err(error);
            }
            failures += 1;
            context.remark(crate::describe(&error)).map(|()| None)
        });
        context.flush()?;
        collect(if dealt { team.agree(outcome)? } else { outcome? })?;
        bar.iter().for_each(|bar| bar.inc(hand.len() as u64));
    }
    let failures: usize = if dealt { team.gather(&[failures]).concat().iter().sum() } else { failures };
    if failures > 0 {
        bail!("{failures} of {} files failed", files.len());
    }
    Ok(())
}

/// Goes through files with no field, which are dealt out to any ranks that there are.
pub fn for_each_whole_file(
    context: &Context,
    files: &[PathBuf],
    mut work: impl FnMut(&Path) -> Result<()>,
) -> Result<()> {
    if context.world.team.rank_count() > 1 && !context.deals_files() {
        bail!("this command splits no field over MPI ranks: run it on one, or pass `--distribute files`");
    }
    for_each_file(context, files, context.deals_files(), |file, _| work(file), |_| Ok(()))
}
