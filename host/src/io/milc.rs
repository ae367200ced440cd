//! MILC: a binary header in either byte order, then 32-bit links.

use super::header::{Header, Source, stated_lattice};
use super::{ByteOrder, Checksum, Encoding, Format};
use crate::{FileFault, Precision};

const MAGIC: u32 = 20103;
const MAGIC_V1: u32 = 59354;
const MAGIC_GLU_DOUBLES: u32 = 20104;
const DATE_BYTES: usize = 64;

pub fn read(source: &Source) -> Result<Option<Header>, FileFault> {
    let known = |order: ByteOrder| {
        let magic = order.words(&source.start).next()?;
        [MAGIC, MAGIC_V1, MAGIC_GLU_DOUBLES].contains(&magic).then_some((order, magic))
    };
    let Some((byte_order, magic)) = [ByteOrder::Big, ByteOrder::Little].into_iter().find_map(known) else {
        return Ok(None);
    };
    if magic == MAGIC_GLU_DOUBLES {
        return Err(FileFault::Unsupported(
            "GLU's 64-bit variant of the MILC format (magic 20104) is not supported".into(),
        ));
    }
    let (format, bytes) = if magic == MAGIC { (Format::Milc, 96) } else { (Format::MilcV1, 28) };
    let words: Vec<u32> = byte_order.words(source.fixed_header(bytes)?).collect();
    let encoding = Encoding { byte_order, ..Encoding::usual(format, Precision::F32) };
    let mut header = Header::new(encoding, stated_lattice([1, 2, 3, 4].map(|n| words[n].into()))?, bytes as u64);
    match words[5..] {
        [first, second] => header.metadata.couplings = Some([first, second].map(f32::from_bits)),
        [.., 0, sum29, sum31] => header.checksum = Some(Checksum([sum29, sum31])),
        _ => {
            let advice = "MILC files with a list of sites (checkpoints) are not supported: save it with `save_serial`";
            return Err(FileFault::Unsupported(advice.into()));
        }
    }
    Ok(Some(header))
}

pub fn header(header: &Header, checksum: Checksum) -> Vec<u8> {
    let (order, extents) = (header.encoding.byte_order, header.lattice.extents().map(|extent| extent as u32));
    if header.encoding.format == Format::MilcV1 {
        let couplings = header.metadata.couplings.unwrap_or_default().map(f32::to_bits);
        return order.bytes([MAGIC_V1].into_iter().chain(extents).chain(couplings));
    }
    // No date, so that equal fields give equal files.
    let mut date = b"written by quatrefoil".to_vec();
    date.resize(DATE_BYTES, 0);
    [order.bytes([MAGIC].into_iter().chain(extents)), date, order.bytes([0].into_iter().chain(checksum.0))].concat()
}
