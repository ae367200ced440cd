//! Which slices of a lattice this process holds, and launches over them.

use super::{HALO_DEPTH, Halo};
use crate::backend::Totals;
use crate::error::require;
use crate::{Device, Lattice, Result};
use quatrefoil_kernels::lattice::{Cells, Geometry};
use quatrefoil_kernels::launch::{Grid, Listed};
use std::ops::Range;

#[derive(Clone, PartialEq)]
pub struct Layout {
    pub device: Device,
    pub lattice: Lattice,
    pub geometry: Geometry,
    /// The slices in memory before the process's own, and after them.
    pub halo: u32,
}

impl Layout {
    pub fn new(device: &Device, lattice: Lattice) -> Result<Self> {
        let (ranks, [x, y, z, t]) = (device.rank_count(), lattice.extents().map(|extent| extent as u32));
        let halo = if ranks > 1 { HALO_DEPTH } else { 0 };
        require!(
            t as usize >= ranks * halo as usize,
            "{ranks} ranks are too many for {t} time slices: each needs {halo}, so at most {} can share this lattice",
            t / HALO_DEPTH
        );
        let own = device.own_slices(lattice);
        let mut geometry = Geometry::new([x, y, z, own.len() as u32 + 2 * halo]);
        (geometry.time_origin, geometry.time_extent) = ((own.start as u32 + t - halo) % t, t);
        Ok(Self { device: device.clone(), lattice, geometry, halo })
    }

    /// The times of the process's own slices.
    pub fn own_times(&self) -> Range<usize> {
        self.device.own_slices(self.lattice)
    }

    /// The same slices, counted in memory.
    pub fn own_slices(&self) -> Range<u32> {
        self.halo..self.geometry.extents[3] - self.halo
    }

    pub fn own_sites(&self) -> usize {
        self.own_times().len() * self.lattice.slice_volume()
    }

    /// With halos, without padding.
    pub fn sites_in_memory(&self) -> usize {
        self.geometry.extents[3] as usize * self.lattice.slice_volume()
    }

    /// The own part of an array with an entry for each site in memory.
    pub fn own_part<'a, E>(&self, values: &'a [E]) -> &'a [E] {
        let per_slice = values.len() / self.geometry.extents[3] as usize;
        &values[self.halo as usize * per_slice..values.len() - self.halo as usize * per_slice]
    }

    pub fn require_same(&self, other: &Self) -> Result<()> {
        require!(self.lattice == other.lattice, "one field is on {}, and the other on {}", self.lattice, other.lattice);
        require!(self.device == other.device, "the fields are on different devices");
        Ok(())
    }

    /// Brings a halo up to date, for launches [`on_slices`](Self::on_slices).
    pub fn refresh(&self, halo: &Halo) -> Result<()> {
        if self.halo > 0 && halo.is_stale() {
            self.device.synchronize()?;
            halo.exchange(self)?;
        }
        Ok(())
    }

    /// A launch over some slices in memory.
    pub fn on_slices(&self, slices: Range<u32>) -> Launch<'_> {
        Launch { layout: self, halos: &[], grid: Grid::new(self.geometry, slices) }
    }

    /// A launch over the own sites, of a kernel that reads these halos.
    pub fn stencil<'a>(&'a self, halos: &'a [Halo<'a>]) -> Launch<'a> {
        Launch { layout: self, halos, grid: Grid::new(self.geometry, self.own_slices()) }
    }

    /// For a kernel that reads no other slice than that of its site.
    pub fn run<K: Listed<0>>(&self, kernel: &K) -> Result<()> {
        self.stencil(&[]).run(kernel)
    }

    /// For a kernel that reads no other slice than that of its site.
    pub fn sum<K: Listed<N>, const N: usize>(&self, kernel: &K) -> Result<SliceSums<N>> {
        self.stencil(&[]).sum(kernel)
    }
}

pub struct Launch<'a> {
    layout: &'a Layout,
    halos: &'a [Halo<'a>],
    grid: Grid,
}

impl Launch<'_> {
    /// One site for each of the [`Cells`].
    pub fn on_cells(mut self) -> Self {
        self.grid.geometry = Cells(self.layout.geometry).coarse();
        self
    }

    /// Only the first own slice.
    pub fn on_first_slice(mut self) -> Self {
        self.grid.slices = 1;
        self
    }

    pub fn run<K: Listed<0>>(&self, kernel: &K) -> Result<()> {
        self.launch(kernel, None)
    }

    /// Queues the kernel, and does not wait for its sums.
    pub fn start_sum<K: Listed<N>, const N: usize>(&self, kernel: &K) -> Result<PendingSums<N>> {
        let mut totals = Totals::new(&self.layout.device, kernel, &self.grid)?;
        self.launch(kernel, Some(&totals))?;
        totals.fold()?;
        Ok(PendingSums { device: self.layout.device.clone(), totals, parts: kernel.parts() as usize })
    }

    pub fn sum<K: Listed<N>, const N: usize>(&self, kernel: &K) -> Result<SliceSums<N>> {
        self.start_sum(kernel)?.of_all_slices()
    }

    /// The slices that need no halo are computed while the halos travel.
    fn launch<K: Listed<N>, const N: usize>(&self, kernel: &K, totals: Option<&Totals>) -> Result<()> {
        let (layout, device) = (self.layout, &self.layout.device);
        let stale = || self.halos.iter().filter(|halo| layout.halo > 0 && halo.is_stale());
        let Some(depth) = stale().map(Halo::depth).max() else { return device.launch(kernel, self.grid, totals) };

        let part = |slices: Range<u32>| Grid { first_slice: slices.start, slices: slices.len() as u32, ..self.grid };
        let own = layout.own_slices();
        let interior = own.start + depth..(own.end - depth).max(own.start + depth);
        device.synchronize()?;
        device.launch(kernel, part(interior.clone()), totals)?;
        stale().try_for_each(|halo| halo.exchange(layout))?;
        device.launch(kernel, part(own.start..interior.start), totals)?;
        device.launch(kernel, part(interior.end..own.end), totals)
    }
}

pub struct PendingSums<const N: usize> {
    device: Device,
    totals: Totals,
    parts: usize,
}

impl<const N: usize> PendingSums<N> {
    pub fn of_own_slices(self) -> Result<SliceSums<N>> {
        Ok(SliceSums { values: self.totals.read()?, parts: self.parts })
    }

    pub fn of_all_slices(self) -> Result<SliceSums<N>> {
        Ok(SliceSums { values: self.device.gather(&self.totals.read()?).concat(), parts: self.parts })
    }
}

/// A kernel's `N` sums for each part on each time slice.
pub struct SliceSums<const N: usize> {
    values: Vec<f64>,
    parts: usize,
}

impl<const N: usize> SliceSums<N> {
    /// For each slice, the sums of each part.
    pub fn by_part(&self) -> impl Iterator<Item = &[[f64; N]]> {
        self.values.as_chunks().0.chunks(self.parts)
    }

    /// For each slice, the sums over all parts.
    pub fn by_slice(&self) -> impl Iterator<Item = [f64; N]> {
        self.by_part().map(|parts| add(parts.iter().copied()))
    }

    pub fn total(&self) -> [f64; N] {
        add(self.by_slice())
    }
}

fn add<const N: usize>(terms: impl Iterator<Item = [f64; N]>) -> [f64; N] {
    terms.fold([0.0; N], |sum, term| std::array::from_fn(|n| sum[n] + term[n]))
}
