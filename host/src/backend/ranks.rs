//! The processes that share a lattice. With one process, nothing here does anything.

use super::Device;
use crate::{Error, Lattice, Result};
use bytemuck::Pod;
use std::ops::Range;

/// Bytes for or from another rank. Messages between two ranks are matched in order.
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub struct Message<B> {
    pub peer: usize,
    pub bytes: B,
}

pub(super) trait Ranks: Send + Sync {
    fn rank(&self) -> usize;
    fn count(&self) -> usize;
    /// Returns when all messages have gone and come.
    fn exchange(&self, sends: Vec<Message<&[u8]>>, receives: Vec<Message<&mut [u8]>>);
    /// Each rank's bytes.
    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>>;
}

impl Device {
    /// This process's number among the ranks that share the fields: 0 without MPI.
    pub fn rank(&self) -> usize {
        self.ranks.as_ref().map_or(0, |ranks| ranks.rank())
    }

    /// The number of processes that share the fields: 1 without MPI.
    pub fn rank_count(&self) -> usize {
        self.ranks.as_ref().map_or(1, |ranks| ranks.count())
    }

    /// The time slices that this process holds, which are those of the arrays that it passes: all without MPI.
    pub fn own_slices(&self, lattice: Lattice) -> Range<usize> {
        self.share(lattice.time_extent(), self.rank())
    }

    /// Passes `result` through if it is `Ok` on every rank, and otherwise fails on every rank. All ranks must call it.
    pub fn agree<V, E: From<Error> + std::fmt::Display>(&self, result: Result<V, E>) -> Result<V, E> {
        if self.ranks.is_none() {
            return result;
        }
        let message = result.as_ref().err().map(|error| format!("{error:#}\n")).unwrap_or_default();
        let failure = self.gather(message.as_bytes()).into_iter().enumerate().find(|(_, message)| !message.is_empty());
        match (result, failure) {
            (Ok(_), Some((rank, message))) => {
                Err(Error::OtherRank { rank, message: String::from_utf8_lossy(&message).trim_end().to_owned() }.into())
            }
            (result, _) => result,
        }
    }

    /// A rank's part of `total` things.
    pub(crate) fn share(&self, total: usize, rank: usize) -> Range<usize> {
        total * rank / self.rank_count()..total * (rank + 1) / self.rank_count()
    }

    /// Each rank's values, on every rank. All ranks must call it.
    pub fn gather<E: Pod>(&self, values: &[E]) -> Vec<Vec<E>> {
        match &self.ranks {
            Some(ranks) => ranks
                .gather(bytemuck::cast_slice(values))
                .iter()
                .map(|bytes| bytemuck::pod_collect_to_vec(bytes))
                .collect(),
            None => vec![values.to_vec()],
        }
    }

    pub(crate) fn exchange(&self, sends: Vec<Message<&[u8]>>, receives: Vec<Message<&mut [u8]>>) {
        if let Some(ranks) = &self.ranks {
            ranks.exchange(sends, receives);
        }
    }
}
