//! Smearing links that a simulation keeps on the GPU, within its own CUDA context and stream.
//!
//! `cargo run --release --features cuda --example device_buffer`

use quatrefoil::cust::prelude::{DeviceBuffer, Stream, StreamFlags};
use quatrefoil::{Device, GaugeField, Operation, Stout, cust};
use std::sync::Arc;

fn main() -> anyhow::Result<()> {
    // What the simulation has: a context, a stream, and links with the shape `[t][z][y][x][μ][row][column]`.
    let _context = cust::quick_init()?;
    let stream = Arc::new(Stream::new(StreamFlags::DEFAULT, None)?);
    let lattice = "16x16x16x16".parse()?;
    let mut links = DeviceBuffer::from_slice(&GaugeField::<f64>::random(&Device::cpu(), lattice, 1)?.to_links()?)?;

    let (device, stout) = (Device::from_stream(stream)?, Stout::new(0.1));
    let needed = device.memory_needed::<f64>(lattice, Operation::Smear((&stout).into()))?;
    println!("smearing needs at most {needed} of {} free bytes", device.free_memory()?);

    let mut field = GaugeField::<f64>::from_links(&device, lattice, &links)?;
    println!("plaquette before: {:.12}", field.plaquette()?.total);
    field.smear(&stout, 10)?;
    field.copy_links_to(&mut links)?;
    println!("plaquette after:  {:.12}", GaugeField::<f64>::from_links(&device, lattice, &links)?.plaquette()?.total);
    Ok(())
}
