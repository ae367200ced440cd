//! Dirac spinors in the UKQCD basis, and their outer products.

use super::matrix::Row;
use super::{Complex, Matrix, Real};

/// Four spins of three colours.
#[derive(Clone, Copy)]
pub struct Spinor<R>([Row<R>; 4]);

/// γ_ν γ_μ for the planes (μ, ν) = (1,0) (2,0) (2,1) (3,0) (3,1) (3,2): the column of each row's one entry, and that
/// entry as a power of i.
const SIGMA: [[(usize, u32); 4]; 6] = [
    [(0, 1), (1, 3), (2, 1), (3, 3)],
    [(1, 2), (0, 0), (3, 2), (2, 0)],
    [(1, 1), (0, 1), (3, 1), (2, 1)],
    [(3, 3), (2, 3), (1, 3), (0, 3)],
    [(3, 2), (2, 0), (1, 2), (0, 0)],
    [(2, 3), (3, 1), (0, 3), (1, 1)],
];

impl<R: Real> Spinor<R> {
    #[inline(always)]
    pub fn from_reals(reals: &[R; 24]) -> Self {
        Self(array!(s in [0, 6, 12, 18] => array!(c in [0, 2, 4] => Complex::new(reals[s + c], reals[s + c + 1]))))
    }

    /// M - M^+ for M_ab = Σ_s (Σ self)_sa conj(other)_sb, in the order of [`Matrix::anti_hermitian`].
    #[inline(always)]
    pub fn sigma_outer(&self, other: &Self, plane: usize) -> [R; 9] {
        let mut diagonal = [R::of(0.0); 3];
        let mut upper = [Complex::of(0.0, 0.0); 3];
        each!(spin in [0, 1, 2, 3] {
            let (column, power) = SIGMA[plane][spin];
            let p = &other.0[spin];
            let x = array!(a in [0, 1, 2] => {
                let entry = if power & 1 == 0 { self.0[column][a] } else { self.0[column][a].times_i() };
                if power & 2 == 0 { entry } else { -entry }
            });
            each!(n in [0, 1, 2] {
                let (a, b) = [(0, 1), (0, 2), (1, 2)][n];
                upper[n] = x[a].fma(p[b].conj(), (-p[a]).fma(x[b].conj(), upper[n]));
                diagonal[n] = x[n].dot_add(p[n].times_i(), diagonal[n]);
            });
        });
        let ([a, b, c], [d, e, f]) = (upper, diagonal);
        [a.re, a.im, b.re, b.im, c.re, c.im, d + d, e + e, f + f]
    }
}

impl<R: Real> Matrix<R> {
    /// From the entries (0,1), (0,2) and (1,2), then the imaginary parts of the diagonal.
    #[inline(always)]
    pub fn anti_hermitian(reals: &[R; 9]) -> Self {
        let [a, b, c] = array!(n in [0, 2, 4] => Complex::new(reals[n], reals[n + 1]));
        let [d, e, f] = array!(n in [6, 7, 8] => Complex::new(R::of(0.0), reals[n]));
        Self([[d, a, b], [-a.conj(), e, c], [-b.conj(), -c.conj(), f]])
    }
}
