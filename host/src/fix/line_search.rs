//! The search along one direction for a step that meets Wolfe's conditions. Nearly always the first one does.
//!
//! A step may lose what the last few have gained. A long one along a flat valley disturbs the stiff modes, and the next
//! mends those sooner than going back would.

/// The share of the first slope's promise that a step must gain.
const SUFFICIENT_GAIN: f64 = 1e-4;
/// A step is too short, and is doubled, if it leaves this share of the first slope.
const STILL_STEEP: f64 = 0.9;
const MAX_TRIALS: u32 = 20;

/// What is known of the functional at the present step.
pub struct Trial {
    pub value: f64,
    /// Differences of `value` below this are rounding.
    pub noise: f64,
    pub slope: f64,
    /// The slope where the search began.
    pub first_slope: f64,
}

pub enum Verdict {
    Accept {
        gain: f64,
    },
    /// Go this much further along the direction, or back.
    Move(f64),
    /// No step will do, as happens at the level of rounding.
    Fail,
}

#[derive(Clone, Copy)]
pub struct LineSearch {
    /// The multiple of the direction by which it has moved.
    pub length: f64,
    first_value: f64,
    allowed_loss: f64,
    too_short: f64,
    too_long: f64,
    trials: u32,
}

impl LineSearch {
    /// For a search whose first step, of length 1, is about to be taken.
    pub fn new(first_value: f64, recent_gain: f64) -> Self {
        Self {
            length: 1.0,
            first_value,
            allowed_loss: recent_gain.max(0.0),
            too_short: 0.0,
            too_long: f64::INFINITY,
            trials: 0,
        }
    }

    pub fn judge(&mut self, trial: &Trial) -> Verdict {
        let (promised, measured) = (self.length * trial.first_slope, trial.value - self.first_value);
        // Near the maximum the values drown in rounding, and the slopes still tell the gain.
        let gain =
            if measured.abs() > trial.noise { measured } else { self.length * (trial.first_slope + trial.slope) / 2.0 };
        self.trials += 1;
        if promised.is_nan() || promised <= 0.0 {
            return Verdict::Fail;
        }
        let next = if gain + self.allowed_loss < SUFFICIENT_GAIN * promised {
            self.too_long = self.length;
            // The top of the parabola through both values and the first slope.
            let fraction = (promised / (2.0 * (promised - gain))).clamp(0.1, 0.5);
            self.too_short + fraction * (self.too_long - self.too_short)
        } else if trial.slope > STILL_STEEP * trial.first_slope {
            self.too_short = self.length;
            (2.0 * self.length).min((self.too_short + self.too_long) / 2.0)
        } else {
            return Verdict::Accept { gain };
        };
        if self.trials == MAX_TRIALS {
            Verdict::Fail
        } else {
            Verdict::Move(next - std::mem::replace(&mut self.length, next))
        }
    }
}
