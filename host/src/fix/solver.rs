//! Iterating an optimiser until every problem of a batch has stopped.

use super::batch::Batch;
use super::descent::Descent;
use super::functional::{Functional, Point};
use super::lbfgs::Lbfgs;
use super::overrelaxation::Overrelaxation;
use super::{FixMethod, Gauge, GaugeFix, StopOn};
use crate::field::{Layout, Matrices};
use crate::{Error, Float, Result};

/// Down to this theta f32 serves as well as f64, at half the traffic.
const COARSE_THETA: f64 = 1e-9;
/// After this many iterations with no new best value, the optimiser starts afresh.
const RESTART_AFTER: usize = 100;
/// After this many, the tolerance is taken to be out of reach.
const GIVE_UP_AFTER: usize = 1000;
const MAX_TIGHTENINGS: u32 = 8;

/// The state of gauge fixing. With MPI in Coulomb gauge, it is that of the rank's own slices.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FixProgress {
    /// The iterations done, by all copies together.
    pub iteration: usize,
    /// The functional.
    pub functional: f64,
    /// That of the worst slice in Coulomb gauge.
    pub theta: f64,
}

pub trait Optimiser {
    /// Whether the early iterations of an f64 solve may be taken in f32.
    const STARTS_IN_F32: bool = false;

    /// Drops all that was learnt.
    fn forget(&mut self) {}
    /// Gets out of a stall, between an evaluation and a step.
    fn restart(&mut self) {}
    /// Prepares for an evaluation that follows no step.
    fn resume(&mut self, _batch: &mut Batch) {}
    /// The points of the active problems. The others' are arbitrary.
    fn evaluate<T: Float>(&mut self, functional: &Functional<T>, batch: &Batch) -> Result<Vec<Point>>;
    /// Publishes the batch, and moves its active problems.
    fn step<T: Float>(&mut self, functional: &mut Functional<T>, batch: &mut Batch) -> Result<()>;
}

enum Method {
    Lbfgs(Box<Lbfgs>),
    Descent(Box<Descent>),
    Overrelaxation(Overrelaxation),
}

macro_rules! with_optimiser {
    ($method:expr, |$optimiser:ident| $body:expr) => {
        match $method {
            Method::Lbfgs(boxed) => {
                let $optimiser = &mut **boxed;
                $body
            }
            Method::Descent(boxed) => {
                let $optimiser = &mut **boxed;
                $body
            }
            Method::Overrelaxation($optimiser) => $body,
        }
    };
}

pub struct Solver<'a> {
    method: Method,
    run: Run<'a>,
    tightenings: u32,
}

struct Run<'a> {
    parameters: &'a GaugeFix,
    tolerance: f64,
    /// The tolerance, or less.
    target: f64,
    batch: Batch,
    points: Vec<Point>,
    iterations: usize,
    /// The iteration at which the present copy is given up.
    limit: usize,
    progress: &'a mut dyn FnMut(FixProgress),
}

impl<'a> Solver<'a> {
    pub fn new(
        layout: &Layout,
        parameters: &'a GaugeFix,
        tolerance: f64,
        progress: &'a mut dyn FnMut(FixProgress),
    ) -> Result<Self> {
        let batch = Batch::new(layout, parameters.gauge)?;
        let method = match parameters.method {
            FixMethod::Lbfgs => Method::Lbfgs(Lbfgs::new(&batch)?.into()),
            FixMethod::Descent { alpha, reduce_alpha } => {
                Method::Descent(Descent::new(&batch, alpha, reduce_alpha)?.into())
            }
            FixMethod::Overrelaxation { omega } => Method::Overrelaxation(Overrelaxation { omega }),
        };
        let (points, limit) = (vec![Point::default(); batch.controls.len()], parameters.max_iterations);
        let run = Run { parameters, tolerance, target: tolerance, batch, points, iterations: 0, limit, progress };
        Ok(Self { method, run, tightenings: 0 })
    }

    /// Improves `g` until it meets the target.
    pub fn converge<T: Float>(&mut self, links: &Matrices<T>, g: &mut Matrices<T>) -> Result<()> {
        with_optimiser!(&mut self.method, |optimiser| self.run.converge(optimiser, links, g, self.tightenings == 0))
    }

    /// Prepares for another copy.
    pub fn start_afresh(&mut self) {
        with_optimiser!(&mut self.method, |optimiser| optimiser.forget());
        self.run.limit = self.run.iterations.saturating_add(self.run.parameters.max_iterations);
    }

    /// Whether the theta of the transformed links is good enough.
    pub fn is_satisfied_by(&self, theta: f64) -> bool {
        let Run { tolerance, parameters, .. } = self.run;
        if tolerance > 0.0 && parameters.stop_on == StopOn::Theta { theta < tolerance } else { theta.is_finite() }
    }

    /// Halves the target, unless that has been tried often enough.
    pub fn tighten(&mut self) -> bool {
        (self.run.target, self.tightenings) = (self.run.target / 2.0, self.tightenings + 1);
        self.tightenings <= MAX_TIGHTENINGS
    }

    pub fn iterations(&self) -> usize {
        self.run.iterations
    }

    /// That of each own slice's problem.
    pub fn functional_of_each_slice(&self) -> impl Iterator<Item = f64> {
        (0..).map(|slice| self.run.points[self.run.batch.problem_of(slice)].functional)
    }
}

impl Run<'_> {
    fn converge<T: Float, O: Optimiser>(
        &mut self,
        optimiser: &mut O,
        links: &Matrices<T>,
        g: &mut Matrices<T>,
        first: bool,
    ) -> Result<()> {
        let device = links.layout.device.clone();
        if O::STARTS_IN_F32 && T::DOUBLE && first && self.target > 0.0 && self.parameters.stop_on == StopOn::Theta {
            let (links, mut coarse) = (links.converted::<f32>()?, g.converted::<f32>()?);
            let functional = Functional { links: &links, transformation: &mut coarse };
            let outcome = self.iterate(optimiser, functional, self.target.max(COARSE_THETA), RESTART_AFTER);
            device.agree(outcome)?;
            coarse.convert_into(g, true)?;
        }
        let outcome = self.iterate(optimiser, Functional { links, transformation: g }, self.target, GIVE_UP_AFTER);
        let converged = device.agree(outcome)?;
        g.forget_halo();

        let ranks = device.gather(&[f64::from(converged), self.iterations as f64, self.worst_theta()]);
        let largest = |n: usize| ranks.iter().map(|rank| rank[n].abs()).max_by(f64::total_cmp).unwrap_or_default();
        self.iterations = largest(1) as usize;
        if self.target > 0.0 && ranks.iter().any(|rank| rank[0] == 0.0) {
            return Err(Error::NotConverged {
                iterations: self.iterations,
                theta: largest(2),
                tolerance: self.tolerance,
            });
        }
        Ok(())
    }

    /// A NaN is the worst.
    fn worst_theta(&self) -> f64 {
        self.points.iter().map(|point| point.theta.abs()).max_by(f64::total_cmp).unwrap_or_default()
    }

    /// Returns whether all problems met `target` before the limit, and before they stalled for `patience` iterations.
    fn iterate<T: Float>(
        &mut self,
        optimiser: &mut impl Optimiser,
        mut functional: Functional<T>,
        target: f64,
        patience: usize,
    ) -> Result<bool> {
        self.batch.controls.iter_mut().for_each(|control| control.active = 1);
        optimiser.resume(&mut self.batch);
        self.batch.publish()?;
        self.points.fill(Point { functional: f64::NEG_INFINITY, theta: f64::INFINITY });
        let (mut records, mut stalled) = (self.points.clone(), 0);
        loop {
            stalled += 1;
            for (problem, point) in optimiser.evaluate(&functional, &self.batch)?.into_iter().enumerate() {
                if self.batch.is_active(problem) {
                    let (before, record) = (std::mem::replace(&mut self.points[problem], point), &mut records[problem]);
                    let change = (point.functional - before.functional).abs();
                    let remaining = if self.parameters.stop_on == StopOn::Theta { point.theta } else { change };
                    self.batch.controls[problem].active = u32::from(remaining >= target || remaining.is_nan());
                    if point.functional > record.functional + 4.0 * T::SPACING {
                        (*record, stalled) = (point, 0);
                    } else if point.theta < record.theta {
                        (record.theta, stalled) = (point.theta, 0);
                    }
                }
            }
            self.report_progress();
            let converged = self.batch.controls.iter().all(|control| control.active == 0);
            if converged || self.iterations >= self.limit || (target > 0.0 && stalled >= patience) {
                return Ok(converged);
            }
            match self.batch.gauge {
                Gauge::Landau => self.batch.layout.device.check_cancelled()?,
                Gauge::Coulomb => self.batch.layout.device.check_cancelled_here()?,
            }
            if stalled > 0 && stalled % RESTART_AFTER == 0 {
                optimiser.restart();
            }
            optimiser.step(&mut functional, &mut self.batch)?;
            self.iterations += 1;
        }
    }

    fn report_progress(&mut self) {
        if self.iterations.is_multiple_of(self.parameters.progress_interval) {
            let functional = self.points.iter().map(|point| point.functional).sum::<f64>() / self.points.len() as f64;
            let progress = FixProgress { iteration: self.iterations, functional, theta: self.worst_theta() };
            (self.progress)(progress);
        }
    }
}
