//! The clover term's part of the force of two flavours of Wilson-clover fermions, from a solver's output.
//!
//! `cargo run --release --example clover_force`

use quatrefoil::{
    AlgebraField, Complex64, Device, GammaBasis, GaugeField, Heatbath, Lattice, Result, SigmaField, SpinorField,
    SpinorPair,
};

const KAPPA: f64 = 0.135;
const C_SW: f64 = 1.769;

/// In a simulation this comes from the solver, with the shape `[t][z][y][x][spin][colour]`.
fn spinors(lattice: Lattice, frequency: f64) -> Vec<Complex64> {
    (0..12 * lattice.volume()).map(|n| Complex64::cis(frequency * (n * n % 1009) as f64)).collect()
}

fn main() -> Result<()> {
    let (device, lattice) = (Device::best()?, "4x4x4x8".parse()?);
    let mut field = GaugeField::unit(&device, lattice)?;
    field.update(&Heatbath::new(6.0, 1), 0..20)?;

    // X = (D†D)⁻¹φ and P = D X.
    let x = SpinorField::from_array(&device, lattice, GammaBasis::DeGrandRossi, &spinors(lattice, 0.7))?;
    let p = SpinorField::from_array(&device, lattice, GammaBasis::DeGrandRossi, &spinors(lattice, 1.3))?;

    // A rational approximation has a pair for each pole, and they all go into one call.
    let mut sigma = SigmaField::zeros(&device, lattice)?;
    sigma.accumulate(&[SpinorPair { x: &x, p: &p, coefficients: [-KAPPA * C_SW; 2] }])?;

    // With the momenta in place of zeros, and the step in place of 1, this is their update.
    let mut force = AlgebraField::zeros(&device, lattice)?;
    field.add_clover_force(&sigma, 1.0, &mut force)?;

    println!("-tr F² for each link: {:.12}", force.norm_sqr()? / (4 * lattice.volume()) as f64);
    println!("F on the first link: {:.6?}", &force.to_components()?[..8]);
    Ok(())
}
