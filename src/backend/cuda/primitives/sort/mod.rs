//! Sorting on a card: choosing a method by the length of the slices and the number of picks.

mod kernel;
mod long;
mod stages;

use crate::backend::cuda::runtime::{MAX_THREADS, Stream, WARP};
use crate::backend::sort::{Slices, Sort};
use crate::backend::{Address, AddressMut};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Walk;
use kernel::{Chosen, Job, SortKernel};
use stages::{Leaders, LeadersParams, RUN_BYTES, Runs, RunsParams, Whole, WholeParams};

/// The longest slice that one warp sorts in its registers.
const SHORT: usize = 512;

/// Up to this many elements, one launch that sorts them all is quicker than several that sort few.
const SMALL: usize = 1 << 20;

impl Sort for Stream {
    unsafe fn sort(&self, slices: &Slices, first: usize, descending: bool) -> Result<()> {
        let job = Job::new(slices, first, descending);
        let is_long = self.block_kernel(&job).is_none();
        let is_large = is_long || slices.length > SHORT / 4 && job.count() * slices.length > SMALL;
        if is_large && first + slices.picks <= slices.length / 24 {
            self.sort_best_groups(job)
        } else if is_long && slices.picks == 1 {
            self.select_in_long(&job)
        } else {
            self.sort_all(&job)
        }
    }

    unsafe fn longest_runs(&self, slices: &Slices, origins: Address) -> Result<()> {
        let job = Job::new(slices, 0, false);
        let kernel = job.kernel(Runs, 256, 1);
        let span = slices.length.isqrt().next_multiple_of(32 * WARP);
        let parts = slices.length.div_ceil(span);
        let runs = (parts > 1).then(|| self.scratch(RUN_BYTES * parts * job.count())).transpose()?;
        let launch = |span: usize, parts: usize, reads_runs: bool| {
            let team = span.min(slices.length).div_ceil(4).next_power_of_two().min(WARP);
            let params = RunsParams {
                job: job.params(),
                origins,
                runs: runs.as_ref().map(|runs| runs.address()),
                span,
                parts,
                team_bits: team.ilog2(),
                reads_runs,
            };
            self.launch(&kernel, kernel.launch((job.count() * parts * team).div_ceil(kernel.threads)), &params)
        };
        launch(span, parts, false)?;
        if parts > 1 { launch(parts, 1, true) } else { Ok(()) }
    }
}

impl Stream {
    fn sort_all(&self, job: &Job) -> Result<()> {
        let params = WholeParams { job: job.params() };
        if job.length() <= SHORT {
            let padded = job.length().next_power_of_two().max(4);
            let items = padded.min(8).max(padded / WARP);
            let kernel = job.kernel(Whole::Short { team: padded / items }, 128, items);
            self.launch(&kernel, kernel.launch(job.count().div_ceil(kernel.tile() / padded)), &params)
        } else if let Some(kernel) = self.block_kernel(job) {
            self.launch(&kernel, kernel.launch(job.count()), &params)
        } else {
            self.sort_long(job)
        }
    }

    /// The kernel that sorts a slice within one block, if it fits.
    fn block_kernel(&self, job: &Job) -> Option<SortKernel<Whole>> {
        let items = if job.is_packed() { 16 } else { 8 };
        let kernel = job.kernel(Whole::Block, job.length().div_ceil(items).next_power_of_two(), items);
        (kernel.threads <= MAX_THREADS && kernel.fits(self.card)).then_some(kernel)
    }

    /// The first k elements of a slice all lie in the k groups of neighbours whose own first elements come first.
    /// So one pass finds each group's leader, and only the leaders and then those groups are sorted.
    fn sort_best_groups(&self, job: Job) -> Result<()> {
        let (count, k) = (job.count(), job.first + job.slices.picks);
        // About as many leaders as elements in the chosen groups.
        let job = Job { group_bits: (job.slices.length / k).ilog2().div_ceil(2).clamp(2, 7), ..job };
        let (groups, real) = (job.slices.length.div_ceil(1 << job.group_bits), job.slices.dtype.part());
        let scratch = self.scratch(count * (3 * 8 * k + real.size() * groups))?;
        let [by_leader, chosen, unused, leaders] = [0, 1, 2, 3].map(|n| scratch.address().offset(n * 8 * k * count));

        let kernel = job.kernel(Leaders, 256, 16);
        let warps = job.slices.length.div_ceil(WARP * kernel.items);
        let params = LeadersParams { job: job.params(), leaders, groups, warps_per_slice: warps };
        self.launch(&kernel, kernel.launch((count * warps * WARP).div_ceil(kernel.threads)), &params)?;

        let rows = |dtype: DType, [x, values, indices]: [_; 3], length: usize| {
            let outer = Walk::new(&[count], [&[length][..], &[k], &[k]]);
            let (x, steps) = (AddressMut::read_only(x), [1; 3]);
            Slices { dtype, x, values, indices, steps, outer, length, picks: k, needs_indices: true }
        };
        // SAFETY: the rows are apart, within the scratch.
        unsafe {
            self.sort(&rows(real, [leaders, unused, by_leader], groups), 0, job.descending)?;
            // Back into the order of the slice, on which ties depend.
            self.sort(&rows(DType::Long, [by_leader, chosen, unused], k), 0, false)?;
        }
        self.sort_all(&Job { chosen: Some(Chosen { address: chosen.read_only(), count: k }), ..job })
    }
}
