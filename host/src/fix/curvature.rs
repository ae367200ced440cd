//! The scalar side of L-BFGS for one problem: the two-loop recursion on inner products, and the safeguards of a step.
//!
//! Nocedal (1980). The functional is maximised. r is its gradient, s a step, and y = r before - r after.

use quatrefoil_kernels::kernels::{ABSORB_SUMS, Control, MEMORY};

fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// What is known after a step.
#[derive(Clone, Copy, Default)]
pub struct Observation {
    /// Σ Re tr U.
    pub value: f64,
    /// Differences of `value` below this are rounding.
    pub noise: f64,
    pub products: [f64; ABSORB_SUMS],
}

impl Observation {
    fn s_r(&self, slot: usize) -> f64 {
        self.products[4 * slot]
    }

    fn y_r(&self, slot: usize) -> f64 {
        self.products[4 * slot + 1]
    }
}

#[derive(Clone, Default)]
pub struct Curvature {
    /// The slots of the pairs in use, the oldest first.
    pairs: Vec<usize>,
    /// s_i·y_j, where i is not newer than j.
    s_y: [[f64; MEMORY]; MEMORY],
    y_y: [[f64; MEMORY]; MEMORY],
    last: Observation,
    /// The slot of the step that is under way.
    pending: Option<usize>,
    /// If set, the next step is this multiple of the step in this slot.
    correction: Option<(usize, f64)>,
    /// How many steps in a row were corrections.
    corrections: u32,
}

impl Curvature {
    /// A slot for the next step: a free one, or else that of the oldest pair, which is dropped.
    fn take_slot(&mut self) -> usize {
        (0..MEMORY).find(|slot| !self.pairs.contains(slot)).unwrap_or_else(|| self.pairs.remove(0))
    }

    pub fn drop_history(&mut self) {
        (self.pairs, self.correction) = (Vec::new(), None);
    }

    /// Prepares for an observation that follows no step.
    pub fn resume(&mut self, control: &mut Control) {
        (self.pending, self.correction) = (None, None);
        control.slot = self.take_slot() as u32;
    }

    pub fn observe(&mut self, now: Observation) {
        let before = std::mem::replace(&mut self.last, now);
        let Some(new) = self.pending.take() else { return };
        for slot in 0..MEMORY {
            self.s_y[slot][new] = now.products[4 * slot + 2];
            (self.y_y[slot][new], self.y_y[new][slot]) = (now.products[4 * slot + 3], now.products[4 * slot + 3]);
        }
        let (curvature, slope_after) = (self.s_y[new][new], now.s_r(new));
        let slope_before = slope_after + curvature;
        let measured = now.value - before.value;
        let gain = if slope_before.abs() > 10.0 * now.noise { measured } else { (slope_before + slope_after) / 2.0 };

        self.correction = None;
        if gain < -knob("LOSS", 0.0) * slope_before && self.corrections == 0 {
            // The maximum of the parabola through the two values and the first slope.
            let fraction = (slope_before / (2.0 * (slope_before - gain))).clamp(0.05, 0.5);
            self.correction = Some((new, fraction - 1.0));
        } else if curvature < knob("FLAT", 0.1) * slope_before && slope_after > 0.0 && self.corrections < 10 {
            self.correction = Some((new, knob("GROW", 3.0)));
        }
        if curvature > 1e-4 * slope_before.abs()
            && self.y_y[new][new] > 0.0
            && (self.correction.is_none() || knob("KEEP", 0.0) > 0.0)
        {
            self.pairs.push(new);
        }
        self.corrections = if self.correction.is_some() { self.corrections + 1 } else { 0 };
    }

    pub fn choose_step(&mut self, control: &mut Control) {
        let (mut steps, mut changes, mut residual) = ([0.0; MEMORY], [0.0; MEMORY], 0.0);
        match self.correction {
            Some((slot, factor)) => steps[slot] = factor,
            None => (residual, steps, changes) = self.two_loops(),
        }
        let slot = self.take_slot();
        self.pending = Some(slot);
        let (steps, changes) = (steps.map(|it| it as f32), changes.map(|it| it as f32));
        *control = Control { active: 1, step: 1.0, slot: slot as u32, residual: residual as f32, steps, changes };
    }

    /// The quasi-Newton step, as coefficients of r, of each s and of each y.
    fn two_loops(&self) -> (f64, [f64; MEMORY], [f64; MEMORY]) {
        let (mut alpha, mut steps) = ([0.0; MEMORY], [0.0; MEMORY]);
        for (n, &i) in self.pairs.iter().enumerate().rev() {
            let removed: f64 = self.pairs[n + 1..].iter().map(|&j| alpha[j] * self.s_y[i][j]).sum();
            alpha[i] = (self.last.s_r(i) - removed) / self.s_y[i][i];
        }
        let gamma = self
            .pairs
            .last()
            .map_or(knob("G0", 1.0), |&newest| knob("GS", 1.0) * self.s_y[newest][newest] / self.y_y[newest][newest]);
        let gamma = if knob("GF", 0.0) > 0.0 { knob("GF", 0.0) } else { gamma };
        for (n, &i) in self.pairs.iter().enumerate() {
            let removed: f64 = self.pairs.iter().map(|&j| alpha[j] * self.y_y[i][j]).sum();
            let added: f64 = self.pairs[..n].iter().map(|&j| steps[j] * self.s_y[j][i]).sum();
            steps[i] = alpha[i] - (gamma * (self.last.y_r(i) - removed) + added) / self.s_y[i][i];
        }
        (gamma, steps, alpha.map(|alpha| -gamma * alpha))
    }
}
