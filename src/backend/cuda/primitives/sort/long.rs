//! Slices that are too long for one block.

use super::kernel::{DIGITS, Job, SortKernel, Stage, index_bytes, key_bytes};
use crate::backend::cuda::runtime::{DeviceBlock, Params, Stream, Width};
use crate::backend::sort::Slices;
use crate::error::Result;

/// The size of `Progress` in `kernels/sort/long.cuh`, rounded up to keep what follows aligned.
const PROGRESS_BYTES: usize = 128;

/// As `BINS` in `kernels/sort/select.cu`.
const BIN_BITS: u32 = 11;

impl Stream {
    /// A radix sort of all slices at once, a byte of the keys per pass.
    pub(super) fn sort_long(&self, job: &Job) -> Result<()> {
        let (count, passes) = (job.count(), job.slices.dtype.part().size());
        let counting = job.kernel(Stage::Count, 512, 8);
        // The larger a tile, the longer the runs that it writes.
        let sweep_with = |threads| job.kernel(Stage::Sweep, threads, if job.is_packed() { 16 } else { 12 });
        let sweep = Some(sweep_with(512)).filter(|large| large.fits(self.card)).unwrap_or_else(|| sweep_with(DIGITS));
        let tiles = job.length().div_ceil(sweep.tile());

        // Entries go back and forth between two buffers, of which the results' own memory can be the second.
        let (entries, index) = (count * job.length(), index_bytes(job.width()));
        let key_array = entries * key_bytes(job.slices.dtype);
        let (mut buffers, mut blocks) = ([[0; 2]; 2], [None, None]);
        for number in 0..(passes - 1).min(2) {
            buffers[number] = match results_as_buffer(job).filter(|_| number == 1) {
                Some(buffer) => buffer,
                None => {
                    let positions = key_array.next_multiple_of(8);
                    let block = blocks[number].insert(self.scratch(positions + entries * index)?);
                    [block.address().get(), block.address().get() + positions]
                }
            };
        }
        let totals_bytes = count * passes * DIGITS * index;
        let zeros = self.zeros(PROGRESS_BYTES + totals_bytes + count * tiles * DIGITS * index)?;
        let totals = zeros.address().get() + PROGRESS_BYTES;

        let (span, parts) = self.split(job, &counting);
        let launch = |kernel: &SortKernel, blocks: usize, pass: usize| {
            let mut params = Params::new();
            job.push(&mut params).push([zeros.address().get(), totals, totals + totals_bytes]).push(buffers);
            params.divider(Width::U64, tiles).push(span);
            self.launch(kernel, kernel.launch(blocks), params.push(pass as u32))
        };
        launch(&counting, count * parts, 0)?;
        (0..passes).try_for_each(|pass| launch(&sweep, count * tiles, pass))
    }

    /// A radix selection of one rank, which moves no element.
    pub(super) fn select_in_long(&self, job: &Job) -> Result<()> {
        let kernel = job.kernel(Stage::Select, 256, 8);
        let searches = self.zeros(job.count().saturating_mul(32 + (index_bytes(job.width()) << BIN_BITS)))?;
        let (span, parts) = self.split(job, &kernel);
        let digits = |field: usize, bits: u32| {
            (1..=bits.div_ceil(BIN_BITS)).map(move |digit| (field, bits.saturating_sub(digit * BIN_BITS)))
        };
        let key_bits = 8 * job.slices.dtype.part().size() as u32;
        let passes = digits(0, key_bits).chain(digits(1, job.length().ilog2() + 1)).chain([(1, 0)]);
        let mut settled = [0u64; 2];
        for (pass, (field, shift)) in passes.enumerate() {
            let mut params = Params::new();
            job.push(&mut params).push([searches.address().get(), span]).push(settled);
            params.push([pass as u32, shift, field as u32]);
            self.launch(&kernel, kernel.launch(job.count() * parts), &params)?;
            settled[field] = u64::MAX << shift;
        }
        Ok(())
    }

    /// Cuts slices into just enough parts to fill the card. Returns the span of a part, and the parts in a slice.
    fn split(&self, job: &Job, kernel: &SortKernel) -> (usize, usize) {
        let wanted = (self.card.multiprocessors * 2048 / kernel.threads).div_ceil(job.count());
        // A block counts in 32 bits.
        let span = job.length().div_ceil(wanted).min(1 << 30).next_multiple_of(kernel.tile());
        (span, job.length().div_ceil(span))
    }

    fn zeros(&self, bytes: usize) -> Result<DeviceBlock> {
        let block = self.scratch(bytes)?;
        self.set_bytes(block.address(), 0, bytes)?;
        Ok(block)
    }
}

/// The results as `Entries`, if they have room for every entry and no gaps that belong to others.
fn results_as_buffer(job: &Job) -> Option<[usize; 2]> {
    let Slices { dtype, values, indices, steps, ref outer, length, picks, .. } = *job.slices;
    let is_dense = |operand: usize| {
        let last: usize = outer.axes().iter().map(|axis| (axis.size - 1) * axis.strides[operand]).sum();
        picks == length && last + (length - 1) * steps[operand] + 1 == job.count() * length
    };
    if job.is_packed() {
        is_dense(2).then_some([indices.get(), 0])
    } else {
        (is_dense(1) && is_dense(2) && dtype.size() >= key_bytes(dtype)).then_some([values.get(), indices.get()])
    }
}
