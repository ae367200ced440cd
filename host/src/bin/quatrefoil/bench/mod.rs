//! `quatrefoil bench`.

mod operations;
mod timing;

use crate::context::Context;
use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;
use operations::{OPERATIONS, Operation};
use quatrefoil::{Device, Float, Lattice, Precision, Tuning};
use serde_json::json;
use timing::{Bench, Timing};

/// QUDA's times and our targets in milliseconds, on the card below.
const BASELINES: &str = include_str!("baselines.csv");
const BASELINE_CARD: &str = "NVIDIA H100 80GB HBM3";
/// What that card can do in a millisecond: a measured copy, and its data sheet's multiply-adds in f64.
const BYTES_PER_MS: f64 = 3.03e9;
const F64_INSTRUCTIONS_PER_MS: f64 = 16.7e9;

#[derive(Args)]
pub struct Options {
    /// The extents; may be repeated [default: 32x32x32x32 on a GPU, 8x8x8x8 on the CPU]
    #[arg(long)]
    lattice: Vec<Lattice>,
    /// Only this operation; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(OPERATIONS.iter().map(|it| it.name)))]
    op: Vec<String>,
    /// Both precisions, and without --lattice the three lattices on which QUDA was timed
    #[arg(long)]
    all: bool,
    /// Time the built-in launch shapes, and neither tune nor use the cache
    #[arg(long)]
    untuned: bool,
    /// The heatbath updates at beta = 6.0 before the first field
    #[arg(long, value_name = "UPDATES", default_value_t = 200)]
    thermalise: u32,
    /// The fields over which a whole job's median is taken
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    fields: u32,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    anyhow::ensure!(!context.deals_files(), "the benchmark has no files to deal out");
    let device = context.device(1, f64::INFINITY)?;
    device.set_tuning(if options.untuned { Tuning::Off } else { Tuning::Now });
    let usual = match (options.all, device.is_gpu()) {
        (true, _) => &["16x16x16x16", "32x32x32x32", "48x48x48x96"][..],
        (false, true) => &["32x32x32x32"],
        (false, false) => &["8x8x8x8"],
    };
    let usual = usual.iter().map(|lattice| lattice.parse()).collect::<Result<Vec<Lattice>, _>>()?;
    if !context.options.json {
        let names = ["ms", "of limit", "QUDA ms", "ratio", "target ms", "bytes/site"]
            .map(|name| format!("{name:>11}"))
            .concat();
        context.print(format!("{:26}{:16}{:4}{names}", "op", "lattice", ""))?;
    }
    for &lattice in if options.lattice.is_empty() { &usual } else { &options.lattice } {
        let bench = Bench::new(&device, lattice, options.thermalise, options.fields)?;
        if options.all || context.options.precision == Precision::F64 {
            time_all::<f64>(context, options, &bench)?;
        }
        if options.all || context.options.precision == Precision::F32 {
            time_all::<f32>(context, options, &bench)?;
        }
    }
    Ok(())
}

fn time_all<T: Float>(context: &Context, options: &Options, bench: &Bench) -> Result<()> {
    for operation in
        OPERATIONS.iter().filter(|it| options.op.is_empty() || options.op.iter().any(|name| name == it.name))
    {
        // Whole jobs have tolerances that only f64 can meet.
        if T::PRECISION == Precision::F64 || !operation.is_whole_job() {
            report::<T>(context, operation, &bench.device, bench.lattice, &operation.time::<T>(bench)?)?;
        }
    }
    Ok(())
}

fn report<T: Float>(
    context: &Context,
    operation: &Operation,
    device: &Device,
    lattice: Lattice,
    timing: &Timing,
) -> Result<()> {
    let (name, ms, comparable) =
        (operation.name, timing.ms, device.name() == BASELINE_CARD && device.rank_count() == 1);
    let key = format!("{name},{lattice},{},", T::PRECISION);
    let baseline = BASELINES.lines().find_map(|line| line.strip_prefix(&key)?.split_once(',')).filter(|_| comparable);
    let (quda, target) =
        baseline.and_then(|(quda, target)| quda.parse::<f64>().ok().zip(target.parse::<f64>().ok())).unzip();

    let real = size_of::<T>() as f64;
    let limits = [operation.reals * real / BYTES_PER_MS, operation.instructions * real / 8.0 / F64_INSTRUCTIONS_PER_MS];
    let share =
        (comparable && !operation.is_whole_job()).then(|| limits[0].max(limits[1]) * lattice.volume() as f64 / ms);
    let mut json = json!({
        "op": name,
        "lattice": lattice.to_string(),
        "precision": T::PRECISION.to_string(),
        "ms": ms,
        "device": device.name(),
        "limit": share.map(|_| if limits[0] > limits[1] { "memory" } else { "arithmetic" }),
        "share_of_limit": share,
        "quda_ms": quda,
        "ratio": quda.map(|quda| quda / ms),
        "target_ms": target,
        "bytes_per_site": timing.bytes_per_site,
    });
    timing.details.iter().for_each(|(name, value)| json[name] = value.clone());
    context.report(json, || {
        let shown = [
            Some(format!("{ms:.4}")),
            share.map(|share| format!("{:.0}%", 100.0 * share)),
            quda.map(|quda| quda.to_string()),
            quda.map(|quda| format!("{:.2}x", quda / ms)),
            target.map(|target| format!("{}{target}", if ms <= target { "" } else { "! " })),
            Some(timing.bytes_per_site.to_string()),
        ];
        let details: String = timing.details.iter().map(|(name, value)| format!("  {name} {value}")).collect();
        let columns = shown.map(|text| format!("{:>11}", text.as_deref().unwrap_or("-"))).concat();
        format!("{name:26}{lattice:16}{:4}{columns}{details}", T::PRECISION)
    })
}
