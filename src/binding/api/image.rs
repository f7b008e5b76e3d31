//! What the `image` package stands on. Lua gets it as `require 'image.native'`.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcutorch_picture::codec::Format;
use rcutorch_picture::colour::Conversion::*;
use rcutorch_picture::resample::{Interpolation, Polar, Warp};
use rcutorch_picture::scale::Filter;
use rcutorch_picture::{ASTRONAUT, CAMERAMAN};

use super::prelude::*;
use crate::class::Device;
use crate::dtype::DType;
use crate::error::{bail, ensure};
use crate::formats::{Kind, picture};
use crate::ops::{copy, image};

functions! { |ctx, call|
    image load {
        (path: Path, depth: Option<usize>, class: Class) => {
            Kind::Picture.explain(path, picture::load(ctx, path, depth, class.dtype))
        },
    }
    image decompress {
        (file: AnyTensor, depth: Option<usize>, class: Class) => {
            ensure!(file.dtype() == DType::Byte, "the file's bytes must be a torch.ByteTensor, not a {}", file.class());
            picture::decode(ctx, &copy::to_vec(ctx, file)?, depth, class.dtype)
        },
    }
    image sample {
        (depth: usize, class: Class) => {
            picture::decode(ctx, if depth == 1 { CAMERAMAN } else { ASTRONAUT }, Some(depth), class.dtype)
        },
    }
    image getSize {
        (path: Path) => {
            let shape = picture::shape(path).map_err(|error| error.in_file(path))?;
            Ok(Value::Many(vec![shape.channels.into(), shape.height.into(), shape.width.into()]))
        },
    }
    image save for REAL {
        (x: Tensor, format: Text, quality: f64, path: Path) => {
            picture::save(ctx, path, x, choice("format", format, FORMATS)?, quality).map_err(|error| error.in_file(path))
        },
    }
    image compress for REAL {
        (x: Tensor, format: Text, quality: f64) => {
            let file = picture::encode(ctx, x, choice("format", format, FORMATS)?, quality)?;
            copy::from_slice(ctx, Device::Host, &[file.len()], &file)
        },
    }
    image base64 { (bytes: Bytes) => Ok(BASE64_STANDARD.encode(bytes)) }
    /// The columns and rows of standard output, or zeros.
    image terminal_size {
        () => {
            let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
            // SAFETY: this request writes a `winsize`, or nothing.
            unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &raw mut size) };
            Ok(Value::Many([size.ws_col, size.ws_row].map(|count| usize::from(count).into()).into()))
        },
    }

    image scale for REAL {
        (dst: Receiver, src: Tensor, height: usize, width: usize, mode: Text) => {
            image::scale(ctx, dst, src, [height, width], choice("mode", mode, FILTERS)?)
        },
    }
    image hflip for REAL { (dst: Receiver, src: Tensor) => image::mirror(ctx, dst, src) }
    image rotate for REAL {
        (dst: Receiver, src: Tensor, theta: f64, mode: Text) => {
            image::rotate(ctx, dst, src, theta, choice("mode", mode, SMOOTHNESS)?)
        },
    }
    image polar for REAL {
        (dst: Receiver, src: Tensor, height: usize, width: usize, interpolation: Text, mode: Text, is_logarithmic: bool) => {
            let is_full = choice("mode", mode, &[("valid", false), ("full", true)])?;
            let is_smooth = choice("interpolation", interpolation, SMOOTHNESS)?;
            image::polar(ctx, dst, src, [height, width], Polar { is_logarithmic, is_full, is_smooth })
        },
    }
    image warp for REAL {
        (dst: Receiver, src: Tensor, field: AnyTensor, mode: Text, is_relative: bool, clamp_mode: Text, pad: f64) => {
            let padding = choice("clamp_mode", clamp_mode, &[("clamp", None), ("pad", Some(pad))])?;
            let interpolation = choice("mode", mode, INTERPOLATIONS)?;
            image::warp(ctx, dst, src, field, Warp { interpolation, is_relative, padding })
        },
    }

    image rgb2y for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, ToLuma) }
    image rgb2yuv for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, ToYuv) }
    image yuv2rgb for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, FromYuv) }
    image rgb2hsl for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, ToHsl) }
    image hsl2rgb for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, FromHsl) }
    image rgb2hsv for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, ToHsv) }
    image hsv2rgb for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, FromHsv) }
    image rgb2lab for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, ToLab) }
    image lab2rgb for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, FromLab) }
    image rgb2nrgb for REAL { (dst: Out, src: Tensor) => image::convert(ctx, dst, src, ToShares) }
}

const FORMATS: &[(&str, Format)] = &[("jpg", Format::Jpeg), ("png", Format::Png), ("pnm", Format::Pnm)];
const FILTERS: &[(&str, Filter)] =
    &[("simple", Filter::Nearest), ("bilinear", Filter::Linear), ("bicubic", Filter::Cubic)];
const SMOOTHNESS: &[(&str, bool)] = &[("simple", false), ("bilinear", true)];
const INTERPOLATIONS: &[(&str, Interpolation)] = &[
    ("simple", Interpolation::Nearest),
    ("bilinear", Interpolation::Linear),
    ("bicubic", Interpolation::Cubic),
    ("lanczos", Interpolation::Lanczos),
];

pub(super) fn choice<T: Copy>(what: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let Some(&(_, value)) = choices.iter().find(|(name, _)| *name == given) else {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        bail!("{what} must be one of: {}, not '{given}'", names.join(" | "));
    };
    Ok(value)
}
