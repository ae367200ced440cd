//! How much memory an operation needs, before it is run.

use crate::field::Layout;
use crate::force::Definition;
use crate::{Device, Float, Flow, GaugeFix, Lattice, Result, Smearing};

/// Something that is done with a gauge field.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operation {
    /// Holding it, reading and writing files, measuring, the heatbath and link updates.
    Measure,
    /// Copying it from or to an array.
    Exchange,
    /// [`GaugeField::field_strength`](crate::GaugeField::field_strength) and the charge density.
    FieldStrength,
    /// [`GaugeField::smear`](crate::GaugeField::smear).
    Smear(Smearing),
    /// [`GaugeField::flow`](crate::GaugeField::flow).
    Flow(Flow),
    /// [`GaugeField::fix`](crate::GaugeField::fix).
    Fix(GaugeFix),
    /// [`GaugeField::gluon_propagator`](crate::GaugeField::gluon_propagator).
    Propagator,
    /// The gauge and clover forces, with one [`AlgebraField`](crate::AlgebraField), one
    /// [`SigmaField`](crate::SigmaField) and this many spinor fields.
    Forces(usize),
}

/// The size of one site's links, in reals.
pub(crate) const LINKS: usize = 48;
/// The same for an element of su(3) on each link.
pub(crate) const ALGEBRA: usize = 32;
/// Partial sums, in bytes a site.
const SUMS: usize = 24;
/// The batches of a file and small tables.
const FIXED_BYTES: u64 = 64 << 20;

impl Device {
    /// An upper bound on the bytes that an operation takes on this device, the gauge field included. With MPI it is this
    /// rank's share. The CUDA context itself takes another 0.5 GB or so.
    pub fn memory_needed<T: Float>(&self, lattice: Lattice, operation: Operation) -> Result<u64> {
        let (real, layout) = (size_of::<T>(), Layout::new(self, lattice)?);
        let workspace = match operation {
            Operation::Measure => 0,
            Operation::Exchange => 72 * real,
            Operation::FieldStrength => 2 * 48 * real,
            Operation::Smear(smearing) => smearing.workspace_reals(&layout) * real,
            Operation::Flow(flow) => flow.workspace_bytes(&layout, real),
            Operation::Fix(fix) => fix.workspace_bytes(real),
            Operation::Propagator => 64 * 5 + 2 * 16,
            Operation::Forces(spinors) => {
                (ALGEBRA + Definition::new(1.0).workspace_reals(&layout) + 60 + 24 * (spinors + 1)) * real
            }
        };
        let geometry = layout.geometry;
        let sites = u64::from(geometry.strides[3]) * u64::from(geometry.extents[3]);
        Ok(sites * (LINKS * real + workspace + SUMS) as u64 + FIXED_BYTES.min((1 << 20) + 1000 * sites))
    }
}
