//! Fourier transforms: z-cutorch's, with their fixed dimensions and scaling, and NumPy's, which take options.

use super::prelude::*;
use super::rearranging::every_dim;
use crate::backend::fft::Direction::{self, Forward, Inverse};
use crate::binding::lua;
use crate::error::bail;
use crate::ops::complex::result_for;
use crate::ops::fft::{Norm, Transform, shift};
use crate::ops::grids::frequencies;

functions! { |ctx, call|
    /// The Fourier transform over all dimensions, divided by the square root of the number of elements.
    maths fft for COMPLEX { (res: Dst, z: Src) => from_dim(0, z, Forward, Norm::Ortho).complex(ctx, res, z) }
    /// The inverse of `fft`.
    maths ifft for COMPLEX { (res: Dst, z: Src) => from_dim(0, z, Inverse, Norm::Ortho).complex(ctx, res, z) }
    /// As `ifft`, without scaling.
    maths ifftU for COMPLEX { (res: Dst, z: Src) => from_dim(0, z, Inverse, Norm::Forward).complex(ctx, res, z) }
    /// `fft` of each slice along dimension 1.
    maths fftBatched for COMPLEX { (res: Dst, z: Src) => from_dim(1, z, Forward, Norm::Ortho).complex(ctx, res, z) }
    /// `ifft` of each slice along dimension 1.
    maths ifftBatched for COMPLEX { (res: Dst, z: Src) => from_dim(1, z, Inverse, Norm::Ortho).complex(ctx, res, z) }
    /// `ifftU` of each slice along dimension 1.
    maths ifftBatchedU for COMPLEX { (res: Dst, z: Src) => from_dim(1, z, Inverse, Norm::Forward).complex(ctx, res, z) }

    /// The Fourier transform as a new complex tensor, or into one. Options: `dims` and `norm`.
    maths fftn for INEXACT {
        (x: Tensor, options: Option<Table>) -> "Tensor" => {
            fresh(x, |res| read(x, Forward, options)?.complex(ctx, res, x))
        },
    }
    maths fftn for COMPLEX {
        (res: Receiver, x: Tensor, options: Option<Table>) => read(x, Forward, options)?.complex(ctx, res, x),
    }
    /// The inverse of `fftn`.
    maths ifftn for INEXACT {
        (x: Tensor, options: Option<Table>) -> "Tensor" => {
            fresh(x, |res| read(x, Inverse, options)?.complex(ctx, res, x))
        },
    }
    maths ifftn for COMPLEX {
        (res: Receiver, x: Tensor, options: Option<Table>) => read(x, Inverse, options)?.complex(ctx, res, x),
    }
    /// As `fftn` of a real tensor, with only the first n / 2 + 1 frequencies of the last of `dims`.
    maths rfftn for FLOAT {
        (x: Tensor, options: Option<Table>) -> "Tensor" => {
            fresh(x, |res| read(x, Forward, options)?.halving(ctx, res, x))
        },
    }
    maths rfftn for COMPLEX {
        (res: Receiver, x: Tensor, options: Option<Table>) => read(x, Forward, options)?.halving(ctx, res, x),
    }
    /// The inverse of `rfftn`. The option `length` is the result's size in the last of `dims`.
    maths irfftn for INEXACT {
        (res: OutReal, z: Tensor, options: Option<Table>) => {
            let mut length = None;
            read_with(z, Inverse, options, Some(&mut length))?.doubling(ctx, res, z, length)
        },
    }

    /// Moves the zero frequency to the middle, in all dimensions or in those listed.
    maths fftshift {
        (res: Dst, x: Src, dims: Option<DimList>) => shift(ctx, res, x, dims.unwrap_or(&every_dim(x)), Forward),
    }
    /// Undoes `fftshift`.
    maths ifftshift {
        (res: Dst, x: Src, dims: Option<DimList>) => shift(ctx, res, x, dims.unwrap_or(&every_dim(x)), Inverse),
    }
    /// The frequencies of a transform of `n` samples that are `spacing` apart, in its order.
    maths fftfreq for FLOAT { (res: Dst, n: usize, spacing: f64 = 1) => frequencies(ctx, res, n, spacing, false) }
    /// As `fftfreq`, for the n / 2 + 1 that `rfftn` keeps.
    maths rfftfreq for FLOAT { (res: Dst, n: usize, spacing: f64 = 1) => frequencies(ctx, res, n, spacing, true) }
}

fn from_dim(first: usize, x: &Tensor, direction: Direction, norm: Norm) -> Transform {
    Transform { dims: (first..x.rank()).collect(), direction, norm }
}

fn fresh(x: &Tensor, write: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<Tensor> {
    let mut result = result_for(x);
    write(&mut result).map(|()| result)
}

fn read(x: &Tensor, direction: Direction, options: Option<lua::Table>) -> Result<Transform> {
    read_with(x, direction, options, None)
}

/// The option `length` is accepted where there is a place for it.
fn read_with(
    x: &Tensor,
    direction: Direction,
    options: Option<lua::Table>,
    mut length: Option<&mut Option<usize>>,
) -> Result<Transform> {
    let mut transform = from_dim(0, x, direction, Norm::Backward);
    let Some(options) = options else { return Ok(transform) };
    options.for_each(|key, value| {
        match (key, value, length.as_deref_mut()) {
            (Arg::String(b"dims"), dims, _) => transform.dims = dims.dims(|| x.rank())?,
            (Arg::String(b"norm"), Arg::String(b"backward"), _) => transform.norm = Norm::Backward,
            (Arg::String(b"norm"), Arg::String(b"forward"), _) => transform.norm = Norm::Forward,
            (Arg::String(b"norm"), Arg::String(b"ortho"), _) => transform.norm = Norm::Ortho,
            (Arg::String(b"norm"), ..) => bail!("norm must be 'backward', 'forward' or 'ortho'"),
            (Arg::String(b"length"), size, Some(length)) => *length = Some(size.count()?),
            (Arg::String(name), ..) => {
                let known = if length.is_some() { "'dims', 'norm' or 'length'" } else { "'dims' or 'norm'" };
                bail!("unknown option '{}': expected {known}", name.escape_ascii())
            }
            _ => bail!("options have names, as in {{dims = {{1, 2}}, norm = 'ortho'}}"),
        }
        Ok(())
    })?;
    Ok(transform)
}
