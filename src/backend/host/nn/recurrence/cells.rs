//! One step of one sequence. Each slice has `hidden` numbers, or as many for each gate.

use super::Number;
use crate::backend::math::{larger, sigmoid, tanh};
use crate::backend::nn::recurrence::Cell;

/// `gates` comes with the input's share and leaves activated; `recurrent` is the state's share.
/// `kept` takes what the gradient needs: an LSTM's cell before the step, or a GRU's share of the candidate.
#[inline(always)]
pub fn step<A: Number>(kind: Cell, gates: &mut [A], recurrent: &[A], kept: &mut [A], hidden: &mut [A], cell: &mut [A]) {
    let n = hidden.len();
    let mut activate = |gate: usize, function: fn(A) -> A| {
        gates[gate * n..][..n].iter_mut().zip(&recurrent[gate * n..]).for_each(|(x, &y)| *x = function(*x + y));
    };
    match kind {
        Cell::Relu | Cell::Tanh => {
            if kind == Cell::Tanh {
                activate(0, tanh)
            } else {
                activate(0, |x| larger(x, A::zero()))
            }
            hidden.copy_from_slice(gates);
        }
        Cell::Lstm => {
            [0, 1, 3].into_iter().for_each(|gate| activate(gate, sigmoid));
            activate(2, tanh);
            kept.copy_from_slice(cell);
            for j in 0..n {
                cell[j] = gates[n + j] * cell[j] + gates[j] * gates[2 * n + j];
                hidden[j] = gates[3 * n + j] * tanh(cell[j]);
            }
        }
        Cell::Gru => {
            [0, 1].into_iter().for_each(|gate| activate(gate, sigmoid));
            kept.copy_from_slice(&recurrent[2 * n..]);
            for j in 0..n {
                let candidate = tanh(gates[2 * n + j] + gates[j] * kept[j]);
                gates[2 * n + j] = candidate;
                hidden[j] = candidate + gates[n + j] * (hidden[j] - candidate);
            }
        }
    }
}

/// The gradient of `step`, from its gates, what it kept and the hidden state before it, to the two shares.
///
/// `hidden` and `cell` hold the gradients of the states after the step, and are left with those of the states before
/// it, less what passes through the state's matrix.
#[inline(always)]
pub fn step_back<A: Number>(
    kind: Cell,
    [gates, kept, before]: [&[A]; 3],
    [of_input, of_state]: [&mut [A]; 2],
    hidden: &mut [A],
    cell: &mut [A],
) {
    let n = hidden.len();
    let (sigmoid_slope, tanh_slope) = (|y: A| y * (A::one() - y), |y: A| A::one() - y * y);
    for j in 0..n {
        let gradient = std::mem::replace(&mut hidden[j], A::zero());
        match kind {
            Cell::Relu => of_input[j] = if gates[j] > A::zero() { gradient } else { A::zero() },
            Cell::Tanh => of_input[j] = gradient * tanh_slope(gates[j]),
            Cell::Lstm => {
                let [input, forget, candidate, output] = [0, 1, 2, 3].map(|gate| gates[gate * n + j]);
                let squashed = tanh(forget * kept[j] + input * candidate);
                let of_cell = cell[j] + gradient * output * tanh_slope(squashed);
                of_input[j] = of_cell * candidate * sigmoid_slope(input);
                of_input[n + j] = of_cell * kept[j] * sigmoid_slope(forget);
                of_input[2 * n + j] = of_cell * input * tanh_slope(candidate);
                of_input[3 * n + j] = gradient * squashed * sigmoid_slope(output);
                cell[j] = of_cell * forget;
            }
            Cell::Gru => {
                let [reset, update, candidate] = [0, 1, 2].map(|gate| gates[gate * n + j]);
                let of_candidate = gradient * (A::one() - update) * tanh_slope(candidate);
                of_input[j] = of_candidate * kept[j] * sigmoid_slope(reset);
                of_input[n + j] = gradient * (before[j] - candidate) * sigmoid_slope(update);
                of_input[2 * n + j] = of_candidate;
                hidden[j] = gradient * update;
            }
        }
    }
    of_state.copy_from_slice(of_input);
    if kind == Cell::Gru {
        of_state[2 * n..].iter_mut().zip(gates).for_each(|(x, &reset)| *x = *x * reset);
    }
}
