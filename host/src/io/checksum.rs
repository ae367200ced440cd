//! The checksums of NERSC, MILC and SciDAC. Each can be taken piece by piece, in any order.

use super::{Encoding, Format};
use bytemuck::{Pod, Zeroable};

/// Formats that have no checksum get SciDAC's, which then serves to tell files apart.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Checksum(pub [u32; 2]);

/// Both rotations repeat after this many words.
const PERIOD: usize = 29 * 31;

impl Checksum {
    /// Of the records in `bytes`, the first of which has the number `first_record`.
    pub fn of(encoding: &Encoding, first_record: usize, bytes: &[u8]) -> Self {
        let (order, record_bytes) = (encoding.byte_order, 4 * encoding.link_bytes());
        match encoding.format {
            // A double adds both of its halves, so its words may be taken one by one.
            Format::Nersc => Self([order.words(bytes).fold(0, u32::wrapping_add), 0]),
            Format::Milc => {
                let mut folded = [0; 4 * PERIOD];
                for period in bytes.chunks(folded.len()) {
                    folded.iter_mut().zip(period).for_each(|(sum, byte)| *sum ^= byte);
                }
                Self::rotated(first_record * record_bytes / 4, order.words(&folded))
            }
            _ => {
                let hasher = crc32fast::Hasher::new();
                let crc = |record| {
                    let mut hasher = hasher.clone();
                    hasher.update(record);
                    hasher.finalize()
                };
                Self::rotated(first_record, bytes.chunks(record_bytes).map(crc))
            }
        }
    }

    fn rotated(first: usize, words: impl Iterator<Item = u32>) -> Self {
        let rotate = |word: u32, number: usize, period: usize| word.rotate_left((number % period) as u32);
        Self((first..).zip(words).fold([0; 2], |[a, b], (n, word)| [a ^ rotate(word, n, 29), b ^ rotate(word, n, 31)]))
    }

    pub fn merge(self, other: Self, format: Format) -> Self {
        Self(
            [0, 1].map(|n| {
                if format == Format::Nersc { self.0[n].wrapping_add(other.0[n]) } else { self.0[n] ^ other.0[n] }
            }),
        )
    }

    pub fn text(self, format: Format) -> String {
        let [a, b] = self.0;
        if format == Format::Nersc { format!("{a:08x}") } else { format!("{a:08x} {b:08x}") }
    }
}
