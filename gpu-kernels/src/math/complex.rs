//! Complex numbers whose products use fused multiply-adds.

use super::{Mask, Real};
use core::ops::{Add, Mul, Neg, Sub};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Complex<R> {
    pub re: R,
    pub im: R,
}

impl<R: Real> Complex<R> {
    #[inline(always)]
    pub fn new(re: R, im: R) -> Self {
        Self { re, im }
    }

    #[inline(always)]
    pub fn of(re: f64, im: f64) -> Self {
        Self::new(R::of(re), R::of(im))
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    #[inline(always)]
    pub fn times_i(self) -> Self {
        Self::new(-self.im, self.re)
    }

    #[inline(always)]
    pub fn scale(self, factor: R) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn fma(self, factor: Self, addend: Self) -> Self {
        Self::new(
            self.re.fma(factor.re, (-self.im).fma(factor.im, addend.re)),
            self.re.fma(factor.im, self.im.fma(factor.re, addend.im)),
        )
    }

    /// `self * factor + addend` for a real factor.
    #[inline(always)]
    pub fn scale_add(self, factor: R, addend: Self) -> Self {
        Self::new(self.re.fma(factor, addend.re), self.im.fma(factor, addend.im))
    }

    /// `Re(self * conj(other)) + addend`.
    #[inline(always)]
    pub fn dot_add(self, other: Self, addend: R) -> R {
        self.re.fma(other.re, self.im.fma(other.im, addend))
    }

    #[inline(always)]
    pub fn norm_sqr(self) -> R {
        self.re.fma(self.re, self.im * self.im)
    }

    #[inline(always)]
    pub fn select(mask: Mask, chosen: Self, otherwise: Self) -> Self {
        Self::new(R::select(mask, chosen.re, otherwise.re), R::select(mask, chosen.im, otherwise.im))
    }
}

impl<R: Real> Add for Complex<R> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl<R: Real> Sub for Complex<R> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl<R: Real> Neg for Complex<R> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

impl<R: Real> Mul for Complex<R> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::new(self.re.fma(other.re, -(self.im * other.im)), self.re.fma(other.im, self.im * other.re))
    }
}
