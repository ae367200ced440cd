//! `quatrefoil flow`.

use crate::context::Context;
use crate::files::{Inputs, Job};
use crate::flow_log::{Entry, FlowLog};
use crate::measure::{Detail, Row, columns};
use crate::outputs::{Destination, Storage, require_apart};
use anyhow::Result;
use clap::{Args, ValueEnum};
use quatrefoil::{Boundary, Error, Float, Flow, FlowAction, FlowReport, GaugeField, Integrator, Operation};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Action {
    Wilson,
    Symanzik,
    Zeuthen,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    #[command(flatten)]
    inputs: Inputs,
    /// The last flow time, t/a² [default: safely past the field's t0 and w0²]
    #[arg(long, value_name = "T")]
    until: Option<f64>,
    /// The time between measurements [default: 0.1, or the nearest multiple of --step]
    #[arg(long, value_name = "DT")]
    every: Option<f64>,
    /// The action that drives the flow
    #[arg(long, value_enum, default_value = "wilson")]
    action: Action,
    /// Drive it with this coefficient of the rectangles instead
    #[arg(long, conflicts_with = "action")]
    c1: Option<f64>,
    /// Weight the temporal loops of spatial links by its square
    #[arg(long, value_name = "XI", default_value_t = 1.0)]
    anisotropy: f64,
    /// Use third-order Runge-Kutta with this fixed step, as other codes do [default: the step adapts]
    #[arg(long, value_name = "EPS")]
    step: Option<f64>,
    /// That of an adaptive step [default: enough for t²E to 1e-6]
    #[arg(long, conflicts_with = "step")]
    tolerance: Option<f64>,
    #[command(flatten)]
    detail: Detail,
    /// Add the measurements to this log, and skip the files that it has
    #[arg(long)]
    log: Option<PathBuf>,
    /// Write the flowed field: a folder for several
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    storage: Storage,
}

impl Options {
    fn flow(&self) -> Flow {
        let mut flow = Flow::default();
        flow.action = self.c1.map(FlowAction::Rectangles).unwrap_or(match self.action {
            Action::Wilson => FlowAction::Wilson,
            Action::Symanzik => FlowAction::Symanzik,
            Action::Zeuthen => FlowAction::Zeuthen,
        });
        flow.integrator =
            self.step.map(Integrator::Rk3).or(self.tolerance.map(Integrator::Adaptive)).unwrap_or_default();
        (flow.anisotropy, flow.until, flow.every) = (self.anisotropy, self.until, self.every);
        flow
    }

    /// All that the rows of a log depend on.
    fn for_log<T: Float>(&self) -> Value {
        let tolerance =
            if let Integrator::Adaptive(tolerance) = self.flow().integrator { Some(tolerance) } else { None };
        json!({
            "action": if self.c1.is_some() { "rectangles".into() } else { format!("{:?}", self.action).to_lowercase() },
            "c1": self.c1,
            "anisotropy": self.anisotropy,
            "until": self.until,
            "every": self.every,
            "step": self.step,
            "tolerance": tolerance,
            "precision": T::PRECISION.to_string(),
            "slices": self.detail.slices,
            "improved": self.detail.improved,
        })
    }
}

pub fn run<T: Float>(context: &Context, options: &Options) -> Result<()> {
    let (mut files, flow) = (options.inputs.files(), options.flow());
    flow.check()?;
    let destination = options.output.as_ref().map(|path| Destination::new(path, &files, "")).transpose()?;
    let log = options.log.as_ref().map(|path| FlowLog::open(context, path, &options.for_log::<T>())).transpose()?;
    if let Some(log) = &log {
        let given = files.len();
        files.retain(|file| !log.has_file(file));
        if files.len() < given && context.world.team.rank() == 0 {
            context.remark(format!("note: the log has {} of the {given} files already", given - files.len()))?;
        }
        context.flush()?;
    }
    let log = log.map(RefCell::new);

    let work = |file: &Path, mut field: GaugeField<T>| {
        let output = destination.as_ref().map(|destination| destination.of(file));
        let mut entry = log.as_ref().map(|_| Entry::new(file, &field)).transpose()?;
        if let Some((log, entry)) = log.as_ref().zip(entry.as_ref())
            && let Some(twin) = log.borrow().twin_of(entry)?
        {
            return context
                .remark(format!("note: {} is skipped: the log has this field as {twin}", file.display()))
                .map(|()| None);
        }
        if let Some(output) = &output {
            options.log.as_ref().map_or(Ok(()), |log| require_apart(log, &[output]))?;
            options.storage.prepare(context, &field, output)?;
        }
        flow_one(context, options, file, &mut field, entry.as_mut())?;
        output.map_or(Ok(()), |output| options.storage.write(context, &field, &output))?;
        Ok(entry)
    };
    let collect = |entry: Option<Option<Entry>>| {
        log.as_ref().map_or(Ok(()), |log| log.borrow_mut().append(context, entry.flatten()))
    };
    let cost = flow.until.unwrap_or(4.0) * (3.0 / options.step.unwrap_or(0.05) * 700.0 + 10.0 * crate::measure::COST);
    options.inputs.for_each_field(context, &files, Job { operation: Operation::Flow(flow), cost }, work, collect)
}

/// With a log, people get one line for the file, and otherwise one for each time.
fn flow_one<T: Float>(
    context: &Context,
    options: &Options,
    file: &Path,
    field: &mut GaugeField<T>,
    mut entry: Option<&mut Entry>,
) -> Result<()> {
    // The analysis of an open lattice needs a window in time.
    let detail = Detail {
        slices: options.detail.slices || (entry.is_some() && field.boundary() == Boundary::Open),
        ..options.detail
    };
    let (bar, tabulate) = (context.progress("flowing", None), !context.options.json && entry.is_none());
    let mut unprinted = Ok(());
    let report = field.flow(&options.flow(), |sample| {
        let (t, row) = (sample.t, Row::new(sample.field, sample.measurement, detail)?);
        bar.set_message(format!("t = {t}"));
        let json = row.json(file, Some(t)).to_string();
        if context.options.json {
            unprinted = context.print(&json);
        } else if tabulate {
            unprinted = context.print(table_line(file, t, &row));
        }
        entry.iter_mut().for_each(|entry| entry.rows.push(json.clone()));
        if unprinted.is_ok() { Ok(()) } else { Err(Error::Cancelled) }
    });
    drop(bar);
    let FlowReport { t, steps, scales, .. } = unprinted.and(report.map_err(Into::into))?;

    if options.until.is_none() && (scales.t0.is_none() || scales.w0.is_none()) {
        let file = file.display();
        context.remark(format!(
            "note: {file} has not passed t0 and w0 at t = {t}, where the flow has spread over the whole lattice"
        ))?;
    }
    if !context.options.json {
        let shown = |scale: Option<f64>| scale.map_or("not reached".into(), |scale| format!("{scale:.6}"));
        context.print(format!(
            "{}: t = {t} in {steps} steps; its own t0 {}, w0 {}",
            file.display(),
            shown(scales.t0),
            shown(scales.w0)
        ))?;
    }
    Ok(())
}

fn table_line(file: &Path, t: f64, row: &Row) -> String {
    let clover = &row.usual.clover;
    let mut named = vec![
        ("plaquette", row.usual.plaquette.total),
        ("E", clover.energy),
        ("t^2 E", t * t * clover.energy),
        ("Q", clover.charge),
    ];
    named.extend(row.improved.iter().flat_map(|it| [("improved t^2 E", t * t * it.energy), ("improved Q", it.charge)]));
    let (names, values): (Vec<_>, Vec<_>) =
        named.into_iter().map(|(name, value)| (format!("{name:>17}"), value)).unzip();
    let heading = if t == 0.0 { format!("{}\n{:>9}{}\n", file.display(), "t", names.concat()) } else { String::new() };
    format!("{heading}{t:9.4}{}{}", columns(&values), row.slice_table())
}
