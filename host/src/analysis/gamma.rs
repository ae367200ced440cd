//! Errors of Markov chains by the Γ method, with an automatic window. Wolff (2004).

/// Wolff's S: the slowest mode is taken to decay this many times as slowly as the integrated time suggests.
const WINDOW_FACTOR: f64 = 2.0;

/// A value with its statistical error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The value.
    pub value: f64,
    /// One standard deviation, with autocorrelation allowed for.
    pub error: f64,
    /// The integrated autocorrelation time in measurements, which is 1/2 if they are independent.
    pub tau: f64,
    /// The error of `tau`.
    pub tau_error: f64,
}

impl Estimate {
    /// The mean over some independent chains of one ensemble. With fewer than two measurements the errors are NaN.
    ///
    /// ```
    /// let estimate = quatrefoil::analysis::Estimate::of_mean(&[vec![1.0, 3.0, 3.0, 1.0], vec![2.0, 2.0]]);
    /// assert_eq!(estimate.value, 2.0);
    /// ```
    pub fn of_mean(chains: &[Vec<f64>]) -> Self {
        let count = chains.iter().map(Vec::len).sum::<usize>() as f64;
        let value = chains.iter().flatten().sum::<f64>() / count;
        let covariance = |lag: usize| {
            let products = chains
                .iter()
                .flat_map(|chain| chain.iter().zip(chain.iter().skip(lag)).map(|(a, b)| (a - value) * (b - value)));
            products.sum::<f64>() / chains.iter().map(|chain| chain.len().saturating_sub(lag)).sum::<usize>() as f64
        };
        let variance = if count < 2.0 { f64::NAN } else { covariance(0) };
        if variance == 0.0 {
            return Self { value, error: 0.0, tau: 0.5, tau_error: 0.0 };
        }

        let (mut tau, mut window) = (0.5, 0.0);
        for lag in 1..=chains.iter().map(Vec::len).max().unwrap_or(0) / 2 {
            (tau, window) = (tau + covariance(lag) / variance, lag as f64);
            // Stop where the noise that further terms add outweighs the tail that is cut off.
            let decay = WINDOW_FACTOR / ((2.0 * tau + 1.0) / (2.0 * tau - 1.0)).ln();
            if tau <= 0.5 || (-window / decay).exp() < decay / (window * count).sqrt() {
                break;
            }
        }
        // Subtracting the sample's own mean has biased the sum. Chance anticorrelation is not allowed to shrink the error.
        let tau = tau.max(0.5) * (1.0 + (2.0 * window + 1.0) / count);
        let error = (2.0 * tau * variance / count).sqrt();
        Self { value, error, tau, tau_error: 2.0 * tau * ((window + 0.5 - tau).max(0.5) / count).sqrt() }
    }
}
