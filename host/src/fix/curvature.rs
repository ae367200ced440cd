//! The scalar side of L-BFGS for one problem: the two-loop recursion, on inner products alone. Nocedal (1980).
//!
//! The functional is maximised, and r is its gradient. Each slot holds a direction d and the change y = r before - r
//! after of the step s along it.

use super::line_search::{LineSearch, Trial, Verdict};
use bytemuck::Zeroable;
use quatrefoil_kernels::kernels::{ABSORB_SUMS, Control, MEMORY};

/// In units of a step. Further from its end, the gradient is not taken to be linear.
const TRUSTED_REST: std::ops::Range<f64> = -0.9..1.0;

#[derive(Clone, Default)]
pub struct Curvature {
    /// The slots of the pairs in use, the oldest first.
    pairs: Vec<usize>,
    /// s = length d.
    lengths: [f64; MEMORY],
    /// s_i·y_j, where i is not newer than j.
    s_y: [[f64; MEMORY]; MEMORY],
    y_y: [[f64; MEMORY]; MEMORY],
    s_r: [f64; MEMORY],
    y_r: [f64; MEMORY],
    /// Σ Re tr U.
    value: f64,
    /// Those of the last steps.
    gains: [f64; 3],
    /// The search under way, and its slot.
    search: Option<(LineSearch, usize)>,
    /// The multiple of its direction by which it moves next.
    next_move: f64,
}

impl Curvature {
    /// A slot for the next direction: a free one, or else that of the oldest pair, which is dropped.
    fn take_slot(&mut self) -> usize {
        (0..MEMORY).find(|slot| !self.pairs.contains(slot)).unwrap_or_else(|| self.pairs.remove(0))
    }

    pub fn drop_history(&mut self) {
        self.pairs.clear();
        self.gains.fill(0.0);
    }

    /// Prepares for an observation that follows no step.
    pub fn resume(&mut self, control: &mut Control) {
        self.search = None;
        (control.slot, control.last_change) = (self.take_slot() as u32, 0.0);
    }

    /// Takes in Σ Re tr U with its rounding, and the sums of the `Absorb` kernel.
    pub fn observe(&mut self, value: f64, noise: f64, products: &[f64; ABSORB_SUMS]) {
        let products = products.as_chunks::<4>().0;
        if let Some((mut search, new)) = self.search.take() {
            let [slope, _, change_of_slope, _] = products[new];
            match search.judge(&Trial { value, noise, slope, first_slope: slope + change_of_slope }) {
                Verdict::Move(further) => (self.search, self.next_move) = (Some((search, new)), further),
                Verdict::Fail => self.drop_history(),
                Verdict::Accept { gain } => {
                    self.gains = [self.gains[1], self.gains[2], gain];
                    self.pairs.push(new);
                    self.lengths[new] = search.length;
                    for (slot, &[_, _, d_y, y_y]) in products.iter().enumerate() {
                        (self.s_y[slot][new], self.y_y[slot][new], self.y_y[new][slot]) =
                            (self.lengths[slot] * d_y, y_y, y_y);
                    }
                }
            }
        }
        self.value = value;
        for (slot, &[d_r, y_r, ..]) in products.iter().enumerate() {
            (self.s_r[slot], self.y_r[slot]) = (self.lengths[slot] * d_r, y_r);
        }
    }

    pub fn choose_step(&mut self) -> Control {
        if let Some((_, slot)) = self.search {
            let steps = std::array::from_fn(|other| f32::from(other == slot));
            return Control {
                active: 1,
                step: self.next_move as f32,
                slot: slot as u32,
                last_slot: slot as u32,
                last_change: 1.0,
                steps,
                ..Control::zeroed()
            };
        }
        let (direction, slot) = (self.conjugated(self.two_loops()), self.take_slot());
        self.search = Some((LineSearch::new(self.value, self.gains.iter().sum()), slot));
        Control { active: 1, step: 1.0, slot: slot as u32, ..direction }
    }

    /// A step includes the rest of the way to the maximum along the one before. Leaving that out of the new pair makes
    /// the pairs conjugate, as exact line searches would.
    fn conjugated(&self, mut step: Control) -> Control {
        if let Some(&last) = self.pairs.last() {
            let rest = self.s_r[last] / self.s_y[last][last];
            if TRUSTED_REST.contains(&rest) {
                step.last_slot = last as u32;
                (step.last_change, step.last_step) = (-rest as f32, (rest * self.lengths[last]) as f32);
                step.steps[last] -= step.last_step;
            }
        }
        step
    }

    /// The coefficients of the quasi-Newton step.
    fn two_loops(&self) -> Control {
        let (mut alpha, mut steps) = ([0.0; MEMORY], [0.0; MEMORY]);
        for (n, &i) in self.pairs.iter().enumerate().rev() {
            let removed: f64 = self.pairs[n + 1..].iter().map(|&j| alpha[j] * self.s_y[i][j]).sum();
            alpha[i] = (self.s_r[i] - removed) / self.s_y[i][i];
        }
        let gamma = self.pairs.last().map_or(1.0, |&newest| self.s_y[newest][newest] / self.y_y[newest][newest]);
        for (n, &i) in self.pairs.iter().enumerate() {
            let removed: f64 = self.pairs.iter().map(|&j| alpha[j] * self.y_y[i][j]).sum();
            let added: f64 = self.pairs[..n].iter().map(|&j| steps[j] * self.s_y[j][i]).sum();
            steps[i] = alpha[i] - (gamma * (self.y_r[i] - removed) + added) / self.s_y[i][i];
        }
        let steps = std::array::from_fn(|slot| (steps[slot] * self.lengths[slot]) as f32);
        Control {
            residual: gamma as f32,
            steps,
            changes: alpha.map(|alpha| (-gamma * alpha) as f32),
            ..Control::zeroed()
        }
    }
}
