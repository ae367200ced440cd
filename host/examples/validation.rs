//! The table of `docs/validation.md`: quenched ensembles against published values. It is meant for a GPU.
//!
//! `cargo run --release --features cuda --example validation`

use quatrefoil::analysis::{Analysis, Estimate, FlowHistory, analyze};
use quatrefoil::{Device, Float, Flow, GaugeField, Heatbath, Result};

/// A Markov chain of the Wilson action, from a cold start.
struct Ensemble {
    beta: f64,
    lattice: &'static str,
    thermalisation: u32,
    separation: u32,
    count: u32,
}

impl Ensemble {
    fn measure<T: Float, V>(&self, device: &Device, mut of: impl FnMut(&GaugeField<T>) -> Result<V>) -> Result<Vec<V>> {
        let (mut field, heatbath) = (GaugeField::unit(device, self.lattice.parse()?)?, Heatbath::new(self.beta, 1));
        field.update(&heatbath, 0..self.thermalisation)?;
        let starts = (0..self.count).map(|n| self.thermalisation + n * self.separation);
        starts.map(|start| field.update(&heatbath, start..start + self.separation).and_then(|()| of(&field))).collect()
    }

    /// In f32, whose rounding is far below the statistical errors.
    fn flow(&self, device: &Device, until: f64) -> Result<Analysis> {
        let (mut flow, mut times) = (Flow::until(until), Vec::new());
        flow.every = Some(0.2);
        let mut flowed = GaugeField::<f32>::unit(device, self.lattice.parse()?)?;
        let chain = self.measure(device, |field| {
            let mut history = FlowHistory::default();
            times.clear();
            flowed.copy_from(field)?;
            flowed.flow(&flow, |sample| {
                times.push(sample.t);
                history.energies.push(sample.measurement.clover.energy);
                history.charges.push(sample.measurement.clover.charge);
                Ok(())
            })?;
            Ok(history)
        })?;
        analyze(&times, &[chain], flowed.lattice().volume() as f64)
    }

    /// Prints a row, and returns the distance from the published value in combined standard deviations.
    fn compare(&self, name: &str, ours: Option<Estimate>, (value, error): (f64, f64)) -> anyhow::Result<f64> {
        let ours = ours.ok_or_else(|| anyhow::anyhow!("the flow stopped short of {name}"))?;
        let distance = (ours.value - value) / ours.error.hypot(error);
        println!(
            "| {name} | {} | {} | {} x {} | {} | {} | {distance:+.1} | {:.1} |",
            self.beta,
            self.lattice,
            self.count,
            self.separation,
            with_error(ours.value, ours.error),
            with_error(value, error),
            ours.tau
        );
        Ok(distance)
    }
}

/// As 2.7854(62).
fn with_error(value: f64, error: f64) -> String {
    let decimals = 1 - error.log10().floor() as i32;
    format!("{value:.*}({:.0})", decimals.max(0) as usize, error * 10f64.powi(decimals))
}

fn main() -> anyhow::Result<()> {
    let device = Device::best()?;
    eprintln!("back end: {}", device.name());
    println!("| Quantity | β | Lattice | Fields x updates | Ours | Published | Distance in σ | τ in fields |");
    println!("|---|---|---|---|---|---|---|---|");

    let ensemble = Ensemble { beta: 6.0, lattice: "32x32x32x32", thermalisation: 200, separation: 1, count: 800 };
    let plaquettes = ensemble.measure::<f64, _>(&device, |field| Ok(field.plaquette()?.total))?;
    let plaquette = ensemble.compare("plaquette", Some(Estimate::of_mean(&[plaquettes])), (0.593_684_6, 3.9e-6))?;

    let ensemble = Ensemble { beta: 5.96, lattice: "24x24x24x48", thermalisation: 400, separation: 20, count: 120 };
    let coarse = ensemble.compare("t0/a²", ensemble.flow(&device, 3.4)?.t0, (2.7854, 0.0062))?;

    let ensemble = Ensemble { beta: 6.17, lattice: "32x32x32x64", thermalisation: 800, separation: 40, count: 80 };
    let fine = ensemble.compare("t0/a²", ensemble.flow(&device, 6.2)?.t0, (5.489, 0.014))?;

    // The published value is that of the continuum, so this row is not judged.
    let ensemble = Ensemble { beta: 5.96, lattice: "16x16x16x16", thermalisation: 400, separation: 30, count: 1000 };
    ensemble.compare("t0² χ", ensemble.flow(&device, 3.4)?.t0_sqr_susceptibility, (6.67e-4, 7e-6))?;

    let agree = [plaquette, coarse, fine].iter().all(|distance| distance.abs() < 3.0);
    anyhow::ensure!(agree, "a value is more than three standard deviations from the published one");
    Ok(())
}
