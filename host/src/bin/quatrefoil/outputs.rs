//! Where results are written, and how.

use crate::context::{Context, PRECISIONS, one_of};
use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueEnum};
use quatrefoil::io::{ByteOrder, Encoding, Format, WriteOptions};
use quatrefoil::{Float, GaugeField, Precision};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, ValueEnum)]
enum Endian {
    Big,
    Little,
}

#[derive(Args)]
#[command(next_help_heading = "Output files")]
pub struct Storage {
    /// The output's format [default: that of the input, or nersc]
    #[arg(long, value_parser = one_of(Format::ALL))]
    format: Option<Format>,
    /// The output's precision [default: that of the input]
    #[arg(long, value_parser = one_of(PRECISIONS))]
    output_precision: Option<Precision>,
    /// The rows of each link in a NERSC file [default: those of the input, or 3]
    #[arg(long, value_parser = clap::value_parser!(u8).range(2..=3))]
    rows: Option<u8>,
    /// That of a NERSC, MILC or npy file [default: the format's usual one]
    #[arg(long, value_enum)]
    byte_order: Option<Endian>,
}

impl Storage {
    pub fn options(&self, context: &Context) -> WriteOptions {
        let mut options = WriteOptions::default();
        (options.format, options.precision, options.rows) =
            (self.format, self.output_precision, self.rows.map(usize::from));
        options.byte_order =
            self.byte_order.map(|order| if matches!(order, Endian::Big) { ByteOrder::Big } else { ByteOrder::Little });
        options.overwrite = context.options.force;
        options
    }

    /// Fails now if `field` could not be written later.
    pub fn prepare<T: Float>(&self, context: &Context, field: &GaugeField<T>, path: &Path) -> Result<Encoding> {
        context.prepare_output(path, context.options.force)?;
        Ok(field.encoding_for(path, &self.options(context))?)
    }

    pub fn write<T: Float>(&self, context: &Context, field: &GaugeField<T>, path: &Path) -> Result<()> {
        let written = field.write_with(path, &self.options(context))?;
        field.source().map_or(Ok(()), |source| report_narrowing(context, path, &source.encoding, &written))
    }
}

pub fn report_narrowing(context: &Context, path: &Path, from: &Encoding, to: &Encoding) -> Result<()> {
    if to.is_narrower_than(from) {
        context.remark(format!("note: {} is narrowed from `{from}` to `{to}`", path.display()))?;
    }
    Ok(())
}

/// A file, or a folder with a file for each input.
pub struct Destination {
    path: PathBuf,
    /// If it is a folder, what is added to each input's name.
    suffix: Option<&'static str>,
}

impl Destination {
    pub fn new(path: &Path, inputs: &[PathBuf], suffix: &'static str) -> Result<Self> {
        let is_folder = inputs.len() > 1 || path.is_dir() || path.to_string_lossy().ends_with('/');
        if is_folder {
            let mut names = HashMap::new();
            for input in inputs {
                if let Some(other) = names.insert(input.file_name(), input) {
                    bail!(
                        "{} and {} would both be written to the same name in {}",
                        other.display(),
                        input.display(),
                        path.display()
                    );
                }
            }
            create_folder(path)?;
        }
        Ok(Self { path: path.to_owned(), suffix: is_folder.then_some(suffix) })
    }

    pub fn of(&self, input: &Path) -> PathBuf {
        let Some(suffix) = self.suffix else { return self.path.clone() };
        let mut name = input.file_name().unwrap_or_default().to_owned();
        name.push(suffix);
        self.path.join(name)
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path)
        .map_err(anyhow::Error::msg)
        .with_context(|| format!("{}: it cannot be made a folder", path.display()))
}

/// Refuses a side output that would replace the input or the main output, even with `--force`.
pub fn require_apart(side: &Path, others: &[&Path]) -> Result<()> {
    let resolved = |path: &Path| std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    if others.iter().any(|other| resolved(other) == resolved(side)) {
        bail!("{}: it is named for two different files", side.display());
    }
    Ok(())
}
