//! Recurrent networks. A `layer` is a table with the fields of a cudnn.RNN that say what it computes.

use super::prelude::*;
use crate::backend::nn::recurrence::{Cell, Network};
use crate::binding::lua;
use crate::dtype::DType;
use crate::error::{Error, bail};
use crate::ops::nn::recurrence::{Problem, Recurrent, Saved, States, check_network};

functions! { |ctx, call|
    /// Where each unit's two matrices and two biases start in the weight, from 0, and last the count of the weight.
    nn recurrent_offsets {
        (layer: Table) -> "integer[]" => {
            let network = network(ctx, layer, DType::Float)?;
            check_network(&network)?;
            let starts = (0..network.units()).flat_map(|unit| network.parts(unit).map(|part| part.start));
            Ok(Value::list(starts.chain([network.weights()])))
        },
    }
    /// Runs over the input. Only training fills the reserve. Dropout draws from the generator in `noise`.
    nn recur for FLOAT {
        (
            output: Receiver, hidden: Receiver, cell: Receiver, reserve: Receiver, noise: OutMask,
            input: Tensor, weight: Tensor, layer: Table, training: bool
        ) => {
            let recurrent = Recurrent::new(ctx, problem(ctx, layer, input, weight)?)?;
            recurrent.forward([output, hidden, cell], training.then_some(reserve), noise)
        },
    }
    /// The gradients of `recur` with respect to its input and its initial states. It needs a fresh reserve.
    nn recur_grad_input for FLOAT {
        (
            grad_input: Receiver, grad_hidden: Receiver, grad_cell: Receiver, reserve: Tensor, noise: Mask,
            input: Tensor, weight: Tensor, layer: Table, output: Tensor, grad_output: Tensor
        ) => {
            let saved = Saved { output, reserve, noise };
            let last = states(layer, ["gradHiddenOutput", "gradCellOutput"])?;
            let recurrent = Recurrent::new(ctx, problem(ctx, layer, input, weight)?)?;
            recurrent.backward([grad_input, grad_hidden, grad_cell], &saved, grad_output, &last)
        },
    }
    /// Adds `scale` times the gradient of `recur` with respect to its weight. It follows `recur_grad_input`.
    nn recur_accumulate for FLOAT {
        (
            grad_weight: Tensor, reserve: Tensor, noise: Mask,
            input: Tensor, weight: Tensor, layer: Table, output: Tensor, scale: Scalar
        ) => {
            let recurrent = Recurrent::new(ctx, problem(ctx, layer, input, weight)?)?;
            recurrent.accumulate(&Saved { output, reserve, noise }, scale, grad_weight)
        },
    }
}

/// A field that is nil or false gives nothing.
fn field<R>(layer: lua::Table, name: &str, read: impl Fn(Arg) -> Result<R>) -> Result<Option<R>> {
    let mut found = None;
    layer.for_each(|key, value| {
        if matches!(key, Arg::String(key) if key == name.as_bytes()) && !matches!(value, Arg::Boolean(false)) {
            found = Some(read(value).map_err(|cause| Error::invalid(format_args!("{name}: {cause}")))?);
        }
        Ok(())
    })?;
    Ok(found)
}

/// The meaning of a field that holds one of cuDNN's names. The first is the default.
fn choice<R: Copy>(layer: lua::Table, name: &str, choices: &[(&str, R)]) -> Result<R> {
    let chosen = field(layer, name, |value| {
        match choices.iter().find(|(word, _)| matches!(value, Arg::String(given) if given == word.as_bytes())) {
            Some(&(_, meaning)) => Ok(meaning),
            None => bail!("{} expected", choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" or ")),
        }
    })?;
    Ok(chosen.unwrap_or(choices[0].1))
}

fn network(ctx: &Context, layer: lua::Table, dtype: DType) -> Result<Network> {
    use Cell::*;
    let count = |name| field(layer, name, |value| value.count()).map(Option::unwrap_or_default);
    let cells = [("CUDNN_RNN_RELU", Relu), ("CUDNN_RNN_TANH", Tanh), ("CUDNN_LSTM", Lstm), ("CUDNN_GRU", Gru)];
    Ok(Network {
        cell: choice(layer, "mode", &cells)?,
        dtype,
        inputs: count("inputSize")?,
        hidden: count("hiddenSize")?,
        layers: count("numLayers")?,
        directions: choice(layer, "bidirectional", &[("CUDNN_UNIDIRECTIONAL", 1), ("CUDNN_BIDIRECTIONAL", 2)])?,
        skips_input: choice(layer, "inputMode", &[("CUDNN_LINEAR_INPUT", false), ("CUDNN_SKIP_INPUT", true)])?,
        allows_tf32: ctx.allows_tf32.get().unwrap_or(true),
    })
}

fn states(layer: lua::Table, [hidden, cell]: [&'static str; 2]) -> Result<States> {
    let state = |name| field(layer, name, |value| value.tensor()).map(|state| (name, state));
    Ok([state(hidden)?, state(cell)?])
}

fn problem(ctx: &Context, layer: lua::Table, input: &Tensor, weight: &Tensor) -> Result<Problem> {
    let batches = field(layer, "batchSizes", |list| match list {
        Arg::Table(list) => list.items(|batch| batch.count()),
        other => Err(other.unexpected("table")),
    })?;
    Ok(Problem {
        network: network(ctx, layer, input.dtype())?,
        dropout: field(layer, "dropout", |value| value.number())?.unwrap_or(0.0),
        seed: field(layer, "seed", |value| value.integer())?.unwrap_or(0) as u64,
        input: input.clone(),
        batches,
        initial: states(layer, ["hiddenInput", "cellInput"])?,
        weight: weight.clone(),
    })
}
