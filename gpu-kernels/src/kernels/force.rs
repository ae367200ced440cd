//! The generators Z = TA(Ω U^+) of stout smearing, the gradient flows and molecular dynamics.
//!
//! Ω = c0 Σ staples + c1 Σ rectangles. Of a link's 18 rectangles, 6 have it as their short side. The other 12 have it
//! as one half of a long side: [`WideRectangles`] adds those up once for each pair of links, to serve both halves.

use crate::lattice::{Algebras, AlgebrasMut, Links, Site, TIME};
use crate::launch::Kernel;
use crate::math::{Algebra, Matrix, Real, Scalar, Su3};

pub trait Force<T>: Copy {
    /// Z, and the link.
    fn at<R: Real<Scalar = T>>(&self, links: &Links<T>, x: &Site<R>, mu: u32) -> (Algebra<R>, Su3<R>);
    /// 3 if only spatial links move, otherwise 4.
    fn dimensions(&self) -> u32;
}

/// The weights of a spatial link's staples: in a spatial plane, then in the temporal one. Those of a time link are 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PlaneWeights<T> {
    pub bulk: [T; 2],
    /// On the first and last time slices.
    pub edge: [T; 2],
}

impl<T: Scalar> PlaneWeights<T> {
    #[inline(always)]
    fn of<R: Real<Scalar = T>>(&self, x: &Site<R>, mu: u32, nu: u32) -> R {
        let on_edge = x.time() == 0 || x.time() + 1 == x.geometry.time_extent;
        let [spatial, temporal] = if on_edge { self.edge } else { self.bulk };
        if mu == TIME { R::of(1.0) } else { R::splat(if nu == TIME { temporal } else { spatial }) }
    }
}

/// c0 = 1 and c1 = 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StapleForce<T> {
    pub weights: PlaneWeights<T>,
    pub dimensions: u32,
}

impl<T: Scalar> Force<T> for StapleForce<T> {
    #[inline(always)]
    fn at<R: Real<Scalar = T>>(&self, links: &Links<T>, x: &Site<R>, mu: u32) -> (Algebra<R>, Su3<R>) {
        let (line, far) = (links.along(mu), x.here + x.hop(mu, 1));
        let mut sum = Matrix::zero();
        for k in 1..4 {
            let nu = mu ^ k;
            if nu < self.dimensions {
                let (side, weight) = (links.along(nu), self.weights.of(x, mu, nu));
                sum = sum.add_scaled(weight, &line.upper_staple(&side, x.here, far, x.hop(nu, 1)).full());
                sum = sum.add_scaled(weight, &line.lower_staple(&side, x.here, far, x.hop(nu, -1)).full());
            }
        }
        let link = line.at(x.here);
        (Algebra::project(&(sum * link.adj().full())), link)
    }

    #[inline(always)]
    fn dimensions(&self) -> u32 {
        self.dimensions
    }
}

/// Y_μ(x) = TA(T (U_μ(x) U_μ(x+μ))^+), where T sums the six staples of that pair of links.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WideRectangles<'a, T> {
    pub links: Links<'a, T>,
    pub out: AlgebrasMut<'a, T>,
    pub weights: PlaneWeights<T>,
    pub dimensions: u32,
}

impl<T: Scalar> Kernel<0> for WideRectangles<'_, T> {
    type Scalar = T;
    const RUN: u32 = 8;

    #[inline(always)]
    fn parts(&self) -> u32 {
        self.dimensions
    }

    #[inline(always)]
    fn run<R: Real<Scalar = T>>(&self, x: &Site<R>, mu: u32) -> [R; 0] {
        let (line, middle, far) = (self.links.along(mu), x.here + x.hop(mu, 1), x.here + x.hop(mu, 2));
        let mut sum = Matrix::zero();
        for k in 1..4 {
            let nu = mu ^ k;
            if nu < self.dimensions {
                let (side, weight) = (self.links.along(nu), self.weights.of(x, mu, nu));
                let (up, down) = (x.hop(nu, 1), x.hop(nu, -1));
                let upper = side.at(x.here) * line.at(x.here + up) * line.at(middle + up) * side.at(far).adj();
                sum = sum.add_scaled(weight, &upper.full());
                let lower = side.at(x.here + down).adj() * line.at(x.here + down) * line.at(middle + down);
                sum = sum.add_scaled(weight, &(lower * side.at(far + down)).full());
            }
        }
        let pair = line.at(x.here) * line.at(middle);
        self.out.set(x.here, mu, &Algebra::project(&(sum * pair.adj().full())));
        []
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RectangleForce<'a, T> {
    pub wide: Algebras<'a, T>,
    pub weights: PlaneWeights<T>,
    pub dimensions: u32,
    pub c0: T,
    pub c1: T,
}

impl<T: Scalar> Force<T> for RectangleForce<'_, T> {
    /// A tall rectangle is a staple whose top is the next link's staple, so the two share their sides.
    #[inline(always)]
    fn at<R: Real<Scalar = T>>(&self, links: &Links<T>, x: &Site<R>, mu: u32) -> (Algebra<R>, Su3<R>) {
        let (line, near, far) = (links.along(mu), x.here, x.here + x.hop(mu, 1));
        let mut sum = Matrix::zero();
        for k in 1..4 {
            let nu = mu ^ k;
            if nu < self.dimensions {
                let (side, weight) = (links.along(nu), self.weights.of(x, mu, nu));
                let (c0, c1) = (weight * R::splat(self.c0), weight * R::splat(self.c1));

                let (up, next) = (x.hop(nu, 1), x.hop(nu, 2));
                let staple = side.at(near + up) * line.at(near + next) * side.at(far + up).adj();
                let top = staple.full().scale(c1).add_scaled(c0, &line.at(near + up).full());
                let left = top * side.at(far).adj().full();
                sum = sum.add_product(&side.at(near).full(), &left);

                let down = x.hop(nu, -1);
                let staple = line.lower_staple(&side, near, far, x.hop(nu, -2));
                let bottom = staple.full().scale(c1).add_scaled(c0, &line.at(near + down).full());
                let left = bottom * side.at(far + down).full();
                sum = sum.add_product(&side.at(near + down).adj().full(), &left);
            }
        }
        let (link, behind) = (line.at(near), near + x.hop(mu, -1));
        let tall = Algebra::project(&(sum * link.adj().full()));
        let wide = self.wide.at(behind, mu).rotated(&line.at(behind).adj().full()) + self.wide.at(near, mu);
        (tall.add_scaled(R::splat(self.c1), &wide), link)
    }

    #[inline(always)]
    fn dimensions(&self) -> u32 {
        self.dimensions
    }
}

/// (1 + ∇*∇/12) Z along the link's own axis, for a stored Z. Ramos and Sint (2016).
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ZeuthenForce<'a, T>(pub Algebras<'a, T>);

impl<T: Scalar> Force<T> for ZeuthenForce<'_, T> {
    #[inline(always)]
    fn at<R: Real<Scalar = T>>(&self, links: &Links<T>, x: &Site<R>, mu: u32) -> (Algebra<R>, Su3<R>) {
        let (link, ahead, behind) = (links.at(x.here, mu), x.here + x.hop(mu, 1), x.here + x.hop(mu, -1));
        let neighbours = self.0.at(ahead, mu).rotated(&link.full())
            + self.0.at(behind, mu).rotated(&links.at(behind, mu).adj().full());
        (self.0.at(x.here, mu).scale(R::of(5.0 / 6.0)).add_scaled(R::of(1.0 / 12.0), &neighbours), link)
    }

    #[inline(always)]
    fn dimensions(&self) -> u32 {
        4
    }
}
