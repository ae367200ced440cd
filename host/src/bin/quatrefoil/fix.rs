//! `quatrefoil fix`.

use crate::context::Context;
use crate::files::{Inputs, Job};
use crate::outputs::{Destination, Storage, require_apart};
use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use quatrefoil::{FixMethod, FixProgress, Float, Gauge, GaugeField, GaugeFix, Operation, Precision, StopOn};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum GaugeName {
    Landau,
    Coulomb,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    /// L-BFGS with a Fourier preconditioner
    Lbfgs,
    /// Fourier-accelerated steepest descent
    Descent,
    /// Overrelaxation, for even extents
    Overrelaxation,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Criterion {
    /// The violation of the gauge condition
    Theta,
    /// The change of the functional in one iteration
    Functional,
}

#[derive(Args)]
pub struct Options {
    #[arg(value_enum)]
    gauge: GaugeName,
    #[command(flatten)]
    inputs: Inputs,
    /// The output file, or a folder for several
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// To be met on every slice in Coulomb gauge; 0 runs exactly --max-iterations [default: 1e-14, or 1e-10 in f32]
    #[arg(long, value_name = "THETA")]
    tolerance: Option<f64>,
    /// What the tolerance applies to
    #[arg(long, value_enum, default_value = "theta")]
    stop_on: Criterion,
    /// Fail after this many iterations
    #[arg(long, value_name = "N", default_value_t = GaugeFix::landau().max_iterations)]
    max_iterations: usize,
    /// The optimiser
    #[arg(long, value_enum, default_value = "lbfgs")]
    method: Method,
    /// The step size of descent [default: 0.08]
    #[arg(long)]
    alpha: Option<f64>,
    /// Do not reduce alpha when the functional falls
    #[arg(long)]
    fixed_alpha: bool,
    /// The parameter of overrelaxation [default: 1.7]
    #[arg(long)]
    omega: Option<f64>,
    /// Keep the best of this many random starts
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..1_000_000))]
    copies: Option<u32>,
    /// That of the random starts
    #[arg(long, default_value_t = 1, requires = "copies")]
    seed: u64,
    /// In Coulomb gauge, use each slice's free rotation to maximise the mean time link
    #[arg(long)]
    residual: bool,
    /// Write g(x) as a [t, z, y, x, 3, 3] array. A folder for several files
    #[arg(long, value_name = "G.npy")]
    transform: Option<PathBuf>,
    /// Print the functional and theta on standard error every N iterations
    #[arg(long, value_name = "N")]
    progress: Option<usize>,
    #[command(flatten)]
    storage: Storage,
}

impl Options {
    fn parameters(&self) -> Result<GaugeFix> {
        if (self.alpha.is_some() || self.fixed_alpha) && self.method != Method::Descent {
            bail!("--alpha and --fixed-alpha belong to `--method descent`");
        }
        if self.omega.is_some() && self.method != Method::Overrelaxation {
            bail!("--omega belongs to `--method overrelaxation`");
        }
        let mut fix = GaugeFix::new(if self.gauge == GaugeName::Landau { Gauge::Landau } else { Gauge::Coulomb });
        fix.method = match self.method {
            Method::Lbfgs => FixMethod::Lbfgs,
            Method::Descent => {
                FixMethod::Descent { alpha: self.alpha.unwrap_or(0.08), reduce_alpha: !self.fixed_alpha }
            }
            Method::Overrelaxation => FixMethod::Overrelaxation { omega: self.omega.unwrap_or(1.7) },
        };
        fix.stop_on = if self.stop_on == Criterion::Theta { StopOn::Theta } else { StopOn::Functional };
        (fix.tolerance, fix.max_iterations, fix.progress_interval) =
            (self.tolerance, self.max_iterations, self.progress.unwrap_or(1));
        (fix.copies, fix.seed, fix.fix_residual) = (self.copies.unwrap_or(0), self.seed, self.residual);
        Ok(fix)
    }
}

pub fn run<T: Float>(context: &Context, options: &Options) -> Result<()> {
    let (files, parameters) = (options.inputs.files(), options.parameters()?);
    let destination = Destination::new(&options.output, &files, "")?;
    let transformations = options.transform.as_ref().map(|path| Destination::new(path, &files, ".npy")).transpose()?;

    let work = |file: &Path, mut field: GaugeField<T>| {
        let (output, g_output) = (destination.of(file), transformations.as_ref().map(|it| it.of(file)));
        let stored = options.storage.prepare(context, &field, &output)?.precision;
        if let Some(path) = &g_output {
            require_apart(path, &[file, &output]).and_then(|()| context.prepare_output(path, context.options.force))?;
        }
        let bar = context.progress("fixing", None);
        let (report, g) = field.fix_with(&parameters, |FixProgress { iteration, functional, theta, .. }| {
            let line = format!("iteration {iteration}: functional {functional:.15}, theta {theta:.3e}");
            // A lost line of progress is no reason to lose the result.
            if options.progress.is_some() { _ = context.remark(line) } else { bar.set_message(line) }
        })?;
        drop(bar);

        // As a reader in f64 will find it.
        let written = match T::PRECISION.min(stored) {
            Precision::F64 => report.condition.clone(),
            Precision::F32 => field.to_precision::<f32>()?.to_precision::<f64>()?.gauge_condition(parameters.gauge)?,
        };
        if let Some(path) = &g_output {
            g.write_npy(path, context.options.force)?;
        }
        options.storage.write(context, &field, &output)?;
        if stored < T::PRECISION
            && written.theta > 2.0 * report.condition.theta
            && written.theta >= parameters.tolerance_for::<T>()
        {
            let (held, reached) = (written.theta, report.condition.theta);
            context.remark(format!(
                "note: the 32-bit numbers of {} hold theta = {held:.1e}, and {reached:.1e} was reached",
                output.display()
            ))?;
        }

        let (iterations, seconds) = (report.iterations, report.time.as_secs_f64());
        let json = json!({
            "file": file.to_string_lossy(),
            "output": output.to_string_lossy(),
            "functional": written.functional,
            "theta": written.theta,
            "theta_before_writing": report.condition.theta,
            "worst_slice": written.worst_slice,
            "iterations": iterations,
            "seconds": seconds,
        });
        context.report(json, || {
            let slice = if parameters.gauge == Gauge::Coulomb {
                format!(" on the worst slice, t = {}", written.worst_slice)
            } else {
                String::new()
            };
            let state = format!("functional {:.12}, theta {:.2e}{slice}", written.functional, written.theta);
            format!("{} -> {}: {state}; {iterations} iterations in {seconds:.3} s", file.display(), output.display())
        })
    };
    let iterations = if options.method == Method::Lbfgs { 150.0 } else { 1000.0 };
    let job =
        Job { operation: Operation::Fix(parameters), cost: 200.0 * iterations * f64::from(parameters.copies.max(1)) };
    options.inputs.for_each_field(context, &files, job, work, |_| Ok(()))
}
