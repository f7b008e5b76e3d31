//! Running a fold over a plan: leaves are joined pairwise, in a tree that the number of threads does not change.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::folders::Folder;
use super::plan::{Group, Plan, Tile};
use crate::backend::host::simd::{prefetch, vectorised};
use crate::backend::host::strided::Patch;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::totals::{MAX_LANES, SHORT};
use crate::dtype::Scalar;

/// With fewer groups than this, long ones are cut into parts for threads to share.
const TASKS: usize = 256;

pub enum Work<'a> {
    Planned(&'a Plan<'a>),
    /// One small slice, which takes less time to fold than to plan, and where its value goes.
    Direct(&'a Tile, &'a mut Scalar),
}

pub fn run<F: Folder>(work: Work, folder: F) {
    let join = |earlier: &mut [F::Partial], later: &[F::Partial]| {
        earlier.iter_mut().zip(later).for_each(|(earlier, &later)| *earlier = folder.join(*earlier, later));
    };
    let fold = |tile: &Tile, partials: &mut [F::Partial]| {
        vectorised(
            #[inline(always)]
            || fold_tile(&folder, tile, partials),
        );
    };
    let plan = match work {
        Work::Planned(plan) => plan,
        Work::Direct(tile, value) => {
            let mut partial = [folder.identity()];
            fold(tile, &mut partial);
            return *value = folder.finish(partial[0]).0;
        }
    };
    let store = |group: &Group, stack: &mut [F::Partial]| {
        plan.store::<F::Item>(group, stack[..group.width].iter().map(|&partial| folder.finish(partial)));
    };
    Engine { plan, identity: folder.identity(), fold: &fold, join: &join, store: &store }.run();
}

/// Folds each column into its partial result.
#[inline(always)]
fn fold_tile<F: Folder>(folder: &F, tile: &Tile, partials: &mut [F::Partial]) {
    // SAFETY: a plan's tiles have the rows and the partner that `Tile` describes, with a column per partial result.
    let items = |address: usize, start: usize, count: usize| unsafe {
        std::slice::from_raw_parts((address as *const F::Item).add(start), count)
    };
    let Tile { x: Patch { address, down, across }, y, rows, first } = *tile;
    if down != 1 {
        let y = items(y, 0, partials.len());
        for row in 0..rows {
            let x = items(address, row * down, partials.len());
            for (partials, x) in partials.chunks_mut(MAX_LANES).zip(x.chunks(MAX_LANES)) {
                prefetch(x, down * size_of::<F::Item>());
                for ((partial, &x), &y) in partials.iter_mut().zip(x).zip(y) {
                    *partial = folder.join(*partial, folder.term(x, y, first + row));
                }
            }
        }
    } else if rows <= SHORT {
        let y = items(y, 0, rows);
        for (column, partial) in partials.iter_mut().enumerate() {
            let x = items(address, column * across, rows);
            let step = |partial, row: usize| folder.join(partial, folder.term(x[row], y[row], first + row));
            *partial = (0..rows).fold(*partial, step);
        }
    } else {
        for (column, partial) in partials.iter_mut().enumerate() {
            *partial =
                folder.join(*partial, folder.run(items(address, column * across, rows), items(y, 0, rows), first));
        }
    }
}

type Step<'a, Input, P> = &'a (dyn Fn(&Input, &mut [P]) + Sync);

/// Knows a fold only by its partial results, so that it is compiled for few types.
struct Engine<'a, P> {
    plan: &'a Plan<'a>,
    identity: P,
    fold: Step<'a, Tile, P>,
    join: &'a (dyn Fn(&mut [P], &[P]) + Sync),
    store: Step<'a, Group, P>,
}

/// A row of partial results for each level of a tree, the root's first.
type Stack<P> = SmallVec<[P; 8]>;

impl<P: Copy + Send + Sync> Engine<'_, P> {
    fn run(&self) {
        let plan = self.plan;
        let (groups, leaves, work) = (plan.groups(), plan.length.div_ceil(plan.leaf), plan.length * plan.width);
        let parts = (TASKS / groups).min(work / (2 * GRAIN)).min(leaves / 2);
        if parts <= 1 {
            return for_ranges(groups, GRAIN.div_ceil(work), &|numbers| {
                let mut stack = self.stack(leaves);
                for group in numbers.map(|number| plan.group(number)) {
                    self.fold_leaves(&group, 0..leaves, &mut stack);
                    (self.store)(&group, &mut stack);
                }
            });
        }

        let partials: Vec<OnceLock<Vec<P>>> = (0..parts * groups).map(|_| OnceLock::new()).collect();
        for_ranges(partials.len(), 1, &|tasks| {
            let mut stack = self.stack(leaves.div_ceil(parts));
            for task in tasks {
                let (part, group) = (task / groups, plan.group(task % groups));
                self.fold_leaves(&group, leaves * part / parts..leaves * (part + 1) / parts, &mut stack);
                partials[task].get_or_init(|| stack[..group.width].to_vec());
            }
        });
        let mut stack = self.stack(parts);
        for number in 0..groups {
            let group = plan.group(number);
            let fetch = |part: usize, row: &mut [P]| row.copy_from_slice(partials[part * groups + number].wait());
            self.pairwise(0..parts, group.width, &mut stack, &fetch);
            (self.store)(&group, &mut stack);
        }
    }

    fn stack(&self, leaves: usize) -> Stack<P> {
        Stack::from_elem(self.identity, self.plan.width * (leaves.next_power_of_two().ilog2() as usize + 1))
    }

    fn fold_leaves(&self, group: &Group, leaves: Range<usize>, stack: &mut [P]) {
        self.pairwise(leaves, group.width, stack, &|leaf, row| {
            row.fill(self.identity);
            self.plan.visit(group, leaf, &mut |tile| (self.fold)(tile, row));
        });
    }

    /// Leaves the joined rows of these leaves at the start of the stack.
    fn pairwise(&self, leaves: Range<usize>, width: usize, stack: &mut [P], fill: &dyn Fn(usize, &mut [P])) {
        if leaves.len() == 1 {
            return fill(leaves.start, &mut stack[..width]);
        }
        let middle = leaves.start.midpoint(leaves.end);
        self.pairwise(leaves.start..middle, width, stack, fill);
        let (earlier, later) = stack.split_at_mut(width);
        self.pairwise(middle..leaves.end, width, later, fill);
        (self.join)(earlier, &later[..width]);
    }
}
