//! The three passes of a recurrent network.

use super::{check_count, shaped};
use crate::backend::nn::recurrence::{Cell, Dropout, Found, Given, Network, Pass, Run};
use crate::backend::pointwise::table::ADD_SCALED;
use crate::class::Class;
use crate::context::{Context, Executor};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, Shape, bail, ensure};
use crate::layout::{Dims, same};
use crate::ops::copy::clone;
use crate::ops::output::Output;
use crate::ops::pointwise;
use crate::tensor::Tensor;

/// cuDNN counts in 32 bits.
const LARGEST: usize = i32::MAX as usize;

/// Hidden and cell states or their gradients, with their names. Those that are absent are 0.
pub type States = [(&'static str, Option<Tensor>); 2];

/// A network and its input, as a layer describes them.
pub struct Problem {
    pub network: Network,
    pub dropout: f64,
    pub seed: u64,
    /// Steps × sequences × features, or rows × features if there are `batches`.
    pub input: Tensor,
    pub batches: Option<Vec<usize>>,
    pub initial: States,
    pub weight: Tensor,
}

/// What `forward` has left for the other passes.
pub struct Saved<'a> {
    pub output: &'a Tensor,
    pub reserve: &'a Tensor,
    pub noise: &'a Tensor,
}

pub fn check_network(network: &Network) -> Result<()> {
    let Network { inputs, hidden, layers, directions, .. } = *network;
    ensure!(inputs.min(hidden).min(layers) > 0, "inputSize, hiddenSize and numLayers must be at least 1");
    ensure!(!network.skips_input || inputs == hidden, "an input that skips its matrices must have hiddenSize features");
    let bound = [4 * directions, layers, hidden, inputs.saturating_add(hidden.saturating_mul(3)).saturating_add(2)];
    ensure!(bound.into_iter().fold(1, usize::saturating_mul) < 1 << 48, "the network is too large");
    ensure!(inputs.max(network.gate_rows()).max(network.units()) <= LARGEST, "the network is too large");
    Ok(())
}

/// A problem that has passed its checks, with every tensor as the primitive wants it.
pub struct Recurrent<'a> {
    ctx: &'a Context,
    class: Class,
    problem: Problem,
    batches: Vec<usize>,
    output_sizes: Dims,
    state_sizes: [usize; 3],
}

fn is_packed(x: &Tensor) -> bool {
    x.is_contiguous() && (x.layout().offset() * x.dtype().size()).is_multiple_of(16)
}

fn packed(ctx: &Context, x: &Tensor) -> Result<Tensor> {
    if is_packed(x) { Ok(x.clone()) } else { clone(ctx, x) }
}

fn present(states: &States) -> impl Iterator<Item = &Tensor> {
    states.iter().filter_map(|(_, state)| state.as_ref())
}

fn given<'e>(on: &'e Executor, rows: &'e Tensor, states: &'e States) -> Result<Given<'e>> {
    let [hidden, cell] = states.each_ref().map(|(_, state)| state.as_ref().map(|state| on.read(state)).transpose());
    Ok(Given { rows: on.read(rows)?, states: [hidden?, cell?] })
}

fn found<'e>(on: &'e Executor, [rows, hidden, cell]: &'e [Output; 3]) -> Result<Found<'e>> {
    Ok(Found { rows: on.write(rows)?, states: [on.write(hidden)?, on.write(cell)?] })
}

impl<'a> Recurrent<'a> {
    pub fn new(ctx: &'a Context, mut problem: Problem) -> Result<Recurrent<'a>> {
        let (network, sizes) = (problem.network, problem.input.sizes());
        check_network(&network)?;
        ensure!((0.0..=1.0).contains(&problem.dropout), "dropout must be from 0 to 1, not {}", problem.dropout);
        ensure!(problem.input.count() <= LARGEST, "the input is too large: {}", Shape(sizes));
        let batches = match (problem.batches.take(), sizes) {
            (None, &[steps, batch, _]) => vec![batch; steps],
            (None, _) => bail!("input must have 3 dimensions: seqLength, miniBatch, inputSize"),
            (Some(batches), &[rows, _]) => {
                let descend = batches.is_sorted_by(|a, b| a >= b) && batches.last() > Some(&0);
                ensure!(descend, "the batch sizes of a packed input must be positive, and never grow");
                let total = batches.iter().copied().fold(0, usize::saturating_add);
                ensure!(total == rows, "the batch sizes add up to {total}, but the packed input has {rows} rows");
                batches
            }
            (Some(_), _) => bail!("packed input must have two dimensions: sum(sequence lengths), inputSize"),
        };
        let mut output_sizes = Dims::from_slice(sizes);
        let features = std::mem::replace(&mut output_sizes[sizes.len() - 1], network.outputs());
        ensure!(features == network.inputs, "input must have {} features, but has {features}", network.inputs);
        check_count("weight", &problem.weight, &[network.weights()])?;
        (problem.input, problem.weight) = (packed(ctx, &problem.input)?, packed(ctx, &problem.weight)?);
        let (class, state_sizes) = (problem.input.class(), [network.units(), batches[0], network.hidden]);
        let mut recurrent = Recurrent { ctx, class, problem, batches, output_sizes, state_sizes };
        recurrent.problem.initial = recurrent.checked(&recurrent.problem.initial)?;
        Ok(recurrent)
    }

    fn checked(&self, states: &States) -> Result<States> {
        let (mut states, sizes) = (states.clone(), &self.state_sizes);
        states[1].1.take_if(|_| self.problem.network.cell != Cell::Lstm);
        for (name, state) in &mut states {
            let Some(state) = state else { continue };
            let (class, own) = (state.class(), Shape(state.sizes()));
            ensure!(class == self.class, "{name} must be a {}, not a {class}", self.class);
            ensure!(same(state.sizes(), sizes), "{name} must be {}, but is {own}", Shape(sizes));
            *state = packed(self.ctx, state)?;
        }
        Ok(states)
    }

    fn drops_out(&self) -> bool {
        self.problem.dropout > 0.0 && self.problem.network.layers > 1
    }

    fn run<'e>(&'e self, on: &'e Executor, noise: &'e Tensor) -> Result<Run<'e>> {
        let mut run = Run { network: self.problem.network, batches: &self.batches, dropout: None };
        if self.drops_out() {
            ensure!(self.is_noise(noise)?, "the dropout has changed since the forward pass");
            run.dropout = Some(Dropout { chance: self.problem.dropout as f32, noise: on.write(noise)?.address });
        }
        Ok(run)
    }

    fn is_noise(&self, noise: &Tensor) -> Result<bool> {
        let is_bytes = noise.class() == self.class.with(DType::Byte) && is_packed(noise);
        Ok(is_bytes && noise.count() == self.ctx.on(self.class)?.noise_bytes()?)
    }

    fn reserve_count(&self, noise: &Tensor) -> Result<usize> {
        let on = self.ctx.on(self.class)?;
        Ok(on.reserve_bytes(&self.run(&on, noise)?)?.div_ceil(self.class.dtype.size()).max(1))
    }

    /// Results for rows of these sizes and for both states, apart from each other and from all that is read.
    fn outputs(&self, results: [&mut Tensor; 3], sizes: &[usize], more: &[&Tensor]) -> Result<[Output; 3]> {
        let Problem { input, weight, initial, network, .. } = &self.problem;
        let output = |result, sizes: &[usize], others: &[&Tensor]| {
            let read: Vec<_> = present(initial).chain([input, weight]).chain([more, others].concat()).collect();
            Output::such_that(self.ctx, result, self.class, sizes, &read, is_packed)
        };
        let [rows, hidden, cell] = results;
        let rows = output(rows, sizes, &[])?;
        let hidden = output(hidden, &self.state_sizes, &[&rows])?;
        let cell = output(cell, &self.state_sizes, &[&rows, &hidden])?;
        if network.cell != Cell::Lstm {
            pointwise::fill(self.ctx, &cell, Scalar::ZERO)?;
        }
        Ok([rows, hidden, cell])
    }

    /// Sets the output and the last states. Only training has a reserve. Dropout seeds `noise` unless it has before.
    pub fn forward(&self, results: [&mut Tensor; 3], reserve: Option<&mut Tensor>, noise: &mut Tensor) -> Result<()> {
        let (ctx, Problem { input, weight, initial, seed, .. }) = (self.ctx, &self.problem);
        if self.drops_out() && !self.is_noise(noise)? {
            let bytes = ctx.on(self.class)?.noise_bytes()?;
            *noise = Tensor::new(ctx, self.class.with(DType::Byte), &[bytes])?;
            let on = ctx.on(self.class)?;
            // SAFETY: the noise has just been made with this size.
            unsafe { on.seed_noise(on.write(noise)?.address, *seed)? };
        }
        let outputs = self.outputs(results, &self.output_sizes, &[noise])?;
        let others: Vec<_> =
            outputs.iter().map(|x| &**x).chain([input, weight, noise]).chain(present(initial)).collect();
        let reserve = match reserve {
            Some(x) => Some(Output::such_that(ctx, x, self.class, &[self.reserve_count(noise)?], &others, is_packed)?),
            None => None,
        };
        let on = ctx.on(self.class)?;
        let (run, room) = (self.run(&on, noise)?, reserve.as_deref().map(|reserve| on.write(reserve)).transpose()?);
        // SAFETY: `new` has checked and packed what is read, and the outputs are packed, sized and apart.
        unsafe { on.recur(&run, on.read(weight)?, given(&on, input, initial)?, found(&on, &outputs)?, room)? };
        outputs.into_iter().chain(reserve).try_for_each(|output| output.commit(ctx))
    }

    /// The output of the forward pass, packed, once the reserve is seen to suit and to be apart from these too.
    fn check_saved(&self, saved: &Saved, others: &[&Tensor]) -> Result<Tensor> {
        let (Saved { output, reserve, noise }, Problem { input, weight, initial, .. }) = (saved, &self.problem);
        let suits = is_packed(reserve) && reserve.count() == self.reserve_count(noise)?;
        ensure!(suits && same(output.sizes(), &self.output_sizes), "the last forward pass had another input");
        let mut all = present(initial).chain([input, weight, output]).chain(others.iter().copied());
        ensure!(!all.any(|other| other.overlaps(reserve)), "the reserve shares memory with another tensor");
        packed(self.ctx, output)
    }

    /// Sets the gradients of the input and of the initial states. It spends the reserve, but for `accumulate`.
    pub fn backward(
        &self,
        results: [&mut Tensor; 3],
        saved: &Saved,
        grad_output: &Tensor,
        last: &States,
    ) -> Result<()> {
        let (ctx, Problem { input, weight, initial, .. }) = (self.ctx, &self.problem);
        let grad_output = packed(ctx, &*shaped(ctx, "gradOutput", grad_output, &self.output_sizes)?)?;
        let last = self.checked(last)?;
        let gradients: Vec<_> = present(&last).chain([&grad_output]).collect();
        let output = self.check_saved(saved, &gradients)?;
        let read = [&gradients[..], &[&output, saved.reserve, saved.noise]].concat();
        let outputs = self.outputs(results, input.sizes(), &read)?;
        let on = ctx.on(self.class)?;
        let pass =
            Pass { input: given(&on, input, initial)?, output: on.read(&output)?, reserve: on.update(saved.reserve)? };
        let (from, into) = (given(&on, &grad_output, &last)?, found(&on, &outputs)?);
        // SAFETY: as in `forward`, and the reserve has its size and is apart.
        unsafe { on.recur_back(&self.run(&on, saved.noise)?, &pass, on.read(weight)?, from, into)? };
        outputs.into_iter().try_for_each(|output| output.commit(ctx))
    }

    /// Adds `scale` times the gradient of the weight to `total`. It follows `backward`.
    pub fn accumulate(&self, saved: &Saved, scale: Scalar, total: &Tensor) -> Result<()> {
        let (ctx, Problem { input, initial, network, .. }) = (self.ctx, &self.problem);
        check_count("gradWeight", total, &[network.weights()])?;
        let output = self.check_saved(saved, &[total])?;
        let is_apart = !present(initial).chain([input, &output]).any(|other| other.overlaps(total));
        let is_direct = scale.to::<f64>() == 1.0 && is_packed(total) && is_apart;
        let sums = if is_direct { total.clone() } else { Tensor::new(ctx, self.class, total.sizes())? };
        if !is_direct {
            pointwise::fill(ctx, &sums, Scalar::ZERO)?;
        }
        let on = ctx.on(self.class)?;
        let pass =
            Pass { input: given(&on, input, initial)?, output: on.read(&output)?, reserve: on.write(saved.reserve)? };
        // SAFETY: as in `backward`, and the sums are packed and apart.
        unsafe { on.add_recurrent_gradient(&self.run(&on, saved.noise)?, &pass, on.update(&sums)?)? };
        if is_direct {
            Ok(())
        } else {
            pointwise::apply(ctx, &ADD_SCALED, &mut total.clone(), &[total, &sums], &[scale])
        }
    }
}
