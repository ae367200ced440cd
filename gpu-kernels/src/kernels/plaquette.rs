//! Plaquette sums. Part k takes the two planes of [`dual_planes`].

use crate::lattice::{Links, Offset, Site, TIME, View, dual_planes};
use crate::launch::Kernel;
use crate::math::{Complex, Element, Matrix, Real, Scalar};

/// Sums the real and imaginary parts of w tr P, for the temporal plane and then the spatial one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Plaquette<'a, T> {
    pub links: Links<'a, T>,
    /// The weights of part k's two planes in slot k. Absent means 1.
    pub weights: View<'a, f64, 2>,
}

impl<T: Scalar> Kernel<4> for Plaquette<'_, T> {
    type Scalar = T;
    const RUN: u32 = 32;

    #[inline(always)]
    fn parts(&self) -> u32 {
        3
    }

    #[inline(always)]
    fn run<R: Real<Scalar = T>>(&self, x: &Site<R>, k: u32) -> [R; 4] {
        let mut traces = array!(plane in [dual_planes(k)[0], dual_planes(k)[1]] => {
            let (mu, nu) = plane;
            let first = self.links.at(x.here, mu) * self.links.at(x.here + x.hop(mu, 1), nu);
            first.trace_with_adj(&(self.links.at(x.here, nu) * self.links.at(x.here + x.hop(nu, 1), mu)))
        });
        if self.weights.is_present() {
            let weights = self.weights.load(x.here, k);
            traces = [traces[0].scale(weights[0]), traces[1].scale(weights[1])];
        }
        let [temporal, spatial]: [Complex<R>; 2] = traces;
        [temporal.re, temporal.im, spatial.re, spatial.im]
    }
}

/// What a file's header states, from the very numbers that a reader will get: the sums of Re tr of the temporal
/// plaquettes, the spatial plaquettes, the spatial links and the time links.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StoredSums<'a, T> {
    pub links: Links<'a, T>,
    /// How many rows are rounded to f32: 0, 2 or 3.
    pub rounded_rows: u32,
}

impl<T: Scalar> StoredSums<'_, T> {
    #[inline(always)]
    fn link<R: Real>(&self, x: Offset<R>, mu: u32) -> Matrix<R> {
        subroutine!(R, {
            let exact = self.links.at(x, mu).full();
            let mut reals = exact.to_reals();
            for n in 0..18 {
                reals[n] = R::from_lanes(|lane| reals[n].lane(lane).cast::<f32>().cast());
            }
            match self.rounded_rows {
                0 => exact,
                2 => Matrix::from_reals(&reals).top().full(),
                _ => Matrix::from_reals(&reals),
            }
        })
    }
}

impl<T: Scalar> Kernel<4> for StoredSums<'_, T> {
    type Scalar = f64;
    const RUN: u32 = 32;

    #[inline(always)]
    fn parts(&self) -> u32 {
        3
    }

    #[inline(always)]
    fn run<R: Real<Scalar = f64>>(&self, x: &Site<R>, k: u32) -> [R; 4] {
        let plaquettes = array!(plane in [dual_planes(k)[0], dual_planes(k)[1]] => {
            let (mu, nu) = plane;
            let first = self.link(x.here, mu) * self.link(x.here + x.hop(mu, 1), nu);
            first.dot(&(self.link(x.here, nu) * self.link(x.here + x.hop(nu, 1), mu)))
        });
        let temporal = if k == 0 { self.link(x.here, TIME).trace().re } else { R::of(0.0) };
        [plaquettes[0], plaquettes[1], self.link(x.here, k).trace().re, temporal]
    }
}
