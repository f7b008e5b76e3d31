//! Between the interleaved samples of files and the planes of tensors.

use crate::pixel::Pixel;
use crate::{Planes, PlanesMut, Shape};

/// A decoded picture: grey or RGB, perhaps with alpha.
pub struct Raster {
    pub shape: Shape,
    /// Pixel by pixel, in one byte each, or in two big-endian ones if `white` needs them.
    pub(super) samples: Vec<u8>,
    /// The samples of a pixel, of which the last may be no channel.
    pub(super) step: usize,
    pub(super) white: u16,
}

impl Raster {
    /// Fills a plane from each of these channels. Floats run from 0 to 1.
    pub fn spread(&self, channels: &[usize], planes: PlanesMut) {
        let white = u32::from(self.white);
        let unit = 1.0 / f64::from(white);
        match planes {
            PlanesMut::Byte(planes) if white == 255 => self.fill(channels, planes, |sample| sample as u8),
            PlanesMut::Byte(planes) if white == 65535 => self.fill(channels, planes, |sample| (sample >> 8) as u8),
            PlanesMut::Byte(planes) => self.fill(channels, planes, |sample| (u32::from(sample) * 255 / white) as u8),
            PlanesMut::Float(planes) => self.fill(channels, planes, |sample| f32::from(sample) * unit as f32),
            PlanesMut::Double(planes) => self.fill(channels, planes, |sample| f64::from(sample) * unit),
        }
    }

    fn fill<T>(&self, channels: &[usize], planes: &mut [T], convert: impl Fn(u16) -> T) {
        for (plane, &channel) in planes.chunks_mut(self.shape.area()).zip(channels) {
            if self.white > 255 {
                let samples = self.samples.as_chunks().0[channel..].iter().step_by(self.step);
                plane.iter_mut().zip(samples).for_each(|(pixel, &pair)| *pixel = convert(u16::from_be_bytes(pair)));
            } else {
                let pixels = plane.iter_mut().zip(self.samples.chunks_exact(self.step));
                pixels.for_each(|(pixel, samples)| *pixel = convert(samples[channel].into()));
            }
        }
    }
}

pub(super) fn interleave(planes: Planes, shape: Shape) -> Vec<u8> {
    fn bytes<T: Pixel>(planes: &[T], shape: Shape) -> Vec<u8> {
        // Torch7 rounds down. The margin keeps a level that was loaded from becoming the one below it.
        const MARGIN: f64 = 1e-4;
        let mut samples = vec![0; shape.count()];
        for (channel, plane) in planes.chunks(shape.area()).enumerate() {
            for (samples, pixel) in samples.chunks_exact_mut(shape.channels).zip(plane) {
                samples[channel] = (pixel.double() * (255.0 / T::WHITE) + MARGIN) as u8;
            }
        }
        samples
    }
    match planes {
        Planes::Byte(planes) => bytes(planes, shape),
        Planes::Float(planes) => bytes(planes, shape),
        Planes::Double(planes) => bytes(planes, shape),
    }
}
