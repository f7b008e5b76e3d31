//! Single-precision functions. Most have no branches or calls, so that loops over them become vector code.

/// Within 2 units in the last place.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Beyond these the result is 0 or infinite anyway, and the exponent below stays in range.
    let (power, rest) = split_exp(x.clamp(-105.0, 90.0));
    // In two factors, since 2^power itself may be out of range.
    (1.0 + rest) * power_of_two(power >> 1) * power_of_two(power - (power >> 1))
}

/// Within 3 units in the last place.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    // tanh = m / (m + 2) with m = e^2x - 1, which is found without cancellation.
    let (power, rest) = split_exp(2.0 * x.abs().clamp(0.0, 10.0));
    let scale = power_of_two(power);
    let m = rest * scale + (scale - 1.0);
    (m / (m + 2.0)).copysign(x)
}

/// Through doubles, so that it agrees with the GPU near its poles, where a unit in the last place is large.
pub fn tan(x: f32) -> f32 {
    f64::from(x).tan() as f32
}

/// Writes e^x as 2^power * (1 + rest).
#[inline(always)]
fn split_exp(x: f32) -> (i32, f32) {
    // Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, the first so short that its products are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let whole = shifted - ROUNDER;
    let r = (x - whole * LN_2_HIGH) - whole * LN_2_LOW;
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0)));
    (shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32, r + r * r * (0.5 + r * (1.0 / 6.0 + r * tail)))
}

#[inline(always)]
fn power_of_two(power: i32) -> f32 {
    f32::from_bits((power.wrapping_add(127) as u32) << 23)
}

#[cfg(test)]
mod tests {
    fn worst_ulps(ours: fn(f32) -> f32, exact: fn(f64) -> f64) -> u32 {
        let inputs = (0..=u32::MAX).step_by(9973).map(f32::from_bits).filter(|x| !x.is_nan());
        inputs.map(|x| ours(x).to_bits().abs_diff((exact(x.into()) as f32).to_bits())).max().unwrap()
    }

    #[test]
    fn errors_stay_within_their_bounds() {
        assert!(worst_ulps(super::exp, f64::exp) <= 2);
        assert!(worst_ulps(super::tanh, f64::tanh) <= 3);
    }

    #[test]
    fn special_values_follow_c() {
        assert!(super::exp(f32::NAN).is_nan() && super::tanh(f32::NAN).is_nan());
        assert_eq!(
            [super::exp(f32::NEG_INFINITY), super::exp(0.0), super::exp(f32::INFINITY)],
            [0.0, 1.0, f32::INFINITY]
        );
        assert_eq!(super::tanh(f32::NEG_INFINITY), -1.0);
    }
}
