//! exp(X) for X in su(3), as a Taylor series folded by the Cayley-Hamilton theorem: no trigonometry and no 0/0.

use super::matrix::{inner, norm_sqr};
use super::{Algebra, Complex, Real, Scalar, Su3};

/// The series is used up to this value of Σ c_a², where no eigenvalue exceeds 0.82.
const SERIES_RANGE: f64 = 0.5;

const INVERSE_FACTORIAL: [f64; 17] = {
    let (mut values, mut n) = ([1.0; 17], 1);
    while n < 17 {
        values[n] = values[n - 1] / n as f64;
        n += 1;
    }
    values
};

impl<R: Real> Algebra<R> {
    /// Large arguments are halved until the series holds, and the result is squared as often.
    #[inline(always)]
    pub fn exp(&self) -> Su3<R> {
        subroutine!(R, {
            let mut x = *self;
            let mut halvings = R::of(0.0);
            loop {
                let size = x.dot(&x);
                let large = R::of(SERIES_RANGE).below(size) & size.below(R::of(f64::INFINITY));
                if !large.any() {
                    break;
                }
                x = x.scale(R::select(large, R::of(0.5), R::of(1.0)));
                halvings = halvings + R::indicator(large);
            }
            let mut result = x.series();
            loop {
                let owed = R::of(0.0).below(halvings);
                if !owed.any() {
                    return result;
                }
                result = Su3::select(owed, &(result * result).polished(), &result);
                halvings = halvings - R::of(1.0);
            }
        })
    }

    #[inline(always)]
    fn series(&self) -> Su3<R> {
        let x = self.matrix().0;
        // X² = -X X^+ is Hermitian.
        let (zero, off) = (R::of(0.0), -inner(&x[0], &x[1]));
        let square = [
            [Complex::new(-norm_sqr(&x[0]), zero), off, -inner(&x[0], &x[2])],
            [off.conj(), Complex::new(-norm_sqr(&x[1]), zero), -inner(&x[1], &x[2])],
        ];
        // X³ = t X + i d.
        let t = -self.dot(self);
        let d = (square[0][0].re - t).fma(x[0][0].im, square[0][1].fma(x[1][0], square[0][2] * x[2][0]).im);

        // Horner's rule on q0 + q1 X + q2 X².
        let order = if R::Scalar::DOUBLE { 16 } else { 10 };
        let mut q = array!(n in [2, 1, 0] => Complex::of(INVERSE_FACTORIAL[order - n], 0.0));
        each!(n in [13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0] {
            if n + 3 <= order {
                let constant = Complex::new((-d).fma(q[2].im, R::of(INVERSE_FACTORIAL[n])), d * q[2].re);
                q = [constant, q[2].scale_add(t, q[0]), q[1]];
            }
        });
        Su3(array!(i in [0, 1] => array!(j in [0, 1, 2] => {
            if i == j {
                q[2].scale_add(square[i][j].re, q[1].times_i().scale_add(x[i][j].im, q[0]))
            } else {
                q[2].fma(square[i][j], q[1] * x[i][j])
            }
        })))
    }
}
