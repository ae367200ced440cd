//! The generators Z = TA(Ω U^+) of stout smearing, the gradient flows and molecular dynamics.
//!
//! Ω = c0 Σ staples + c1 Σ rectangles. Of a link's 18 rectangles, 6 have it as their short side. The other 12 have it
//! as one half of a long side: [`WideRectangles`] adds those up once for each pair of links, to serve both halves.

use crate::lattice::{Algebras, AlgebrasMut, Links, Site, TIME};
use crate::launch::Kernel;
use crate::math::{Algebra, Matrix, Real, Scalar, Su3};

pub trait Force<T>: Copy {
    /// Those of the stage that has this force.
    const REGISTERS: [u32; 2] = [80, 128];
    /// Whether that stage gains from asking for its registers' fields early.
    const PREFETCHES: bool = false;

    /// Z in multiples of [`unit`](Self::unit), and the link.
    fn at<R: Real<Scalar = T>>(&self, links: &Links<T>, x: &Site<R>, mu: u32) -> (Algebra<R>, Su3<R>);
    /// A factor that is left to the stage, which scales Z anyway.
    fn unit(&self) -> T;
    /// 3 if only spatial links move, otherwise 4.
    fn dimensions(&self) -> u32;
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Weights<T> {
    spatial: T,
    /// The spatial weight over the temporal one, and the inverse.
    ratios: [T; 2],
}

/// The planes that count, and the weights of a spatial link's loops. Those of a time link are 1.
///
/// Unless `WEIGHTED`, all planes count with weight 1, which is a little faster.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PlaneWeights<T, const WEIGHTED: bool> {
    bulk: Weights<T>,
    edge: Weights<T>,
    dimensions: u32,
}

impl<T: Scalar, const WEIGHTED: bool> PlaneWeights<T, WEIGHTED> {
    /// From the positive weights of the spatial and temporal planes: in the bulk, and on the first and last slices.
    pub fn new(bulk: [f64; 2], edge: [f64; 2], dimensions: u32) -> Self {
        let [bulk, edge] = [bulk, edge].map(|[spatial, temporal]| Weights {
            spatial: T::from_f64(spatial),
            ratios: [spatial / temporal, temporal / spatial].map(T::from_f64),
        });
        Self { bulk, edge, dimensions }
    }

    #[inline(always)]
    fn dimensions(&self) -> u32 {
        if WEIGHTED { self.dimensions } else { 4 }
    }

    /// 2 TA(Σ_ν w_ν S_ν U^+), where `add` adds the paths S_ν of one plane to a sum and `closing` gives U.
    ///
    /// The sum is kept in units of the present plane's weight, so no second sum takes up registers.
    #[inline(always)]
    fn close<R: Real<Scalar = T>>(
        &self,
        x: &Site<R>,
        mu: u32,
        add: impl Fn(Matrix<R>, u32) -> Matrix<R>,
        closing: impl Fn() -> Su3<R>,
    ) -> Algebra<R> {
        let on_edge = x.time() == 0 || x.time() + 1 == x.geometry.time_extent;
        let Weights { spatial, ratios } = if on_edge { self.edge } else { self.bulk };
        let (mut sum, weighted) = (Matrix::zero(), WEIGHTED && mu != TIME);
        for k in 1..4 {
            let nu = mu ^ k;
            if weighted && nu == TIME {
                sum = sum.scale(R::splat(ratios[0]));
            }
            if !WEIGHTED || nu < self.dimensions {
                sum = add(sum, nu);
            }
            if weighted && nu == TIME {
                sum = sum.scale(R::splat(ratios[1]));
            }
        }
        let force = Algebra::twice_projected(&sum, &closing().adj().full());
        if weighted { force.scale(R::splat(spatial)) } else { force }
    }
}

/// c0 = 1 and c1 = 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StapleForce<T, const WEIGHTED: bool> {
    pub weights: PlaneWeights<T, WEIGHTED>,
}

impl<T: Scalar, const WEIGHTED: bool> Force<T> for StapleForce<T, WEIGHTED> {
    const PREFETCHES: bool = T::DOUBLE;

    #[inline(always)]
    fn at<R: Real<Scalar = T>>(&self, links: &Links<T>, x: &Site<R>, mu: u32) -> (Algebra<R>, Su3<R>) {
        let line = links.along(mu);
        let force = self.weights.close(
            x,
            mu,
            #[inline(always)]
            |sum, nu| line.add_staples(sum, &links.along(nu), x),
            #[inline(always)]
            || line.at(x.here),
        );
        (force, line.at(x.here))
    }

    #[inline(always)]
    fn unit(&self) -> T {
        T::of(0.5)
    }

    #[inline(always)]
    fn dimensions(&self) -> u32 {
        self.weights.dimensions()
    }
}

/// Y_μ(x) = 2 TA(T (U_μ(x) U_μ(x+μ))^+), where T sums the six staples of that pair of links.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WideRectangles<'a, T, const WEIGHTED: bool> {
    pub links: Links<'a, T>,
    pub out: AlgebrasMut<'a, T>,
    pub weights: PlaneWeights<T, WEIGHTED>,
}

impl<T: Scalar, const WEIGHTED: bool> Kernel<0> for WideRectangles<'_, T, WEIGHTED> {
    type Scalar = T;
    const RUN: u32 = 8;
    const REGISTERS: [u32; 2] = [80, 128];
    const TUNED: bool = true;

    #[inline(always)]
    fn parts(&self) -> u32 {
        self.weights.dimensions()
    }

    #[inline(always)]
    fn run<R: Real<Scalar = T>>(&self, x: &Site<R>, mu: u32) -> [R; 0] {
        let (line, middle, far) = (self.links.along(mu), x.here + x.hop(mu, 1), x.here + x.hop(mu, 2));
        let wide = self.weights.close(
            x,
            mu,
            #[inline(always)]
            |sum, nu| {
                let (side, up, down) = (self.links.along(nu), x.hop(nu, 1), x.hop(nu, -1));
                let sum = sum + side.at(x.here) * line.at(x.here + up) * line.at(middle + up) * side.at(far).adj();
                sum + side.at(x.here + down).adj()
                    * line.at(x.here + down)
                    * line.at(middle + down)
                    * side.at(far + down)
            },
            #[inline(always)]
            || line.at(x.here) * line.at(middle),
        );
        self.out.set(x.here, mu, &wide);
        []
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RectangleForce<'a, T, const WEIGHTED: bool> {
    pub wide: Algebras<'a, T>,
    pub weights: PlaneWeights<T, WEIGHTED>,
    /// c0/c1.
    pub ratio: T,
    pub c1: T,
}

impl<T: Scalar, const WEIGHTED: bool> Force<T> for RectangleForce<'_, T, WEIGHTED> {
    const REGISTERS: [u32; 2] = [96, 168];

    /// A tall rectangle is a staple whose top is the next link's staple, so the two share their sides.
    #[inline(always)]
    fn at<R: Real<Scalar = T>>(&self, links: &Links<T>, x: &Site<R>, mu: u32) -> (Algebra<R>, Su3<R>) {
        let (line, near, far) = (links.along(mu), x.here, x.here + x.hop(mu, 1));
        let tall = self.weights.close(
            x,
            mu,
            #[inline(always)]
            |sum, nu| {
                let (side, up, down) = (links.along(nu), x.hop(nu, 1), x.hop(nu, -1));
                let staple = side.at(near + up) * line.at(near + x.hop(nu, 2)) * side.at(far + up).adj();
                let top = staple.full().add_scaled(R::splat(self.ratio), &line.at(near + up).full());
                let left = top * side.at(far).adj().full();
                let sum = sum.add_product(&side.at(near).full(), &left);

                let staple = line.lower_staple(&side, near, far, x.hop(nu, -2));
                let bottom = staple.full().add_scaled(R::splat(self.ratio), &line.at(near + down).full());
                let left = bottom * side.at(far + down).full();
                sum.add_product(&side.at(near + down).adj().full(), &left)
            },
            #[inline(always)]
            || line.at(near),
        );
        let behind = near + x.hop(mu, -1);
        let wide = self.wide.at(behind, mu).rotated(&line.at(behind).adj().full()) + self.wide.at(near, mu);
        (tall + wide, line.at(near))
    }

    #[inline(always)]
    fn unit(&self) -> T {
        T::of(0.5) * self.c1
    }

    #[inline(always)]
    fn dimensions(&self) -> u32 {
        self.weights.dimensions()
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
        (neighbours.add_scaled(R::of(10.0), &self.0.at(x.here, mu)), link)
    }

    #[inline(always)]
    fn unit(&self) -> T {
        T::of(1.0 / 12.0)
    }

    #[inline(always)]
    fn dimensions(&self) -> u32 {
        4
    }
}
