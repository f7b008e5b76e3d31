//! Colour spaces. Hue, saturation, lightness and value run from 0 to white's value; Lab is that of sRGB under D65.

use crate::Job;
use crate::pixel::{Pixel, Real, with_slices};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    ToLuma,
    ToYuv,
    FromYuv,
    ToHsl,
    FromHsl,
    ToHsv,
    FromHsv,
    ToLab,
    FromLab,
    /// Divides each channel by the sum of the three.
    ToShares,
}

type Matrix = [[f64; 3]; 3];

const YUV_OF_RGB: Matrix = [[0.299, 0.587, 0.114], [-0.14713, -0.28886, 0.436], [0.615, -0.51499, -0.10001]];
const RGB_OF_YUV: Matrix = [[1.0, 0.0, 1.13983], [1.0, -0.39465, -0.5806], [1.0, 2.03211, 0.0]];
const XYZ_OF_RGB: Matrix =
    [[0.412453, 0.35758, 0.180423], [0.212671, 0.71516, 0.072169], [0.019334, 0.119193, 0.950227]];
const RGB_OF_XYZ: Matrix =
    [[3.2404542, -1.5371385, -0.4985314], [-0.969266, 1.8760108, 0.041556], [0.0556434, -0.2040259, 1.0572252]];
const D65: [f64; 3] = [0.950456, 1.0, 1.088754];

/// Below this, Lab's cube root gives way to its tangent.
const KNEE: f64 = 6.0 / 29.0;

/// The source has at least three channels, and the target three, or one for luma.
pub fn convert(job: Job, conversion: Conversion) {
    with_slices!(job, |source, target| {
        let area = job.from.area();
        match conversion {
            Conversion::ToLuma => map(source, target, area, |rgb| [dot(YUV_OF_RGB[0], rgb)]),
            Conversion::ToYuv => map(source, target, area, |rgb| YUV_OF_RGB.map(|row| dot(row, rgb))),
            Conversion::FromYuv => map(source, target, area, |yuv| RGB_OF_YUV.map(|row| dot(row, yuv))),
            Conversion::ToHsl => map_fractions(source, target, area, to_hsl),
            Conversion::FromHsl => map_fractions(source, target, area, from_hsl),
            Conversion::ToHsv => map_fractions(source, target, area, to_hsv),
            Conversion::FromHsv => map_fractions(source, target, area, from_hsv),
            Conversion::ToLab => map(source, target, area, to_lab),
            Conversion::FromLab => map(source, target, area, from_lab),
            Conversion::ToShares => map(source, target, area, |rgb| rgb.map(|part| part / (dot([1.0; 3], rgb) + 1e-6))),
        }
    })
}

fn map<T: Pixel, const N: usize>(source: &[T], target: &mut [T], area: usize, f: impl Fn([f64; 3]) -> [f64; N]) {
    let planes = [0, 1, 2].map(|n| &source[n * area..][..area]);
    for at in 0..area {
        for (n, value) in f(planes.map(|plane| plane[at].double())).into_iter().enumerate() {
            target[n * area + at] = T::of(value);
        }
    }
}

/// For formulas in fractions of white.
fn map_fractions<T: Pixel>(source: &[T], target: &mut [T], area: usize, f: impl Fn([T::Real; 3]) -> [T::Real; 3]) {
    let white = T::Real::of(T::WHITE);
    map(source, target, area, |pixel| f(pixel.map(|part| T::Real::of(part) / white)).map(|part| (part * white).into()));
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The hue, and the least and greatest channel. Greys have a hue of 0.
fn hue_and_range<R: Real>([r, g, b]: [R; 3]) -> [R; 3] {
    let (low, high) = (r.min(g).min(b), r.max(g).max(b));
    let (sextant, lean) = match high {
        _ if high == low => return [R::zero(), low, high],
        _ if high == r => (if g < b { 6.0 } else { 0.0 }, g - b),
        _ if high == g => (2.0, b - r),
        _ => (4.0, r - g),
    };
    [(lean / (high - low) + R::of(sextant)) / R::of(6.0), low, high]
}

/// The inverse of `hue_and_range`. Hues go round the circle.
fn with_hue<R: Real>(hue: R, low: R, high: R) -> [R; 3] {
    let sextants = (hue - hue.floor()) * R::of(6.0);
    [0.0, 2.0, 4.0].map(|primary| {
        let away = (sextants - R::of(primary)).abs();
        let share = (R::of(2.0) - away.min(R::of(6.0) - away)).max(R::zero()).min(R::one());
        low + (high - low) * share
    })
}

fn to_hsv<R: Real>(rgb: [R; 3]) -> [R; 3] {
    let [hue, low, high] = hue_and_range(rgb);
    [hue, if high == low { R::zero() } else { (high - low) / high }, high]
}

fn from_hsv<R: Real>([hue, saturation, value]: [R; 3]) -> [R; 3] {
    with_hue(hue, value * (R::one() - saturation), value)
}

fn to_hsl<R: Real>(rgb: [R; 3]) -> [R; 3] {
    let [hue, low, high] = hue_and_range(rgb);
    let room = if high + low > R::one() { R::of(2.0) - high - low } else { high + low };
    [hue, if high == low { R::zero() } else { (high - low) / room }, (high + low) / R::of(2.0)]
}

fn from_hsl<R: Real>([hue, saturation, lightness]: [R; 3]) -> [R; 3] {
    let spread = saturation * lightness.min(R::one() - lightness);
    with_hue(hue, lightness - spread, lightness + spread)
}

fn to_lab(rgb: [f64; 3]) -> [f64; 3] {
    let linear = rgb.map(|part| if part <= 0.04045 { part / 12.92 } else { ((part + 0.055) / 1.055).powf(2.4) });
    let root = |t: f64| if t > KNEE.powi(3) { t.cbrt() } else { t / (3.0 * KNEE * KNEE) + 4.0 / 29.0 };
    let [x, y, z] = [0, 1, 2].map(|n| root(dot(XYZ_OF_RGB[n], linear) / D65[n]));
    [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
}

fn from_lab([lightness, a, b]: [f64; 3]) -> [f64; 3] {
    let y = (lightness + 16.0) / 116.0;
    let roots = [y + a / 500.0, y, y - b / 200.0];
    let cube = |t: f64| if t > KNEE { t.powi(3) } else { 3.0 * KNEE * KNEE * (t - 4.0 / 29.0) };
    let xyz = [0, 1, 2].map(|n| cube(roots[n]) * D65[n]);
    let linear = RGB_OF_XYZ.map(|row| dot(row, xyz));
    linear.map(|part| if part <= 0.0031308 { 12.92 * part } else { 1.055 * part.powf(1.0 / 2.4) - 0.055 })
}
