//! Runge-Kutta schemes in two registers: X = A X + h Z(W), then W = exp(B X) W, for each stage.

pub struct Scheme {
    pub a: &'static [f64],
    pub b: &'static [f64],
    /// Steps are stable while their length times the force's largest eigenvalue is below this.
    pub stability: f64,
}

/// Lüscher (2010), which is one of Williamson's (1980) schemes.
pub const RK3: Scheme = Scheme { a: &[0.0, -17.0 / 32.0, -32.0 / 27.0], b: &[0.25, 8.0 / 9.0, 0.75], stability: 2.51 };

/// Carpenter and Kennedy (1994). It keeps its order on a Lie group: Bazavov (2022).
pub const RK4: Scheme = Scheme {
    a: &[
        0.0,
        -567_301_805_773.0 / 1_357_537_059_087.0,
        -2_404_267_990_393.0 / 2_016_746_695_238.0,
        -3_550_918_686_646.0 / 2_091_501_179_385.0,
        -1_275_806_237_668.0 / 842_570_457_699.0,
    ],
    b: &[
        1_432_997_174_477.0 / 9_575_080_441_755.0,
        5_161_836_677_717.0 / 13_612_068_292_357.0,
        1_720_146_321_549.0 / 2_090_206_949_498.0,
        3_134_564_353_537.0 / 4_481_467_310_338.0,
        2_277_821_191_437.0 / 14_882_151_754_819.0,
    ],
    stability: 4.65,
};

/// The one combination h Σ e Z of [`RK4`]'s forces that is of order h⁴: its difference from a third-order scheme.
pub const RK4_ERROR: [f64; 5] =
    [-0.465_083_661_504_878_3, 1.0, -0.707_985_649_070_889_2, 0.158_528_296_056_47, 0.014_541_014_519_298];

#[cfg(test)]
mod tests {
    use super::*;

    /// One step of dy/dt = f(y) from y = 1, and its error estimate.
    fn step(scheme: &Scheme, h: f64, f: impl Fn(f64) -> f64) -> (f64, f64) {
        let (mut y, mut x, mut error) = (1.0, 0.0, 0.0);
        for ((a, b), e) in scheme.a.iter().zip(scheme.b).zip(RK4_ERROR) {
            (x, error) = (a * x + h * f(y), error + e * h * f(y));
            y += b * x;
        }
        (y, error)
    }

    #[test]
    fn the_stability_limits_are_tight() {
        for scheme in [&RK3, &RK4] {
            assert!((1..=100).all(|n| step(scheme, scheme.stability * f64::from(n) / 100.0, |y| -y).0.abs() < 1.0));
            assert!(step(scheme, scheme.stability * 1.01, |y| -y).0.abs() > 1.0);
        }
    }

    #[test]
    fn the_error_estimate_is_of_fourth_order() {
        let [long, short] = [0.02, 0.01].map(|h| step(&RK4, h, |y| -y * y * y).1);
        assert!((long / short - 16.0).abs() < 1.5, "{long} {short}");
    }
}
