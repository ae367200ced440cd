//! Projections of a general matrix onto SU(3).

use super::matrix::{conj_cross, inner, norm_sqr};
use super::{Complex, Mask, Matrix, Real, SUBGROUPS, Scalar, Su2, Su3};

/// Enough for a matrix whose singular values differ by the whole range of the precision.
const MAX_NEWTON_STEPS: u32 = 100;
const MAX_TRACE_SWEEPS: u32 = 2000;

impl<R: Real> Matrix<R> {
    /// The unitary polar factor W = (M M^+)^(-1/2) M, times exp(-i arg(det W)/3), and the lanes in which it is unitary
    /// to `tolerance`. It is not where M is singular.
    ///
    /// With u, v, w the elementary symmetric functions of the singular values, the Cayley-Hamilton theorem gives
    /// (u v - w) W = (u² - v - M M^+) M + u w M^-+. This form stays accurate when one singular value is small.
    #[inline(always)]
    pub fn polar(&self, tolerance: R) -> (Su3<R>, Mask) {
        subroutine!(R, {
            let m = &self.0;
            let cofactor = array!(i in [0, 1] => conj_cross(&m[i + 1], &m[(i + 2) % 3]));
            let determinant = inner(&m[0], &cofactor[0]);
            let w = determinant.norm_sqr().root();
            let phase = determinant.scale(R::of(1.0) / w);

            let diagonal = array!(i in [0, 1, 2] => norm_sqr(&m[i]));
            let (h01, h02, h12) = (inner(&m[0], &m[1]), inner(&m[0], &m[2]), inner(&m[1], &m[2]));
            let squares = diagonal[0] + diagonal[1] + diagonal[2];
            let minor = diagonal[0].fma(diagonal[1], -h01.norm_sqr());
            let minors = norm_sqr(&cofactor[0]) + norm_sqr(&cofactor[1]) + minor;
            let u = singular_value_sum(squares, minors, w);
            let v = u.fma(u, -squares) * R::of(0.5);

            let factor = inverse_cube_root(phase).scale(R::of(1.0) / u.fma(v, -w));
            let (shift, phase) = (squares + v, phase.scale(u));
            let off_diagonal = [[h01, h02], [h01.conj(), h12]];
            let rows = Su3(array!(i in [0, 1] => array!(j in [0, 1, 2] => {
                let sum = m[i][j].scale_add(shift - diagonal[i], phase * cofactor[i][j]);
                (-off_diagonal[i][1]).fma(m[2][j], (-off_diagonal[i][0]).fma(m[1 - i][j], sum)) * factor
            })));

            let regular = (squares * u * R::of(R::Scalar::SPACING / 16.0)).below(w);
            (rows.polished(), regular & rows.defect_sqr().below(tolerance * tolerance))
        })
    }

    /// The V in SU(3) that maximises Re tr(V^+ M), by sweeps over SU(2) subgroups from `start`, and the lanes in which
    /// a sweep came to move it by less than `tolerance`. Only the lanes of `wanted` are worked on.
    #[inline(always)]
    pub fn max_trace(&self, start: &Su3<R>, tolerance: R, wanted: Mask) -> (Su3<R>, Mask) {
        subroutine!(R, {
            let (mut v, mut moving) = (start.full(), wanted);
            for _ in 0..MAX_TRACE_SWEEPS {
                let (mut next, mut angles) = (v, R::of(0.0));
                each!(subgroup in [SUBGROUPS[0], SUBGROUPS[1], SUBGROUPS[2]] {
                    let rotation = Su2::of_product(&next, self, subgroup).normalised().adj();
                    angles = angles + rotation.vector_norm_sqr();
                    next = rotation.rotate(&next, subgroup);
                });
                v = Matrix::select(moving, &next, &v);
                moving = moving.without(angles.below(tolerance * tolerance));
                if !moving.any() {
                    break;
                }
            }
            (v.top().polished(), wanted.without(moving))
        })
    }
}

/// The largest root u of ((u² - Σσ²)/2)² - 2 u w = Σσ²σ'², by Newton's method from above.
#[inline(always)]
fn singular_value_sum<R: Real>(squares: R, minors: R, w: R) -> R {
    let mut u = ((R::of(12.0) * minors).root() + squares).root();
    let mut moving = Mask::all::<R>();
    for _ in 0..MAX_NEWTON_STEPS {
        let v = u.fma(u, -squares) * R::of(0.5);
        let step = v.fma(v, -(u + u).fma(w, minors)) / (R::of(2.0) * u.fma(v, -w));
        u = R::select(moving, u - step, u);
        // The error left is about the square of the step.
        moving = moving & (u * R::of(if R::Scalar::DOUBLE { 1e-9 } else { 5e-5 })).below(step);
        if !moving.any() {
            break;
        }
    }
    u
}

/// exp(-i θ/3) for z = exp(i θ) with θ in (-π, π], by a third-order iteration from the centre of θ's sector.
#[inline(always)]
fn inverse_cube_root<R: Real>(z: Complex<R>) -> Complex<R> {
    let sector = Complex::new(R::of(0.766), R::select(z.im.below(R::of(0.0)), R::of(0.643), R::of(-0.643)));
    let mut root = Complex::select(z.re.below(R::of(0.5)), sector, Complex::of(1.0, 0.0));
    let mut moving = Mask::all::<R>();
    for _ in 0..MAX_NEWTON_STEPS {
        let error = (-z * root).fma(root * root, Complex::of(1.0, 0.0));
        let correction = error * error.scale_add(R::of(2.0 / 9.0), Complex::of(1.0 / 3.0, 0.0));
        root = Complex::select(moving, root.fma(correction, root), root);
        moving = moving & R::of(if R::Scalar::DOUBLE { 2e-11 } else { 2e-5 }).below(error.norm_sqr());
        if !moving.any() {
            break;
        }
    }
    root
}
