//! Pointwise programs on the host. Formulas see contiguous runs; other operands pass through small tiles.

use std::mem::MaybeUninit;
use std::ops::Range;

use bytemuck::Pod;

use super::bypass::{self, Bypass};
use super::search::any_in_runs;
use super::simd::{prefetch_bytes, vectorised};
use super::strided::{Patch, convert, copy_patch};
use super::{Host, threads};
use crate::backend::View;
use crate::backend::math::series;
use crate::backend::pointwise::{Form, MAX_INPUTS, MAX_SCALARS, Op, Pointwise, Program, Scalars, Step, table};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::{Axis, Walk};

const TILE_BYTES: usize = 16 << 10;

/// Contiguous runs for one formula. Each input is the output itself or apart from it.
pub struct Lanes {
    count: usize,
    output: usize,
    inputs: [usize; MAX_INPUTS],
    scalars: [[u8; 16]; MAX_SCALARS],
}

impl Lanes {
    /// The most elements that are better run in one go than shared among threads.
    pub const DIRECT: usize = threads::GRAIN;

    /// Runs shorter than this gain nothing from vector instructions.
    pub const SHORT: usize = 32;

    /// Runs a formula in `dtype` over `count` elements.
    ///
    /// # Safety
    /// The inputs must be live runs of that type, and the output one of the value's type.
    #[inline(always)]
    pub unsafe fn run(
        op: &Op,
        dtype: DType,
        scalars: &[Scalar],
        count: usize,
        output: usize,
        inputs: [usize; MAX_INPUTS],
    ) {
        let mut lanes = Lanes { count, output, inputs, scalars: [[0; 16]; MAX_SCALARS] };
        for (bytes, scalar) in lanes.scalars.iter_mut().zip(scalars).take(op.scalars.len()) {
            *bytes = scalar.to_bytes(dtype);
        }
        if count < Lanes::SHORT || dtype != DType::Float || !lanes.map_moderate_angles(op) {
            (op.host)(dtype, &lanes);
        }
    }

    /// The circular functions of floats make a call for a huge angle, which bars vector code. Where no angle is huge,
    /// this runs them without it, to the same bits. It tells whether it has.
    fn map_moderate_angles(&self, op: &Op) -> bool {
        if ![&table::SIN, &table::COS, &table::TAN].contains(&op) {
            return false;
        }
        // SAFETY: lanes exist only within `run`, whose caller vouches for them, and which has checked their type.
        let angles = unsafe { std::slice::from_raw_parts(self.inputs[0] as *const f32, self.count) };
        if any_in_runs(angles, angles, |x, _| !series::is_moderate(x)) {
            return false;
        } else if op == &table::SIN {
            self.map::<f32, f32, 1>(
                #[inline(always)]
                |[x, ..], _| series::sine(x),
            );
        } else if op == &table::COS {
            self.map::<f32, f32, 1>(
                #[inline(always)]
                |[x, ..], _| series::cosine(x),
            );
        } else {
            self.map::<f32, f32, 1>(
                #[inline(always)]
                |[x, ..], _| series::tangent(x),
            );
        }
        true
    }

    /// The loop behind every row of the table. `T` and `Out` are the step's type and its value's type.
    #[inline(always)]
    pub fn map<T: Pod, Out, const INPUTS: usize>(&self, formula: impl Fn([T; MAX_INPUTS], [T; MAX_SCALARS]) -> Out) {
        // The compiler's vector loop is taken for an input that is the output only where it can see that they are one.
        if const { size_of::<T>() == size_of::<Out>() && size_of::<T>() == size_of::<f32>() && INPUTS > 0 } {
            if self.inputs[0] == self.output {
                return self.each::<T, Out, INPUTS, 0>(formula);
            } else if const { INPUTS > 1 } && self.inputs[1] == self.output {
                return self.each::<T, Out, INPUTS, 1>(formula);
            }
        }
        self.each::<T, Out, INPUTS, MAX_INPUTS>(formula);
    }

    /// Whether `map` has vector code for this input when it alone is the output.
    #[inline(always)]
    pub fn suits_in_place(dtype: DType, input: usize) -> bool {
        dtype.size() == size_of::<f32>() && input < 2
    }

    /// Input `OWN`, if there is such a one, is the output.
    #[inline(always)]
    fn each<T: Pod, Out, const INPUTS: usize, const OWN: usize>(
        &self,
        formula: impl Fn([T; MAX_INPUTS], [T; MAX_SCALARS]) -> Out,
    ) {
        let scalar = |i: usize| bytemuck::pod_read_unaligned::<T>(&self.scalars[i][..size_of::<T>()]);
        let (scalars, count, output, inputs) =
            ([scalar(0), scalar(1)], self.count, self.output as *mut Out, self.inputs);
        vectorised(
            #[inline(always)]
            move || {
                for i in 0..count {
                    let (mut values, mut input) = ([scalars[0]; MAX_INPUTS], 0);
                    // SAFETY: lanes exist only within `run`, whose caller vouches for them.
                    unsafe {
                        while input < INPUTS {
                            values[input] =
                                *if input == OWN { output as *const T } else { inputs[input] as *const T }.add(i);
                            input += 1;
                        }
                        *output.add(i) = formula(values, scalars);
                    }
                }
            },
        );
    }
}

impl Pointwise for Host {
    unsafe fn pointwise(&self, program: &Program) -> Result<()> {
        if run_as_one_tile(program) {
            return Ok(());
        }
        let (serial, parallel) = View::walk(program.operands).partition(program.serial_dims);
        let tiling = Tiling::new(program, parallel.ordered_by(program.leader()).merged());
        let grain = threads::GRAIN.div_ceil(tiling.shape[0] * tiling.shape[1]);
        for position in 0..serial.count() {
            let origins = serial.offsets(position);
            threads::for_ranges(tiling.count(), grain, &|tiles| tiling.run(program, &origins, tiles));
        }
        Ok(())
    }
}

/// The size of the widest of a program's types.
fn widest(program: &Program) -> usize {
    let types = program.operands.iter().map(|view| view.dtype).chain(program.steps.iter().map(|step| step.dtype));
    types.map(|dtype| dtype.size()).fold(1, usize::max)
}

/// Runs a program on vectors or matrices that fit one tile, which takes less time than planning. Tells whether it has.
fn run_as_one_tile(program: &Program) -> bool {
    /// Tiles of this size fit one page of the stack. Each further page would have to be probed.
    const SMALL_TILE_BYTES: usize = 512;
    let leader = &program.operands[program.leader()];
    let Some(last) = leader.rank().checked_sub(1) else { return false };
    let previous = last.saturating_sub(1);
    let is_by_columns = leader.sizes[last] == 1 || leader.strides[previous] < leader.strides[last];
    let dims @ [down, across] = if is_by_columns { [last, previous] } else { [previous, last] };
    let shape = [if down == across { 1 } else { leader.sizes[down] }, leader.sizes[across]];
    let bytes = leader.count().saturating_mul(widest(program));
    if !program.serial_dims.is_empty() || bytes > TILE_BYTES || leader.count() > shape[0] * shape[1] {
        return false;
    }
    // SAFETY: the other dimensions have size 1, and the operands fit the tile.
    unsafe {
        match bytes {
            ..=SMALL_TILE_BYTES => run_matrices::<SMALL_TILE_BYTES>(program, dims, shape),
            _ => run_matrices::<TILE_BYTES>(program, dims, shape),
        }
    }
    true
}

/// # Safety
/// The operands are matrices of this shape along two of their dimensions, and none has more than so many bytes in any
/// of the program's types.
#[inline(never)]
unsafe fn run_matrices<const BYTES: usize>(program: &Program, [down, across]: [usize; 2], shape: [usize; 2]) {
    let patch = |operand: usize| {
        let View { address, strides, .. } = program.operands[operand];
        Patch { address: address.get(), down: strides[down], across: strides[across] }
    };
    let mut buffers = MaybeUninit::<Buffers<BYTES>>::uninit();
    let buffers = (buffers.as_mut_ptr() as usize, BYTES);
    for (step, scalars) in program.steps.iter().zip(program.scalars) {
        // SAFETY: the caller's promise.
        unsafe { run_step(program.operands, step, scalars, &patch, shape, buffers, None) };
    }
}

/// Covers the positions with small matrices: `across` is the innermost axis, `down` one other, `outer` the rest.
struct Tiling {
    outer: Walk,
    down: Axis,
    across: Axis,
    shape: [usize; 2],
    /// Whether the result is written past the cache.
    bypasses: bool,
}

impl Tiling {
    fn new(program: &Program, mut outer: Walk) -> Tiling {
        let capacity = TILE_BYTES / widest(program);
        let across = outer.remove_innermost();
        let transposed = (0..program.operands.len()).find_map(|operand| outer.finer_axis(operand, &across));
        let down = match transposed.or(outer.rank().checked_sub(1)) {
            Some(axis) => outer.remove(axis),
            None => Axis { size: 1, strides: across.strides.clone() },
        };
        let width = across.size.min(if transposed.is_some() { capacity / down.size.min(64) } else { capacity });
        // Long rows are worked on where they lie, one at a time.
        let height = if transposed.is_none() && width >= 256 { 1 } else { down.size.min(capacity / width) };
        // Functions of one input are mostly bound by arithmetic, and lose by it.
        let gains_from_bypass = |step: &Step| {
            let output = usize::from(step.output);
            let result = &program.operands[output];
            across.strides[output] == 1
                && step.op.form != Form::X
                && result.dtype == step.op.value_type(step.dtype)
                && step.inputs().all(|input| input != output)
                && width * result.dtype.size() >= bypass::MIN_RUN_BYTES
                && bypass::pays(result.count() * result.dtype.size())
        };
        let bypasses = program.serial_dims.is_empty() && matches!(program.steps, [step] if gains_from_bypass(step));
        Tiling { outer, down, across, shape: [height, width], bypasses }
    }

    fn grid(&self) -> [usize; 2] {
        [self.down.size.div_ceil(self.shape[0]), self.across.size.div_ceil(self.shape[1])]
    }

    fn count(&self) -> usize {
        self.outer.count() * self.grid()[0] * self.grid()[1]
    }

    fn run(&self, program: &Program, origins: &[usize], tiles: Range<usize>) {
        let mut buffers = MaybeUninit::<Buffers<TILE_BYTES>>::uninit();
        let buffers = (buffers.as_mut_ptr() as usize, TILE_BYTES);
        let ([rows, columns], bypass) = (self.grid(), self.bypasses.then(|| Bypass));
        for tile in tiles {
            let (top, left) = (tile / columns % rows * self.shape[0], tile % columns * self.shape[1]);
            let shape = [self.shape[0].min(self.down.size - top), self.shape[1].min(self.across.size - left)];
            let offsets = self.outer.offsets(tile / columns / rows);
            let patch = |operand: usize| {
                let view = &program.operands[operand];
                let (down, across) = (self.down.strides[operand], self.across.strides[operand]);
                let offset = origins[operand] + offsets[operand] + top * down + left * across;
                Patch { address: view.address.get() + offset * view.dtype.size(), down, across }
            };
            for (step, scalars) in program.steps.iter().zip(program.scalars) {
                // SAFETY: the patches lie within the operands, no other tile writes them, and a tile fits a buffer.
                unsafe { run_step(program.operands, step, scalars, &patch, shape, buffers, bypass.as_ref()) };
            }
        }
    }
}

/// A tile for each input, one for the value, and one for elements on their way to or from another type.
#[repr(align(64))]
struct Buffers<const BYTES: usize> {
    _tiles: [[u8; BYTES]; MAX_INPUTS + 2],
}

/// # Safety
/// `patch` must give live memory of this shape for each operand, and `buffers` the address of a `Buffers` and the
/// size of its tiles. With a bypass, the output must be as `run_past_cache` needs it.
unsafe fn run_step(
    operands: &[View],
    step: &Step,
    scalars: &Scalars,
    patch: &dyn Fn(usize) -> Patch,
    shape: [usize; 2],
    (buffers, tile_bytes): (usize, usize),
    bypass: Option<&Bypass>,
) {
    let count = shape[0] * shape[1];
    let buffer = |number: usize| Patch::packed(buffers + number * tile_bytes, shape[1]);
    let (value_buffer, spare) = (buffer(MAX_INPUTS), buffer(MAX_INPUTS + 1));
    let (output, output_type) = (patch(step.output.into()), operands[usize::from(step.output)].dtype);
    let mut inputs = [0; MAX_INPUTS];

    // SAFETY: the caller's promise. Each copy has a buffer on one side, or a source that is apart from the output.
    unsafe {
        for (number, operand) in step.inputs().enumerate() {
            let (mut input, dtype, own) = (patch(operand), operands[operand].dtype, buffer(number));
            let may_be_output = Lanes::suits_in_place(dtype, number)
                && [dtype, step.op.value_type(dtype)] == [step.dtype, output_type]
                && !inputs.contains(&output.address);
            if !input.is_packed(shape) || input.address == output.address && !may_be_output {
                let tile = if dtype == step.dtype { own } else { spare };
                copy_patch(tile, input, shape, dtype.size());
                input = tile;
            }
            if dtype != step.dtype {
                convert((own.address, step.dtype), (input.address, dtype), count);
                input = own;
            }
            inputs[number] = input.address;
        }

        if let Some(bypass) = bypass {
            return run_past_cache(step, scalars, inputs, output, shape, value_buffer.address, bypass);
        }

        let (value_type, in_place) = (step.op.value_type(step.dtype), output.is_packed(shape));
        let mut value = inputs[0];
        if step.op != &table::COPY {
            value = if in_place && value_type == output_type { output.address } else { value_buffer.address };
            Lanes::run(step.op, step.dtype, scalars, count, value, inputs);
        }
        if value_type != output_type {
            let converted = if in_place { output.address } else { spare.address };
            convert((converted, output_type), (value, value_type), count);
            value = converted;
        }
        if value != output.address {
            copy_patch(output, Patch::packed(value, shape[1]), shape, output_type.size());
        }
    }
}

/// Computes and stores in short pieces, so that reading, arithmetic and writing overlap.
///
/// # Safety
/// `inputs` must be packed tiles of the step's type, and `buffer` a free tile. The output must have the value's type
/// and contiguous rows, and be left alone while the bypass lasts.
unsafe fn run_past_cache(
    step: &Step,
    scalars: &Scalars,
    inputs: [usize; MAX_INPUTS],
    output: Patch,
    [height, width]: [usize; 2],
    buffer: usize,
    bypass: &Bypass,
) {
    const PIECE_BYTES: usize = 1024;
    let (input_size, value_size) = (step.dtype.size(), step.op.value_type(step.dtype).size());
    let piece = PIECE_BYTES / input_size;
    for (row, left) in (0..height).flat_map(|row| (0..width).step_by(piece).map(move |left| (row, left))) {
        let (count, inputs) = (piece.min(width - left), inputs.map(|input| input + (row * width + left) * input_size));
        inputs[..step.op.inputs.len()]
            .iter()
            .for_each(|input| prefetch_bytes(input + 2 * PIECE_BYTES, count * input_size));
        let target = output.address + (row * output.down + left) * value_size;
        // SAFETY: the caller's promise, and the piece lies within the tile.
        unsafe {
            let mut value = inputs[0];
            if step.op != &table::COPY {
                Lanes::run(step.op, step.dtype, scalars, count, buffer, inputs);
                value = buffer;
            }
            bypass.copy(target as *mut u8, value as *const u8, count * value_size);
        }
    }
}
