//! Vectors of reals for x86-64. Values of these types exist only in loops that run after [`has_avx2`] said yes, which
//! is what makes their intrinsics safe.

use super::Vectorised;
use crate::math::{Lanes, Real};
use core::arch::x86_64::*;
use core::mem::transmute;
use core::ops::{Add, Div, Mul, Neg, Sub};
use std::arch::is_x86_feature_detected;

#[inline]
pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

#[target_feature(enable = "avx2,fma")]
#[inline(never)]
pub fn with_avx2<Output>(body: impl FnOnce() -> Output) -> Output {
    body()
}

macro_rules! vector {
    (
        $name:ident($register:ty) = [$scalar:ty; $lanes:literal], $xor:ident, $fma:ident, $sqrt:ident,
        $($operator:ident $method:ident $intrinsic:ident),*
    ) => {
        #[derive(Clone, Copy)]
        pub struct $name($register);

        impl Vectorised for $scalar {
            type Avx2 = $name;
        }

        $(impl $operator for $name {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        })*

        impl Neg for $name {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                Self(unsafe { $xor(self.0, transmute::<[$scalar; $lanes], $register>([-0.0; $lanes])) })
            }
        }

        impl Real for $name {
            type Scalar = $scalar;
            type Index = Lanes<$lanes>;

            #[inline(always)]
            fn from_lanes(mut lane: impl FnMut(usize) -> $scalar) -> Self {
                let mut values = [0.0; $lanes];
                for n in 0..$lanes {
                    values[n] = lane(n);
                }
                Self(unsafe { transmute::<[$scalar; $lanes], $register>(values) })
            }
            #[inline(always)]
            fn lane(self, lane: usize) -> $scalar {
                unsafe { transmute::<$register, [$scalar; $lanes]>(self.0)[lane] }
            }
            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                Self(unsafe { $fma(self.0, factor.0, addend.0) })
            }
            #[inline(always)]
            fn root(self) -> Self {
                Self(unsafe { $sqrt(self.0) })
            }
            #[inline(always)]
            fn subroutine<Output>(body: impl FnOnce() -> Output) -> Output {
                unsafe { with_avx2(body) }
            }
        }
    };
}

vector!(
    F64x4(__m256d) = [f64; 4], _mm256_xor_pd, _mm256_fmadd_pd, _mm256_sqrt_pd,
    Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd
);
vector!(
    F32x8(__m256) = [f32; 8], _mm256_xor_ps, _mm256_fmadd_ps, _mm256_sqrt_ps,
    Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps
);
