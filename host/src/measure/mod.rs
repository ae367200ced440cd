//! Observables.

mod clover;
mod loops;
mod plaquette;
mod propagator;

pub use clover::{ChargeDensity, EnergyCharge, FieldStrength};
pub use loops::Path;
pub use plaquette::{Plaquette, PlaquetteWeights};
pub use propagator::{GluonPropagator, Momentum, Propagator};

use crate::{Float, GaugeField, Result};
use num_complex::Complex64;

/// The usual observables.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// See [`GaugeField::plaquette`].
    pub plaquette: Plaquette,
    /// See [`GaugeField::clover`].
    pub clover: EnergyCharge,
    /// See [`GaugeField::polyakov_loop`].
    pub polyakov: Complex64,
}

impl<T: Float> GaugeField<T> {
    /// The plaquette, the clover energy and charge, and the Polyakov loop.
    pub fn measure(&self) -> Result<Measurement> {
        Ok(Measurement { clover: self.clover()?, plaquette: self.plaquette()?, polyakov: self.polyakov_loop()? })
    }
}
