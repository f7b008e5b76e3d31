//! The three passes of a convolution.

use super::prelude::*;
use crate::backend::nn::convolution::{Search, Slide};
use crate::dtype::DType;
use crate::error::{bail, ensure};
use crate::ops::nn::convolution::{Axis, Convolution, Form, LONGEST};

functions! { |ctx, call|
    /// Convolves a sample or a batch. `form` is 'plain', 'transposed' or 'frames', which has its planes last. `search`
    /// is 'exact' for nn's layers, and for cudnn's 'repeatable', 'likeliest', 'roomy' or 'timed'. Each of one to three
    /// axes has five numbers: the kernel's size, stride, padding and dilation, and a transposed output's adjustment.
    nn convolution for FLOAT {
        (
            output: Receiver, input: Tensor, weight: Tensor, bias: Option<Tensor>,
            form: Text, search: Text, groups: usize, axes: Rest
        ) => describe(form, search, groups, axes)?.forward(ctx, output, input, weight, bias),
    }
    /// The gradient of `convolution` with respect to its input.
    nn convolution_grad_input for FLOAT {
        (
            grad_input: Receiver, input: Tensor, grad_output: Tensor, weight: Tensor,
            form: Text, search: Text, groups: usize, axes: Rest
        ) => describe(form, search, groups, axes)?.grad_input(ctx, grad_input, input, grad_output, weight),
    }
    /// Adds `scale` times the gradients of `convolution` with respect to its weight and bias.
    nn convolution_accumulate for FLOAT {
        (
            input: Tensor, grad_output: Tensor, weight: Tensor, grad_weight: Option<Tensor>, scale: Scalar,
            grad_bias: Option<Tensor>, form: Text, search: Text, groups: usize, axes: Rest
        ) => {
            let convolution = describe(form, search, groups, axes)?;
            convolution.accumulate(ctx, [input, grad_output, weight], scale, [grad_weight, grad_bias])
        },
    }
    /// Makes the convolutions of the current stream search for their plans again.
    nn forget_convolution_plans { () => ctx.on(Class { dtype: DType::Float, cuda: true })?.forget_plans() }
}

fn describe(form: &str, search: &str, groups: usize, numbers: &[Arg]) -> Result<Convolution> {
    let form = match form {
        "plain" => Form::Plain,
        "transposed" => Form::Transposed,
        "frames" => Form::Frames,
        other => bail!("'{other}' is no form of convolution"),
    };
    let (search, prefers_tf32) = match search {
        "exact" => (Search::Repeatable, false),
        "repeatable" => (Search::Repeatable, true),
        "likeliest" => (Search::Likeliest, true),
        "roomy" => (Search::Roomy, true),
        "timed" => (Search::Timed, true),
        other => bail!("'{other}' is no way to search for a plan"),
    };
    let (axes @ ([_] | [_, _] | [_, _, _]), []) = numbers.as_chunks() else {
        bail!("five numbers expected for each of one to three axes")
    };
    Ok(Convolution { form, groups, axes: axes.iter().map(axis).collect::<Result<_>>()?, search, prefers_tf32 })
}

fn axis([kernel, stride, padding, dilation, extra]: &[Arg; 5]) -> Result<Axis> {
    let read = |arg: &Arg, name: &str| {
        let value = arg.integer().map_err(|_| arg.unexpected(&format!("a number for the {name}")))?;
        ensure!((0..=LONGEST as i64).contains(&value), "a {name} of {value} is out of range");
        Ok(value as usize)
    };
    let (stride, padding, dilation) = (read(stride, "stride")?, read(padding, "padding")?, read(dilation, "dilation")?);
    let slide = Slide { stride, padding, dilation };
    Ok(Axis { kernel: read(kernel, "kernel size")?, slide, extra: read(extra, "size adjustment")? })
}
