//! openQCD's export format: little-endian nt, nx, ny, nz and three times the plaquette, then 64-bit links.

use super::header::{Header, Source, StatedPlaquette, stated_lattice};
use super::{ByteOrder, Encoding, Format, Summary};
use crate::{FileFault, Precision};

const HEADER_BYTES: u64 = 24;

pub fn read(source: &Source) -> Result<Option<Header>, FileFault> {
    let words: Vec<u64> = ByteOrder::Little.words(&source.start).take(6).map(u64::from).collect();
    let [t, x, y, z, low, high] = words[..] else { return Ok(None) };
    let lattice = stated_lattice([x, y, z, t]).ok().filter(|lattice| lattice.require_even("").is_ok());
    Ok(lattice.map(|lattice| Header {
        plaquette: StatedPlaquette::exact(f64::from_bits(high << 32 | low) / 3.0),
        ..Header::new(Encoding::usual(Format::OpenQcd, Precision::F64), lattice, HEADER_BYTES)
    }))
}

pub fn header(header: &Header, summary: &Summary) -> Result<Vec<u8>, FileFault> {
    header.lattice.require_even("the openQCD format").map_err(|error| FileFault::Unsupported(error.to_string()))?;
    let [x, y, z, t] = header.lattice.extents().map(|extent| extent as u32);
    Ok([ByteOrder::Little.bytes([t, x, y, z]), (3.0 * summary.plaquette).to_le_bytes().to_vec()].concat())
}
