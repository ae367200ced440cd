//! The gradient flow dU/dt = Z(U) U. Lüscher (2010).

mod scheme;
mod stepper;

use crate::analysis::{SCALE_LEVEL, Scales};
use crate::error::require;
use crate::field::Layout;
use crate::force::Definition;
use crate::memory::{ALGEBRA, LINKS};
use crate::{Float, GaugeField, Measurement, Result};
use scheme::{RK3, RK4, Scheme};
use stepper::Stepper;

/// A flow without an end goes this many times as far as its own scales, since those of its ensemble may lie later.
const SCALE_MARGIN: f64 = 1.5;
const DEFAULT_INTERVAL: f64 = 0.1;

/// The action whose gradient drives the flow: Z = TA(Ω U†), with Ω = (1 - 8 c1) Σ staples + c1 Σ rectangles.
///
/// With an open boundary only `Wilson` is defined. There the one temporal staple of a spatial link on the first or last
/// slice counts twice, as in openQCD.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum FlowAction {
    /// c1 = 0.
    #[default]
    Wilson,
    /// c1 = -1/12.
    Symanzik,
    /// Symanzik's Z_μ, improved by 1 + ∇*_μ ∇_μ/12. Ramos and Sint (2016).
    Zeuthen,
    /// Any c1.
    Rectangles(f64),
}

/// How the flow is integrated.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Integrator {
    /// Carpenter and Kennedy's fourth-order scheme, with steps that keep the root mean square over the links of an
    /// error estimate below this tolerance.
    Adaptive(f64),
    /// Lüscher's third-order scheme with this step, as in most other codes.
    Rk3(f64),
    /// Carpenter and Kennedy's scheme with this step.
    Rk4(f64),
}

/// Adaptive, with t²E right to 1e-6.
impl Default for Integrator {
    fn default() -> Self {
        Self::Adaptive(2e-5)
    }
}

/// The parameters of a gradient flow. Times are in units of a².
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Flow {
    /// What drives the flow.
    pub action: FlowAction,
    /// ξ. A spatial link's loops that reach into time are weighted by ξ², as in MILC. The default is 1.
    pub anisotropy: f64,
    /// The last time. Without it the flow runs to 1.5 times the later of the field's own t0 and w0², but at most to
    /// where √(8t) is the shortest spatial extent.
    pub until: Option<f64>,
    /// The time between measurements: 0.1 by default, or with a fixed step the multiple of it that is nearest to 0.1.
    /// A step is shortened where it would pass a measurement.
    pub every: Option<f64>,
    /// How it is integrated.
    pub integrator: Integrator,
}

impl Default for Flow {
    fn default() -> Self {
        Self {
            action: FlowAction::Wilson,
            anisotropy: 1.0,
            until: None,
            every: None,
            integrator: Integrator::default(),
        }
    }
}

/// The state of a flow at one of the requested times.
#[non_exhaustive]
pub struct FlowSample<'a, T: Float> {
    /// The flow time.
    pub t: f64,
    /// The usual observables.
    pub measurement: Measurement,
    /// For any others.
    pub field: &'a GaugeField<T>,
}

/// What a flow did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FlowReport {
    /// The time reached.
    pub t: f64,
    /// The steps taken.
    pub steps: usize,
    /// The further steps that were too long, and were taken back.
    pub rejected_steps: usize,
    /// Those of this one field, as far as the measurements passed them.
    pub scales: Scales,
}

impl Flow {
    /// The Wilson flow up to a time.
    pub fn until(t: f64) -> Self {
        Self { until: Some(t), ..Self::default() }
    }

    fn definition(&self) -> Definition {
        let c1 = match self.action {
            FlowAction::Wilson => 0.0,
            FlowAction::Symanzik | FlowAction::Zeuthen => -1.0 / 12.0,
            FlowAction::Rectangles(c1) => c1,
        };
        let (zeuthen, temporal_weight) = (self.action == FlowAction::Zeuthen, self.anisotropy.powi(2));
        Definition { zeuthen, temporal_weight, open_weights: [1.0, 2.0], ..Definition::new(c1) }
    }

    fn interval(&self) -> f64 {
        self.every.unwrap_or(match self.integrator {
            Integrator::Adaptive(_) => DEFAULT_INTERVAL,
            Integrator::Rk3(step) | Integrator::Rk4(step) => step * (DEFAULT_INTERVAL / step).round().max(1.0),
        })
    }

    /// Fails if a parameter is out of range.
    pub fn check(&self) -> Result<()> {
        require!((1e-3..=1e3).contains(&self.anisotropy), "the anisotropy must be from 0.001 to 1000");
        require!(
            self.until.is_none_or(|t| t >= 0.0 && t.is_finite()),
            "the flow's end must be finite and not negative"
        );
        require!(
            self.every.is_none_or(|t| t >= 1e-9 && t.is_finite()),
            "the time between measurements must be at least 1e-9"
        );
        require!(
            self.definition().c1 < 0.125,
            "the rectangle coefficient must be below 1/8, or the flow would roughen the field"
        );
        match self.integrator {
            Integrator::Adaptive(tolerance) => {
                require!(tolerance > 0.0 && tolerance < 1.0, "the flow's tolerance must be between 0 and 1");
            }
            Integrator::Rk3(step) | Integrator::Rk4(step) => {
                let limit = self.longest_stable_step();
                require!(
                    step >= 1e-9 && step <= limit,
                    "the step must be from 1e-9 to {limit:.4}, beyond which this flow is unstable"
                );
            }
        }
        Ok(())
    }

    fn scheme(&self) -> &'static Scheme {
        if matches!(self.integrator, Integrator::Rk3(_)) { &RK3 } else { &RK4 }
    }

    /// From the largest eigenvalue of the force around the unit field.
    fn longest_stable_step(&self) -> f64 {
        let Definition { c1, temporal_weight, .. } = self.definition();
        self.scheme().stability / ((12.0 + 4.0 * temporal_weight) * (1.0 - 8.0 * c1.min(0.0)))
    }

    pub(crate) fn workspace_bytes(&self, layout: &Layout, real: usize) -> usize {
        let adaptive = if matches!(self.integrator, Integrator::Adaptive(_)) { LINKS * real + ALGEBRA * 4 } else { 0 };
        (LINKS + ALGEBRA + self.definition().workspace_reals(layout)) * real + adaptive
    }
}

impl<T: Float> GaugeField<T> {
    /// Flows the field, and hands `observe` a measurement at t = 0, at each multiple of the interval and at the end.
    /// If `observe` fails, the flow stops with that error.
    ///
    /// ```
    /// # use quatrefoil::*;
    /// let mut field = GaugeField::<f64>::random(&Device::cpu(), "4x4x4x4".parse()?, 1)?;
    /// let mut t2e = Vec::new();
    /// field.flow(&Flow::until(0.5), |sample| {
    ///     t2e.push(sample.t.powi(2) * sample.measurement.clover.energy);
    ///     Ok(())
    /// })?;
    /// assert_eq!(t2e.len(), 6);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn flow(&mut self, flow: &Flow, mut observe: impl FnMut(FlowSample<T>) -> Result<()>) -> Result<FlowReport> {
        flow.check()?;
        let mut stepper = Stepper::new(self, flow)?;
        let [x, y, z, _] = self.lattice().extents();
        let end = flow.until.unwrap_or(x.min(y).min(z).pow(2) as f64 / 8.0);
        let (mut times, mut energies) = (Vec::new(), Vec::new());
        loop {
            // Rounded, so that three tenths is 0.3.
            let next = (times.len() as f64 * flow.interval() * 1e12).round() / 1e12;
            let t = if next > end * (1.0 - 1e-12) { end } else { next };
            stepper.advance(self, t)?;
            let measurement = self.measure()?;
            times.push(t);
            energies.push(self.bulk_energy(&measurement));
            observe(FlowSample { t, measurement, field: self })?;

            let passed = |scales: Scales| Some(SCALE_MARGIN * scales.t0?.max(scales.w0?.powi(2)) <= t);
            let enough = flow.until.is_none() && t * t * energies[energies.len() - 1] > SCALE_LEVEL;
            if t == end || (enough && passed(Scales::of(&times, &energies)) == Some(true)) {
                return Ok(FlowReport { scales: Scales::of(&times, &energies), ..stepper.report });
            }
        }
    }

    /// Flows the field to `flow.until`, which must be set, and measures nothing.
    pub fn flow_unobserved(&mut self, flow: &Flow) -> Result<FlowReport> {
        flow.check()?;
        require!(flow.until.is_some(), "a flow without measurements needs an end");
        let mut stepper = Stepper::new(self, flow)?;
        stepper.advance(self, flow.until.unwrap_or_default())?;
        Ok(stepper.report)
    }

    /// The clover energy, which with an open boundary is taken from the middle half of the slices.
    fn bulk_energy(&self, measurement: &Measurement) -> f64 {
        let (clover, extent) = (&measurement.clover, self.lattice().time_extent());
        let middle = extent / 4..extent - extent / 4;
        let sum: f64 = middle.clone().map(|t| clover.slices_spatial[t] + clover.slices_temporal[t]).sum();
        if self.is_open() { sum / middle.len() as f64 } else { clover.energy }
    }
}
