//! `quatrefoil generate`.

use crate::context::Context;
use crate::files::require_memory;
use crate::flow_log::difference;
use crate::outputs::{Storage, create_folder};
use anyhow::{Context as _, Result, bail, ensure};
use clap::{Args, ValueEnum};
use quatrefoil::io::Output;
use quatrefoil::{Device, Float, GaugeField, Heatbath, Lattice, Operation};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// The record of an ensemble's parameters. Its name keeps it out of `FOLDER/*`.
const MANIFEST: &str = ".ensemble.json";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Start {
    /// Unit links
    Cold,
    /// Random links
    Hot,
}

/// For each site, in nanoseconds of one CPU core.
const SWEEP_COST: f64 = 800.0;

#[derive(Args)]
pub struct Options {
    /// The extents, all even, such as 16x16x16x32
    lattice: Lattice,
    /// The coupling 6/g²
    #[arg(long)]
    beta: f64,
    /// The same seed gives the same fields on any back end
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Make an ensemble of this many fields in the folder OUT, or continue the one that is there up to this many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    /// The updates before the first field
    #[arg(long, value_name = "UPDATES", default_value_t = 200, alias = "thermalize")]
    thermalise: u32,
    /// The updates between two fields
    #[arg(long, value_name = "UPDATES", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    separation: u32,
    /// The sweeps of overrelaxation after the heatbath sweep of each update
    #[arg(long, value_name = "SWEEPS", default_value_t = Heatbath::new(0.0, 0).overrelaxation)]
    overrelaxation: u32,
    /// The field before the first update
    #[arg(long, value_enum, default_value = "cold")]
    start: Start,
    /// The output file, or with --count a folder
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

impl Options {
    /// The updates that the `n`th field has had, and its file.
    fn member(&self, n: u32) -> (u32, PathBuf) {
        let updates = self.thermalise + n * self.separation;
        (updates, if self.count.is_some() { self.output.join(format!("cfg.{updates}")) } else { self.output.clone() })
    }

    fn manifest<T: Float>(&self) -> Value {
        json!({
            "format": "quatrefoil ensemble",
            "version": 1,
            "lattice": self.lattice.to_string(),
            "beta": self.beta,
            "seed": self.seed,
            "thermalise": self.thermalise,
            "separation": self.separation,
            "overrelaxation": self.overrelaxation,
            "start": if self.start == Start::Cold { "cold" } else { "hot" },
            "precision": T::PRECISION.to_string(),
        })
    }

    /// Prepares the folder, and returns how many fields it holds that are to be kept.
    fn open_ensemble<T: Float>(&self, count: u32, force: bool) -> Result<u32> {
        create_folder(&self.output)?;
        let (path, folder) = (self.output.join(MANIFEST), self.output.display());
        let present = (0..count).take_while(|&n| self.member(n).1.exists()).count() as u32;
        if !path.exists() {
            ensure!(present == 0 || force, "{folder}: it holds fields of an unknown ensemble; --force replaces them");
            Output::write(&path, false, format!("{:#}\n", self.manifest::<T>()).as_bytes())?;
            return Ok(0);
        }
        let stored =
            std::fs::read(&path).map_err(anyhow::Error::msg).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        if let Some(difference) =
            difference(&stored.with_context(|| path.display().to_string())?, &self.manifest::<T>(), |_| true)
        {
            bail!("{folder}: it holds an ensemble with other parameters: {difference}");
        }
        Ok(if force { 0 } else { present })
    }

    fn first_field<T: Float>(&self, device: &Device, present: u32) -> Result<GaugeField<T>> {
        let Some((_, last)) = present.checked_sub(1).map(|n| self.member(n)) else {
            return Ok(match self.start {
                Start::Cold => GaugeField::unit(device, self.lattice)?,
                Start::Hot => GaugeField::random(device, self.lattice, self.seed)?,
            });
        };
        let field = GaugeField::read(device, &last)?;
        let exact = field
            .source()
            .is_some_and(|source| source.encoding.precision >= T::PRECISION && source.lattice == self.lattice);
        ensure!(
            exact,
            "{}: it does not hold the field to the last bit, so the chain cannot be continued exactly",
            last.display()
        );
        Ok(field)
    }
}

pub fn run<T: Float>(context: &Context, options: &Options) -> Result<()> {
    ensure!(!context.deals_files(), "a chain is one sequence, so it cannot be dealt out as files");
    let count = options.count.unwrap_or(1);
    let total = u64::from(options.thermalise) + u64::from(count - 1) * u64::from(options.separation);
    ensure!(total <= u32::MAX.into(), "a chain has at most 2^32 updates");
    let mut heatbath = Heatbath::new(options.beta, options.seed);
    heatbath.overrelaxation = options.overrelaxation;
    heatbath.check(options.lattice)?;

    let sweeps = total as f64 * (2.0 + f64::from(options.overrelaxation));
    let device = context.device(options.lattice.volume(), sweeps * SWEEP_COST)?;
    require_memory::<T>(&device, options.lattice, Operation::Measure)?;
    let open = || options.count.map_or(Ok(0), |count| options.open_ensemble::<T>(count, context.options.force));
    let present = device.gather(&[context.on_first_rank(open)?.unwrap_or(0)])[0][0];
    if present > 0 {
        context.remark(format!("note: {} has {present} of the {count} fields already", options.output.display()))?;
    }

    let mut field = options.first_field::<T>(&device, if present < count { present } else { 0 })?;
    field.metadata.ensemble_id = Some(format!("wilson_b{}_{}_seed{}", options.beta, options.lattice, options.seed));
    let mut done = present.checked_sub(1).map_or(0, |n| options.member(n).0);
    let bar = context.progress("updates", Some(total)).with_position(done.into());
    for (updates, path) in (present..count).map(|n| options.member(n)) {
        options.storage.prepare(context, &field, &path)?;
        for update in std::mem::replace(&mut done, updates)..updates {
            field.update(&heatbath, update..update + 1)?;
            bar.inc(1);
        }
        field.metadata.sequence_number = Some(updates.into());
        options.storage.write(context, &field, &path)?;
        report(context, &path, updates, field.plaquette()?.total)?;
    }
    Ok(())
}

fn report(context: &Context, path: &Path, updates: u32, plaquette: f64) -> Result<()> {
    let json = json!({ "file": path.to_string_lossy(), "updates": updates, "plaquette": plaquette });
    context.report(json, || format!("{}: plaquette {plaquette:.12} after {updates} updates", path.display()))
}
