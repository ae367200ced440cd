//! Reading and checking the links of a file, in pieces that any number of threads may take.

use super::header::Header;
use super::order::Order;
use super::{Boundary, Census, Checksum, Link, Summary};
use crate::error::InFile;
use crate::{FileFault, Lattice, Precision, Result};
use bytemuck::{Pod, Zeroable};
use quatrefoil_kernels::math::Matrix;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// How to read a file.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The extents of a file that does not state them. One that does must agree.
    pub lattice: Option<Lattice>,
    /// Go on although a checksum or the header's plaquette is wrong. Links outside SU(3) are still refused.
    pub ignore_checksum: bool,
}

/// What has been learnt from some of a file's records.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Tally {
    pub checksum: Checksum,
    pub census: Census,
}

pub struct Reader {
    file: File,
    path: PathBuf,
    ignore_checksum: bool,
    pub header: Header,
}

impl Reader {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let file = File::open(path).in_file(path)?;
        let header = Header::read(&file, options.lattice).in_file(path)?;
        if let Some(given) = options.lattice.filter(|given| *given != header.lattice) {
            return Err(FileFault::Malformed(format!("its lattice is {}, and {given} was given", header.lattice)))
                .in_file(path);
        }
        Ok(Self { file, path: path.to_owned(), ignore_checksum: options.ignore_checksum, header })
    }

    pub fn order(&self) -> Order {
        Order { format: self.header.encoding.format, lattice: self.header.lattice }
    }

    /// Hands `visit` each link of some records in turn: its number among them, its place, its matrix as stored, and the
    /// factor that takes this into SU(3).
    pub fn read(
        &self,
        records: Range<usize>,
        bytes: &mut Vec<u8>,
        mut visit: impl FnMut(usize, Link, &Matrix<f64>, f64),
    ) -> Result<Tally> {
        let (Header { encoding, lattice, offset, .. }, order) = (&self.header, self.order());
        let link_bytes = encoding.link_bytes();
        bytes.resize(records.len() * 4 * link_bytes, 0);
        self.file.read_exact_at(bytes, offset + (records.start * 4 * link_bytes) as u64).in_file(&self.path)?;

        let mut tally = Tally { checksum: Checksum::of(encoding, records.start, bytes), census: Census::default() };
        for (n, record) in bytes.chunks_exact(4 * link_bytes).enumerate() {
            for (k, link) in order.links(records.start + n).into_iter().enumerate() {
                let matrix = encoding.decode(&record[k * link_bytes..][..link_bytes]);
                visit(4 * n + k, link, &matrix, tally.census.see(*lattice, link, &matrix));
            }
        }
        Ok(tally)
    }

    pub fn merge(&self, one: Tally, other: Tally) -> Tally {
        Tally {
            checksum: one.checksum.merge(other.checksum, self.header.encoding.format),
            census: one.census.merge(other.census),
        }
    }

    /// Judges the tally of the whole file.
    pub fn verify_links(&self, tally: &Tally) -> Result<Boundary> {
        let format = self.header.encoding.format;
        if let Some(stated) = self.header.checksum.filter(|stated| *stated != tally.checksum && !self.ignore_checksum) {
            return Err(FileFault::Checksum { stated: stated.text(format), computed: tally.checksum.text(format) })
                .in_file(&self.path);
        }
        tally.census.verdict(self.header.lattice).map_err(FileFault::Links).in_file(&self.path)
    }

    /// Compares the header's plaquette, if it has one, with that of the links rounded to `precision`.
    pub fn verify_plaquette(
        &self,
        tally: &Tally,
        precision: Precision,
        summary: impl FnOnce() -> Result<Summary>,
    ) -> Result<()> {
        let Some(stated) = self.header.plaquette.filter(|_| !self.ignore_checksum) else { return Ok(()) };
        let (summary, defect) = (summary()?, tally.census.largest_defect());
        let single = precision.min(self.header.encoding.precision) == Precision::F32 || defect > 1e-9;
        // The writer may have rebuilt the third row, or not, which matters as much as the links are off.
        let tolerance = stated.resolution.max(if single { 1e-6 } else { defect.max(1e-12) });
        let mut readings = summary.open_plaquette.into_iter().chain([summary.plaquette]);
        if readings.any(|computed| (computed - stated.value).abs() <= tolerance) {
            return Ok(());
        }
        Err(FileFault::Plaquette { stated: stated.value, computed: summary.plaquette }).in_file(&self.path)
    }
}
