//! NumPy arrays. Links have the shape `[t, z, y, x, mu, 3, 3]`.

use super::header::{Header, Source, malformed, stated_lattice};
use super::{ByteOrder, Encoding, Format};
use crate::{FileFault, Lattice, Precision};
use npyz::{DType, NpyHeader, Order, WriterBuilder};

const MAGIC: &[u8] = b"\x93NUMPY";
/// That of links is some 80 bytes long. A bound keeps a damaged one from costing time or memory.
const MAX_DESCRIPTION_BYTES: u32 = 4096;

pub fn read(source: &Source) -> Result<Option<Header>, FileFault> {
    if !source.start.starts_with(MAGIC) {
        return Ok(None);
    }
    let start = source.fixed_header(12)?;
    let length = u32::from_le_bytes([start[8], start[9], start[10], start[11]]);
    if (if start[6] == 1 { length & 0xffff } else { length }) > MAX_DESCRIPTION_BYTES {
        return Err(malformed(format!("the npy header is longer than {MAX_DESCRIPTION_BYTES} bytes")));
    }
    let mut rest = &source.start[..];
    let array = NpyHeader::from_reader(&mut rest).map_err(|error| malformed(format!("bad npy header: {error}")))?;
    let unsupported = |what: String| Err(FileFault::Unsupported(what));
    let (byte_order, precision) = match array.dtype().descr().trim_matches('\'') {
        "<c8" => (ByteOrder::Little, Precision::F32),
        ">c8" => (ByteOrder::Big, Precision::F32),
        "<c16" => (ByteOrder::Little, Precision::F64),
        ">c16" => (ByteOrder::Big, Precision::F64),
        other => return unsupported(format!("the array's type is {other}, and links are complex64 or complex128")),
    };
    let &[t, z, y, x, 4, 3, 3] = array.shape() else {
        return unsupported(format!("the array's shape is {:?}, and links are [t, z, y, x, 4, 3, 3]", array.shape()));
    };
    if array.order() != Order::C {
        return unsupported("the array is in Fortran order: save `numpy.ascontiguousarray` of it".into());
    }
    let encoding = Encoding { byte_order, ..Encoding::usual(Format::Npy, precision) };
    Ok(Some(Header::new(encoding, stated_lattice([x, y, z, t])?, (source.start.len() - rest.len()) as u64)))
}

pub fn header(header: &Header) -> Result<Vec<u8>, FileFault> {
    let order = if header.encoding.byte_order == ByteOrder::Big { '>' } else { '<' };
    array_header(&format!("{order}c{}", 2 * header.encoding.precision.bytes()), header.lattice, &[4, 3, 3])
}

/// The header of an array with the shape `[t, z, y, x]` and then `per_site`.
pub fn array_header(element: &str, lattice: Lattice, per_site: &[u64]) -> Result<Vec<u8>, FileFault> {
    let shape: Vec<u64> =
        lattice.extents().iter().rev().map(|&extent| extent as u64).chain(per_site.iter().copied()).collect();
    let element = DType::Plain(element.parse().map_err(std::io::Error::other)?);
    Ok(npyz::WriteOptions::new_header_only().dtype(element).shape(&shape).writer(Vec::new()).write_header_only()?)
}
