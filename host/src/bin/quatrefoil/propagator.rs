//! `quatrefoil propagator`.

use crate::context::Context;
use crate::files::{Inputs, Job};
use anyhow::Result;
use clap::Args;
use quatrefoil::{Float, GaugeField, Momentum, Operation, Propagator};
use serde_json::json;
use std::path::Path;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    inputs: Inputs,
    /// Keep momenta this near to a diagonal, in units of 2π over the longest spatial extent
    #[arg(long, value_name = "RADIUS", default_value_t = 1.0)]
    cylinder: f64,
    /// Keep all momenta
    #[arg(long, conflicts_with = "cylinder")]
    no_cut: bool,
    /// Refuse a field whose longitudinal part is larger
    #[arg(long, default_value_t = Propagator::default().max_longitudinal)]
    max_longitudinal: f64,
}

pub fn run<T: Float>(context: &Context, options: &Options) -> Result<()> {
    let mut parameters = Propagator::default();
    (parameters.cylinder, parameters.max_longitudinal) =
        ((!options.no_cut).then_some(options.cylinder), options.max_longitudinal);
    let work = |file: &Path, field: GaugeField<T>| {
        let result = field.gluon_propagator(&parameters)?;
        let entry =
            |it: &Momentum| json!({ "k": it.k, "p_sqr": it.p_sqr, "propagator": it.propagator, "count": it.count });
        let momenta: Vec<_> = result.momenta.iter().map(entry).collect();
        context.report(
            json!({ "file": file.to_string_lossy(), "longitudinal": result.longitudinal, "momenta": momenta }),
            || {
                let line = |it: &Momentum| {
                    format!("\n  {:18}{:12.6}{:16.8}{:8}", format!("{:?}", it.k), it.p_sqr, it.propagator, it.count)
                };
                let heading = format!("{}: longitudinal part {:.1e}", file.display(), result.longitudinal);
                format!(
                    "{heading}\n  {:18}{:>12}{:>16}{:>8}{}",
                    "k",
                    "p^2",
                    "D(p^2)",
                    "count",
                    result.momenta.iter().map(line).collect::<String>()
                )
            },
        )
    };
    options.inputs.for_each_field(
        context,
        &options.inputs.files(),
        Job { operation: Operation::Propagator, cost: 800.0 },
        work,
        |_| Ok(()),
    )
}
