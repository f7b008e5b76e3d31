//! Slices that are too long for one block.

use super::kernel::{DIGITS, Job, SortKernel, Stage, key_bytes};
use super::stages::{BIN_BITS, Buffer, PROGRESS_BYTES, Radix, RadixParams, SEARCH_HEAD_BYTES, Select, SelectParams};
use crate::backend::cuda::runtime::{DeviceBlock, Stream};
use crate::backend::sort::Slices;
use crate::error::Result;

impl Stream {
    /// A radix sort of all slices at once, a byte of the keys per pass.
    pub(super) fn sort_long(&self, job: &Job) -> Result<()> {
        let (count, passes) = (job.count(), job.slices.dtype.part().size());
        let counting = job.kernel(Radix::Count, 512, 8);
        // The larger a tile, the longer the runs that it writes.
        let sweep_with = |threads| job.kernel(Radix::Sweep, threads, if job.is_packed() { 16 } else { 12 });
        let mut sweep =
            Some(sweep_with(512)).filter(|large| large.fits(self.card)).unwrap_or_else(|| sweep_with(DIGITS));
        sweep.keys_only = !job.slices.needs_indices && !job.slices.dtype.is_complex();
        let tiles = job.length().div_ceil(sweep.tile());

        // Entries go back and forth between two buffers, of which the results' own memory can be the second.
        let (entries, index) = (count * job.length(), job.width().bytes());
        let key_array = entries * key_bytes(job.slices.dtype);
        let (needed, positions) = ((passes - 1).min(2), key_array.next_multiple_of(8));
        let in_results = results_as_buffer(job).filter(|_| needed == 2);
        let block = |is_needed: bool| is_needed.then(|| self.scratch(positions + entries * index)).transpose();
        let blocks = [block(needed > 0)?, block(needed > 1 && in_results.is_none())?];
        let [first, second] = blocks.each_ref().map(|block| {
            let keys = block.as_ref().map(DeviceBlock::address);
            Buffer { keys, positions: keys.map(|keys| keys.offset(positions)) }
        });
        let buffers = [first, in_results.unwrap_or(second)];
        let totals_bytes = count * passes * DIGITS * index;
        let zeros = self.zeros(PROGRESS_BYTES + totals_bytes + count * tiles * DIGITS * index)?;
        let totals = zeros.address().offset(PROGRESS_BYTES);

        let (span, parts) = self.split(job, &counting);
        let launch = |kernel: &SortKernel<Radix>, blocks: usize, pass: usize| {
            let params = RadixParams {
                job: job.params(),
                progress: zeros.address(),
                totals,
                reports: totals.offset(totals_bytes),
                buffers: &buffers,
                tiles,
                span,
                pass: pass as u32,
            };
            self.launch(kernel, kernel.launch(blocks), &params)
        };
        launch(&counting, count * parts, 0)?;
        (0..passes).try_for_each(|pass| launch(&sweep, count * tiles, pass))
    }

    /// A radix selection of one rank, which moves no element.
    pub(super) fn select_in_long(&self, job: &Job) -> Result<()> {
        let kernel = job.kernel(Select, 256, 8);
        let searches = self.zeros(job.count().saturating_mul(SEARCH_HEAD_BYTES + (job.width().bytes() << BIN_BITS)))?;
        let (span, parts) = self.split(job, &kernel);
        let digits = |field: usize, bits: u32| {
            (1..=bits.div_ceil(BIN_BITS)).map(move |digit| (field, bits.saturating_sub(digit * BIN_BITS)))
        };
        let key_bits = 8 * job.slices.dtype.part().size() as u32;
        let passes = digits(0, key_bits).chain(digits(1, job.length().ilog2() + 1)).chain([(1, 0)]);
        let mut settled = [0u64; 2];
        for (pass, (field, shift)) in passes.enumerate() {
            let params = SelectParams {
                job: job.params(),
                searches: searches.address(),
                span,
                key_mask: settled[0],
                position_mask: settled[1],
                pass: pass as u32,
                shift,
                is_on_position: field == 1,
            };
            self.launch(&kernel, kernel.launch(job.count() * parts), &params)?;
            settled[field] = u64::MAX << shift;
        }
        Ok(())
    }

    /// Cuts slices into just enough parts to fill the card. Returns the span of a part, and the parts in a slice.
    fn split(&self, job: &Job, kernel: &SortKernel<impl Stage>) -> (usize, usize) {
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

/// The results as a buffer, if they have room for every entry and no gaps that belong to others.
fn results_as_buffer<'a>(job: &'a Job) -> Option<Buffer<'a>> {
    let Slices { dtype, values, indices, steps, ref outer, length, picks, .. } = *job.slices;
    let is_dense = |operand: usize| {
        let last: usize = outer.axes().iter().map(|axis| (axis.size - 1) * axis.strides[operand]).sum();
        picks == length && last + (length - 1) * steps[operand] + 1 == job.count() * length
    };
    if job.is_packed() {
        is_dense(2).then_some(Buffer { keys: Some(indices), positions: None })
    } else {
        (is_dense(1) && is_dense(2) && dtype.size() >= key_bytes(dtype))
            .then_some(Buffer { keys: Some(values), positions: Some(indices) })
    }
}
