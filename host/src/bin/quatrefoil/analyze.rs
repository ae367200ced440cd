//! `quatrefoil analyze`.

use crate::context::Context;
use crate::files::natural_order;
use crate::flow_log::{self, Done, difference};
use crate::outputs::require_apart;
use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use quatrefoil::Lattice;
use quatrefoil::analysis::{Analysis, Estimate, FlowHistory, analyze};
use quatrefoil::io::Output;
use serde_json::{Value, json};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Options {
    /// Logs of `quatrefoil flow`, each an independent chain of the same ensemble
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Drop the first N configurations of each log as not thermalised
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    /// Use only these time slices, such as 20:43 [default: all, or the middle half with an open boundary]
    #[arg(long, value_name = "FIRST:LAST", value_parser = window)]
    window: Option<RangeInclusive<usize>>,
    /// Use the improved energy and charge, which the logs must have
    #[arg(long)]
    improved: bool,
    /// Write t²E with its error at each flow time
    #[arg(long, value_name = "OUT.csv")]
    csv: Option<PathBuf>,
    /// Draw t²E, the history of Q and its histogram
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
}

fn window(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let ends = text.split_once(':').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    ends.filter(|ends| !ends.is_empty()).ok_or("it must be a first and a last slice, such as 20:43")
}

/// What all configurations must share.
#[derive(Default)]
struct Ensemble {
    parameters: Option<Value>,
    marks: Vec<Done>,
    times: Vec<f64>,
    window: Option<RangeInclusive<usize>>,
    volume: f64,
}

impl Ensemble {
    fn read_chain(&mut self, log: &Path, options: &Options) -> Result<Vec<FlowHistory>> {
        let mut chain = Vec::new();
        let (parameters, _) = flow_log::read(&std::fs::File::open(log).map_err(anyhow::Error::msg)?, |mark, rows| {
            let history = self.admit(&mark, options).and_then(|()| self.history(&rows, options.improved));
            chain.push((PathBuf::from(&mark.done), history.context(mark.done)?));
            Ok(())
        })?;
        let first = self.parameters.get_or_insert(parameters.clone());
        if let Some(difference) = difference(first, &parameters, |name| ["action", "c1", "anisotropy"].contains(&name))
        {
            bail!("its flow is not that of the first log: {difference}");
        }
        // A resumed log need not be in order.
        chain.sort_by(|a, b| natural_order(&a.0, &b.0));
        Ok(chain.into_iter().skip(options.skip).map(|(_, history)| history).collect())
    }

    fn admit(&mut self, mark: &Done, options: &Options) -> Result<()> {
        if let Some(twin) = self.marks.iter().find(|known| known.is_same_field(mark)) {
            bail!("it would count twice: it is the same field as {}", twin.done);
        }
        let is_open = mark.boundary == "open";
        if let Some(first) = self.marks.first() {
            let same = first.lattice == mark.lattice && (first.boundary == "open") == is_open;
            ensure!(
                same,
                "it is {} and {}, and the ensemble is {} and {}",
                mark.lattice,
                mark.boundary,
                first.lattice,
                first.boundary
            );
        } else {
            let lattice: Lattice = mark.lattice.parse()?;
            let extent = lattice.time_extent();
            self.window = options.window.clone().or(is_open.then(|| extent / 4..=extent - 1 - extent / 4));
            ensure!(
                self.window.as_ref().is_none_or(|window| *window.end() < extent),
                "the window goes beyond its {extent} slices"
            );
            self.volume = (lattice.slice_volume() * self.window.clone().map_or(extent, Iterator::count)) as f64;
        }
        self.marks.push(mark.clone());
        Ok(())
    }

    fn history(&mut self, rows: &[String], improved: bool) -> Result<FlowHistory> {
        let mut history = FlowHistory::default();
        let slices = self.window.clone().map_or(1, Iterator::count) as f64;
        for (n, row) in rows.iter().enumerate() {
            let row: Value = serde_json::from_str(row).context("a row of the log is damaged")?;
            let t = row["t"].as_f64().context("a row of the log has no time")?;
            if n == self.times.len() {
                self.times.push(t);
            }
            // The end of a flow may lie between the times of a longer one.
            if t != self.times[n] && n + 1 == rows.len() {
                break;
            }
            ensure!(t == self.times[n], "it was measured at t = {t}, where others were at t = {}", self.times[n]);
            let sum = |name: &str| {
                let name = if improved { format!("{name}_improved") } else { name.to_owned() };
                let total =
                    row[&name].as_f64().with_context(|| format!("the log has no {name}: flow with --improved"))?;
                let sum = self
                    .window
                    .clone()
                    .map_or(Some(total), |window| window.map(|t| row["slices"][&name][t].as_f64()).sum());
                sum.context("a window needs the time slices, and the log has none: flow with --slices")
            };
            history.energies.push(sum("energy")? / slices);
            history.charges.push(sum("charge")?);
        }
        Ok(history)
    }
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    ensure!(context.world.team.rank_count() == 1, "the analysis runs on one rank");
    let logs: Vec<&Path> = options.logs.iter().map(PathBuf::as_path).collect();
    for output in options.csv.iter().chain(&options.plot) {
        require_apart(output, &logs).and_then(|()| context.prepare_output(output, context.options.force))?;
    }
    let mut ensemble = Ensemble::default();
    let read = |log: &&Path| ensemble.read_chain(log, options).with_context(|| log.display().to_string());
    let chains: Vec<_> = logs.iter().map(read).collect::<Result<_>>()?;
    let mut analysis =
        analyze(&ensemble.times, &chains, ensemble.volume).with_context(|| logs[0].display().to_string())?;
    if let Some(window) = &ensemble.window {
        analysis.notes.push(format!("only the time slices {} to {} count", window.start(), window.end()));
    }

    if let Some(path) = &options.csv {
        let rows: String =
            analysis.t2e.iter().map(|(t, it)| format!("{t},{},{},{}\n", it.value, it.error, it.tau)).collect();
        Output::write(path, context.options.force, format!("t,t2e,t2e_error,tau\n{rows}").as_bytes())?;
    }
    if let Some(path) = &options.plot {
        Output::write(path, context.options.force, crate::plot::ensemble(&analysis)?.as_bytes())?;
    }
    analysis.notes.iter().try_for_each(|note| context.remark(format!("note: {note}")))?;
    report(context, &analysis)
}

fn report(context: &Context, analysis: &Analysis) -> Result<()> {
    let results = [
        ("t0", "t0/a^2", analysis.t0),
        ("w0", "w0/a", analysis.w0),
        ("charge", "<Q>", Some(analysis.charge)),
        ("charge_sqr", "<Q^2>", Some(analysis.charge_sqr)),
        ("susceptibility", "a^4 chi", Some(analysis.susceptibility)),
        ("t0_sqr_susceptibility", "t0^2 chi", analysis.t0_sqr_susceptibility),
    ];
    let (count, time) = (analysis.configurations, analysis.charge_time);
    let mut json = json!({ "configurations": count, "charge_time": time, "notes": analysis.notes });
    let mut table =
        format!("{count} configurations, with Q at t = {time}\n{:26}{:>12}{:>22}", "", "error", "autocorrelation time");
    for (key, name, estimate) in results {
        let parts = estimate.map(|Estimate { value, error, tau, tau_error, .. }| [value, error, tau, tau_error]);
        for (n, suffix) in ["", "_error", "_tau", "_tau_error"].iter().enumerate() {
            json[format!("{key}{suffix}")] = json!(parts.map(|parts| parts[n]));
        }
        table += &match parts {
            Some([value, error, tau, tau_error]) if key.ends_with("susceptibility") => {
                format!("\n  {name:10}{value:14.4e}{error:12.2e}{tau:14.2} ± {tau_error:.2}")
            }
            Some([value, error, tau, tau_error]) => {
                format!("\n  {name:10}{value:14.5}{error:12.5}{tau:14.2} ± {tau_error:.2}")
            }
            None => format!("\n  {name:10}{:>14}", "not reached"),
        };
    }
    context.report(json, || table)
}
