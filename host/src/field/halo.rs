//! The copies of the neighbouring ranks' slices that a field keeps before and after its own.

use super::Layout;
use crate::Result;
use crate::backend::{Buffer, Message, Staging};
use std::sync::atomic::{AtomicU32, Ordering};

/// Rectangles reach two slices away.
pub const HALO_DEPTH: u32 = 2;

/// The need of a kernel for some slices of a field's halo.
pub struct Halo<'a> {
    pub(super) buffer: &'a Buffer<u8>,
    pub(super) depth: u32,
    /// How many slices are up to date.
    pub(super) fresh: &'a AtomicU32,
    /// Whether the kernel also writes the field, so that the halo is out of date after it.
    pub(super) written: bool,
}

impl Halo<'_> {
    pub fn depth(&self) -> u32 {
        self.depth
    }

    pub fn is_stale(&self) -> bool {
        self.depth > 0 && (self.written || self.fresh.load(Ordering::Relaxed) < self.depth)
    }

    /// Work that is still queued must not write the slices that are sent, nor use the halo.
    pub fn exchange(&self, layout: &Layout) -> Result<()> {
        let (device, own, depth) = (&layout.device, layout.own_slices(), self.depth);
        let slice_bytes = self.buffer.len() / layout.geometry.extents[3] as usize;
        let from = |first: u32| first as usize * slice_bytes..(first + depth) as usize * slice_bytes;
        let (rank, count) = (device.rank(), device.rank_count());
        let (earlier, later) = ((rank + count - 1) % count, (rank + 1) % count);

        let staging = || Staging::new(device, depth as usize * slice_bytes);
        let (mut first, mut last, mut after, mut before) = (staging()?, staging()?, staging()?, staging()?);
        first.fetch(self.buffer, from(own.start))?;
        last.fetch(self.buffer, from(own.end - depth))?;
        device.exchange(
            vec![Message { peer: earlier, bytes: &*first.host()? }, Message { peer: later, bytes: &*last.host()? }],
            vec![Message { peer: later, bytes: after.host()? }, Message { peer: earlier, bytes: before.host()? }],
        );
        after.deliver(self.buffer, from(own.end))?;
        before.deliver(self.buffer, from(own.start - depth))?;
        self.fresh.store(if self.written { 0 } else { depth }, Ordering::Relaxed);
        Ok(())
    }
}
