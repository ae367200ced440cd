//! `quatrefoil measure`.

use crate::context::Context;
use crate::files::{Inputs, Job};
use crate::outputs::{Destination, require_apart};
use anyhow::{Result, bail};
use clap::Args;
use quatrefoil::{EnergyCharge, Float, GaugeField, Measurement, Operation, PlaquetteWeights};
use serde_json::{Value, json};
use std::fmt::Write;
use std::path::{Path, PathBuf};

/// In nanoseconds of one CPU core for each site.
pub const COST: f64 = 900.0;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    detail: Detail,
    /// Write the charge density as a [t, z, y, x] array: the improved one with --improved. A folder for several files
    #[arg(long, value_name = "OUT.npy")]
    density: Option<PathBuf>,
    /// Also all planar Wilson loops up to this size in space and time, such as 6x8
    #[arg(long, value_name = "RxT", value_parser = loop_size)]
    wilson_loops: Option<(usize, usize)>,
    /// Also the trace of a closed path, such as x,y,z,-x,-y,-z; may be repeated
    #[arg(long, allow_hyphen_values = true)]
    path: Vec<String>,
    /// The plaquette's weights: uniform, open:CS,CT or sf:CT [default: those of the field's boundary]
    #[arg(long)]
    weights: Option<String>,
}

/// What is reported beside the usual observables.
#[derive(Args, Clone, Copy)]
pub struct Detail {
    /// Also plaquettes, energies and charge on each time slice
    #[arg(long)]
    pub slices: bool,
    /// Also the O(a²)-improved energy and charge, from rectangle clovers
    #[arg(long)]
    pub improved: bool,
}

fn loop_size(text: &str) -> Result<(usize, usize), &'static str> {
    let size = text.split_once('x').and_then(|(r, t)| r.parse().ok().zip(t.parse().ok()));
    size.filter(|(r, t)| (1..=256).contains(r) && (1..=256).contains(t))
        .ok_or("it must be two sizes from 1 to 256, such as 6x8")
}

fn weights(text: &str) -> Result<PlaquetteWeights> {
    let (kind, numbers) = text.split_once(':').unwrap_or((text, ""));
    let numbers: Result<Vec<f64>, _> = numbers.split_terminator(',').map(str::parse).collect();
    Ok(match (kind, numbers.as_deref()) {
        ("uniform", Ok([])) => PlaquetteWeights::uniform(),
        ("open", Ok(&[cs, ct])) => PlaquetteWeights::open(cs, ct),
        ("sf", Ok(&[ct])) => PlaquetteWeights::schroedinger_functional(ct),
        _ => bail!("the weights `{text}` are none of uniform, open:CS,CT and sf:CT"),
    })
}

/// The observables of one field at one moment.
pub struct Row {
    pub usual: Measurement,
    pub improved: Option<EnergyCharge>,
    slices: bool,
}

impl Row {
    pub fn new<T: Float>(field: &GaugeField<T>, usual: Measurement, detail: Detail) -> quatrefoil::Result<Self> {
        Ok(Self {
            usual,
            improved: detail.improved.then(|| field.improved_clover()).transpose()?,
            slices: detail.slices,
        })
    }

    pub fn json(&self, file: &Path, t: Option<f64>) -> Value {
        let Measurement { plaquette, clover, polyakov, .. } = &self.usual;
        let mut json = json!({ "file": file.to_string_lossy() });
        let mut slices = json!({
            "plaquette": combined(&plaquette.slices_spatial, &plaquette.slices_temporal, 0.5),
            "plaquette_spatial": plaquette.slices_spatial,
            "plaquette_temporal": plaquette.slices_temporal,
        });
        t.inspect(|t| json["t"] = json!(t));
        json["plaquette"] = json!(plaquette.total);
        json["plaquette_spatial"] = json!(plaquette.spatial);
        json["plaquette_temporal"] = json!(plaquette.temporal);
        json["plaquette_energy"] = json!(plaquette.energy);
        json["planes_re"] = json!(plaquette.planes.map(|plane| plane.re));
        json["planes_im"] = json!(plaquette.planes.map(|plane| plane.im));
        for (suffix, clover) in [("", clover)].into_iter().chain(self.improved.as_ref().map(|it| ("_improved", it))) {
            for (name, total, of_slices) in [
                ("energy", clover.energy, &combined(&clover.slices_spatial, &clover.slices_temporal, 1.0)),
                ("energy_spatial", clover.energy_spatial, &clover.slices_spatial),
                ("energy_temporal", clover.energy_temporal, &clover.slices_temporal),
                ("charge", clover.charge, &clover.slices_charge),
            ] {
                (json[format!("{name}{suffix}")], slices[format!("{name}{suffix}")]) = (json!(total), json!(of_slices));
            }
        }
        (json["polyakov_re"], json["polyakov_im"]) = (json!(polyakov.re), json!(polyakov.im));
        if self.slices {
            json["slices"] = slices;
        }
        json
    }

    fn table(&self, file: &Path) -> String {
        let Measurement { plaquette, clover, polyakov, .. } = &self.usual;
        let mut rows = vec![
            ("plaquette", vec![plaquette.total, plaquette.spatial, plaquette.temporal]),
            ("plaquette energy", vec![plaquette.energy]),
            ("clover energy", vec![clover.energy, clover.energy_spatial, clover.energy_temporal]),
            ("charge", vec![clover.charge]),
        ];
        if let Some(it) = &self.improved {
            rows.extend([
                ("improved energy", vec![it.energy, it.energy_spatial, it.energy_temporal]),
                ("improved charge", vec![it.charge]),
            ]);
        }
        let lines: String = rows.iter().map(|(name, values)| format!("\n  {name:18}{}", columns(values))).collect();
        let heading = format!("{}\n{:20}{:>17}{:>17}{:>17}", file.display(), "", "total", "spatial", "temporal");
        format!(
            "{heading}{lines}\n  {:18}{} {:+.12}i{}",
            "Polyakov loop",
            columns(&[polyakov.re]),
            polyakov.im,
            self.slice_table()
        )
    }

    /// Starts on a new line, and is empty unless slices were asked for.
    pub fn slice_table(&self) -> String {
        let Measurement { plaquette, clover, .. } = &self.usual;
        let names = ["plaquette, sp.", "plaquette, t.", "energy, sp.", "energy, t.", "charge"]
            .map(|name| format!("{name:>17}"))
            .concat();
        let of_slice = |t: usize| {
            let values = [
                &plaquette.slices_spatial,
                &plaquette.slices_temporal,
                &clover.slices_spatial,
                &clover.slices_temporal,
                &clover.slices_charge,
            ];
            format!("\n  {t:5}{}", columns(&values.map(|slices| slices[t])))
        };
        let lines = (0..clover.slices_charge.len()).map(of_slice);
        if self.slices { format!("\n  slice{names}{}", lines.collect::<String>()) } else { String::new() }
    }
}

fn combined(spatial: &[f64], temporal: &[f64], factor: f64) -> Vec<f64> {
    spatial.iter().zip(temporal).map(|(spatial, temporal)| (spatial + temporal) * factor).collect()
}

pub fn columns(values: &[f64]) -> String {
    values.iter().map(|value| format!(" {value:16.12}")).collect()
}

pub fn run<T: Float>(context: &Context, options: &Options) -> Result<()> {
    let (files, (max_r, max_t)) = (options.inputs.files(), options.wilson_loops.unwrap_or_default());
    let densities = options.density.as_ref().map(|path| Destination::new(path, &files, ".npy")).transpose()?;
    let paths = options.path.iter().map(|path| path.parse()).collect::<Result<Vec<quatrefoil::Path>, _>>()?;
    let weights = options.weights.as_deref().map(weights).transpose()?;
    let operation = if densities.is_some() { Operation::FieldStrength } else { Operation::Measure };
    let cost =
        COST * (1.0 + 4.0 * f64::from(options.detail.improved)) + 50.0 * (max_r * max_t * (max_r + max_t)) as f64;

    let work = |file: &Path, field: GaugeField<T>| {
        let mut row = Row::new(&field, field.measure()?, options.detail)?;
        if let Some(weights) = &weights {
            row.usual.plaquette = field.weighted_plaquette(weights)?;
        }
        let (mut json, mut table) = (row.json(file, None), row.table(file));
        for (text, path) in options.path.iter().zip(&paths) {
            let trace = field.path_trace(path)?;
            json["paths"][text] = json!([trace.re, trace.im]);
            write!(table, "\n  path {text:13}{} {:+.12}i", columns(&[trace.re]), trace.im)?;
        }
        if max_r > 0 {
            let of_width = |r| (1..=max_t).map(|t| field.wilson_loop(r, t)).collect();
            let loops: Vec<Vec<f64>> = (1..=max_r).map(of_width).collect::<Result<_, _>>()?;
            table += "\n  Wilson loops, with a row for each R and a column for each T";
            table.extend((1..).zip(&loops).map(|(r, row)| format!("\n  {r:5}{}", columns(row))));
            json["wilson_loops"] = json!(loops);
        }
        if let Some(output) = densities.as_ref().map(|densities| densities.of(file)) {
            require_apart(&output, &[file])?;
            context.prepare_output(&output, context.options.force)?;
            let strength =
                if options.detail.improved { field.improved_field_strength() } else { field.field_strength() };
            strength?.charge_density()?.write_npy(&output, context.options.force)?;
        }
        context.report(json, || table)
    };
    options.inputs.for_each_field(context, &files, Job { operation, cost }, work, |_| Ok(()))
}
