//! The parts of complex tensors, and the forms in which z-cutorch differs from Torch7.

use super::prelude::*;
use crate::backend::math;
use crate::backend::pointwise::Op;
use crate::backend::pointwise::table::*;
use crate::binding::call;
use crate::dtype::Complex64;
use crate::ops::complex::{part, part_view, result_for};
use crate::ops::copy::copy;
use crate::ops::pointwise::{apply, evaluate, fill};
use crate::ops::reduce::norm_all;

functions! { |ctx, call|
    /// The real part of each element: a new real tensor, or written into a real or complex result.
    maths re for INEXACT {
        (res: OutReal, z: Tensor) => part(ctx, &RE, res, z),
        (res: Receiver, z: AnyTensor) => part(ctx, &RE, res, z),
    }
    /// The imaginary part of each element, in the forms of `re`.
    maths im for INEXACT {
        (res: OutReal, z: Tensor) => part(ctx, &IM, res, z),
        (res: Receiver, z: AnyTensor) => part(ctx, &IM, res, z),
    }
    /// The angle of each element, from -pi to pi, in the forms of `re`.
    maths arg for INEXACT {
        (res: OutReal, z: Tensor) => part(ctx, &ARG, res, z),
        (res: Receiver, z: AnyTensor) => part(ctx, &ARG, res, z),
    }
    /// The modulus of each complex element, in the forms of `re`.
    maths abs for COMPLEX {
        (res: OutReal, z: Tensor) => part(ctx, &MODULUS, res, z),
        (res: Receiver, z: AnyTensor) => part(ctx, &MODULUS, res, z),
    }
    /// Without `p`: on the host the 2-norm, as in ztorch. For Cuda classes, or with a result, `znorm`, as in z-cutorch.
    method norm for COMPLEX {
        (z: Tensor) -> "number|Tensor" => match z.class().cuda {
            true => part(ctx, &SQUARED_MODULUS, &mut z.clone(), z).map(|()| Value::Argument(0)),
            false => norm_all(ctx, z, 2.0).map(Value::from),
        },
        (res: Receiver, z: Tensor) => part(ctx, &SQUARED_MODULUS, res, z),
    }
    /// The function is the 2-norm of any complex tensor, as of a real one.
    torch norm for COMPLEX { (z: Tensor) -> "number" => norm_all(ctx, z, 2.0) }

    /// The modulus of each element, as a complex number.
    maths zabs for COMPLEX { (res: Dst, z: Src) => part(ctx, &MODULUS, res, z) }
    /// The angle of each element, as a complex number.
    maths zarg for COMPLEX { (res: Dst, z: Src) => part(ctx, &ARG, res, z) }
    /// The squared modulus of each element, as a complex number.
    maths znorm for COMPLEX { (res: Dst, z: Src) => part(ctx, &SQUARED_MODULUS, res, z) }

    /// Sets a real tensor to the real parts of `z`.
    method reZ for FLOAT { (res: Receiver, z: AnyTensor) => part(ctx, &RE, res, z) }
    /// Sets a real tensor to the imaginary parts of `z`.
    method imZ for FLOAT { (res: Receiver, z: AnyTensor) => part(ctx, &IM, res, z) }
    /// Sets a real tensor to the moduli of `z`.
    method absZ for FLOAT { (res: Receiver, z: AnyTensor) => part(ctx, &MODULUS, res, z) }
    /// Sets a real tensor to the angles of `z`.
    method argZ for FLOAT { (res: Receiver, z: AnyTensor) => part(ctx, &ARG, res, z) }
    /// Sets a real tensor to the squared moduli of `z`.
    method normZ for FLOAT { (res: Receiver, z: AnyTensor) => part(ctx, &SQUARED_MODULUS, res, z) }

    /// Copies a real tensor of any class into the real parts.
    method copyRe for COMPLEX { (z: Receiver, source: AnyTensor) => copy(ctx, &part_view(z, 0)?, source) }
    /// Copies a real tensor of any class into the imaginary parts.
    method copyIm for COMPLEX { (z: Receiver, source: AnyTensor) => copy(ctx, &part_view(z, 1)?, source) }
    /// Sets every real part.
    method fillRe for COMPLEX { (z: Receiver, value: f64) => fill(ctx, &part_view(z, 0)?, value.into()) }
    /// Sets every imaginary part.
    method fillIm for COMPLEX { (z: Receiver, value: f64) => fill(ctx, &part_view(z, 1)?, value.into()) }
    /// `z` with other real parts.
    maths cre for COMPLEX { (res: Dst, z: Src, re: Real) => apply(ctx, &WITH_RE, res, &[z, re], &[]) }
    /// `z` with other imaginary parts.
    maths cim for COMPLEX { (res: Dst, z: Src, im: Real) => apply(ctx, &WITH_IM, res, &[z, im], &[]) }

    /// Complex numbers from their moduli and angles.
    maths polar for COMPLEX {
        (res: Receiver, abs: Real, arg: Real) => apply(ctx, &POLAR, res, &[abs, arg], &[]),
        (res: Receiver, abs: Real, arg: f64) => apply(ctx, &POLAR_AT_ANGLE, res, &[abs], &[arg.into()]),
        (res: Receiver, abs: f64, arg: Real) => apply(ctx, &POLAR_AT_RADIUS, res, &[arg], &[abs.into()]),
        (res: Receiver, abs: f64, arg: f64) => fill(ctx, res, Scalar::Complex(Complex64::from_polar(abs, arg))),
    }
    torch polar for FLOAT {
        (abs: Tensor, arg: Real) -> "Tensor" => new_complex(ctx, &POLAR, &[abs, arg], &[]),
        (abs: Tensor, arg: f64) -> "Tensor" => new_complex(ctx, &POLAR_AT_ANGLE, &[abs], &[arg.into()]),
        (abs: f64, arg: Tensor) -> "Tensor" => new_complex(ctx, &POLAR_AT_RADIUS, &[arg], &[abs.into()]),
    }

    /// For complex tensors, `z:pow(value)` is a new tensor.
    method pow for COMPLEX { (z: Tensor, value: Scalar) -> "Tensor" => evaluate(ctx, &POW_VALUE, &[z], &[value]) }
    /// Complex tensors also take their sizes as a table.
    method resize for COMPLEX {
        (z: Receiver, sizes: Table) => z.resize(ctx, &call::sizes(&sizes.items(|size| size.integer())?)?),
    }

    native complex_quotient { (a: f64, b: f64, c: f64, d: f64) => Ok(on_parts(math::complex::div, [a, b, c, d])) }
    native complex_power { (a: f64, b: f64, c: f64, d: f64) => Ok(on_parts(math::complex::pow, [a, b, c, d])) }
}

fn new_complex(ctx: &Context, op: &'static Op, inputs: &[&Tensor], scalars: &[Scalar]) -> Result<Tensor> {
    let mut result = result_for(inputs[0]);
    apply(ctx, op, &mut result, inputs, scalars).map(|()| result)
}

/// Scalars cross as plain numbers, which is quicker than as cdata.
fn on_parts(function: fn(Complex64, Complex64) -> Complex64, [a, b, c, d]: [f64; 4]) -> Value {
    let value = function(Complex64::new(a, b), Complex64::new(c, d));
    Value::Many(vec![value.re.into(), value.im.into()])
}
