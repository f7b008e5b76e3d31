//! Convolution and cross-correlation.

use super::prelude::*;
use crate::ops::convolution::Kind::{Convolution, Correlation};
use crate::ops::convolution::slide;

functions! { |ctx, call|
    /// Convolves an image with a kernel (2D and 2D), each plane with its own kernel (3D and 3D), or p planes with
    /// q × p kernels, summing into q planes (3D and 4D). `extent` is 'V' for valid positions or 'F' for all.
    maths conv2 {
        (res: Out, x: Tensor, kernel: Tensor, extent: Text = "V") => slide(ctx, Convolution, 2, res, x, kernel, extent),
    }
    /// As `conv2`, without reversing the kernel. A complex kernel is not conjugated.
    maths xcorr2 {
        (res: Out, x: Tensor, kernel: Tensor, extent: Text = "V") => slide(ctx, Correlation, 2, res, x, kernel, extent),
    }
    /// As `conv2`, for volumes: each operand has one more dimension.
    maths conv3 {
        (res: Out, x: Tensor, kernel: Tensor, extent: Text = "V") => slide(ctx, Convolution, 3, res, x, kernel, extent),
    }
    /// As `conv3`, without reversing the kernel. A complex kernel is not conjugated.
    maths xcorr3 {
        (res: Out, x: Tensor, kernel: Tensor, extent: Text = "V") => slide(ctx, Correlation, 3, res, x, kernel, extent),
    }
}
