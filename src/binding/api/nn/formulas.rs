//! The overloads of the rows of `backend::pointwise::layers`: one template per form.

use super::prelude::*;
use crate::backend::pointwise::{Form, Op, layers};
use crate::binding::call::Call;
use crate::binding::function::Scope;
use crate::binding::registry::{Candidate, Declared};
use crate::ops::nn::activation::{backward, forward};
use crate::ops::nn::loss::Terms;

functions! { |ctx, call|
    nn Layer {
        (output: LentDst, input: Tensor, in_place: bool, first: Option<f64>, second: Option<f64>) => {
            forward(ctx, row(call), output, &[input], [first, second], in_place)
        },
        (output: LentDst, input: Tensor, partner: Tensor) => {
            forward(ctx, row(call), output, &[input, partner], [None; 2], false)
        },
    }
    nn LayerGradient {
        (grad_input: LentDst, x: Tensor, grad_output: Tensor, in_place: bool, first: Option<f64>, second: Option<f64>) => {
            backward(ctx, row(call), grad_input, &[x, grad_output], [first, second], in_place)
        },
        (grad_input: LentDst, x: Tensor, grad_output: Tensor, partner: Tensor) => {
            backward(ctx, row(call), grad_input, &[x, grad_output, partner], [None; 2], false)
        },
    }
    nn Loss {
        (input: Tensor, target: Tensor, is_averaged: bool, margin: f64, weights: Option<Tensor>) -> "number" => {
            Terms { input, target, weights, margin, is_averaged }.total(ctx, row(call))
        },
    }
    nn LossGradient {
        (grad_input: Receiver, input: Tensor, target: Tensor, is_averaged: bool, margin: f64, weights: Option<Tensor>) => {
            Terms { input, target, weights, margin, is_averaged }.gradient(ctx, row(call), grad_input)
        },
    }
}

pub fn candidates() -> impl Iterator<Item = Declared> {
    layers::OPS.iter().filter(|op| op.form != Form::Internal).map(|&op| {
        let (template, overload) = match op.form {
            Form::Layer => (0, op.inputs.len() - 1),
            Form::LayerGradient => (1, op.inputs.len() - 2),
            Form::Loss => (2, 0),
            _ => (3, 0),
        };
        let overload = &FUNCTIONS[template].overloads[overload];
        (Scope::nn, op.name, Candidate { overload, types: op.types, doc: op.doc, op: Some(op) })
    })
}

#[inline]
fn row(call: &Call) -> &'static Op {
    call.op.expect("templates are called with a row")
}
