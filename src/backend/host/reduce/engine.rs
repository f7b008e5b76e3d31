//! Running a fold over a plan: leaves are joined pairwise, in a tree that the number of threads does not change.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::folders::{Answer, Folder};
use super::plan::{Group, Plan, Tile};
use crate::backend::host::simd::vectorised;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::totals::SHORT;

/// With fewer groups than this, long ones are cut into parts for threads to share.
const TASKS: usize = 256;

pub fn run<F: Folder>(plan: &Plan, folder: F) {
    let join = |earlier: &mut [F::Partial], later: &[F::Partial]| {
        earlier.iter_mut().zip(later).for_each(|(earlier, &later)| *earlier = folder.join(*earlier, later));
    };
    let fold = |tile: &Tile, partials: &mut [F::Partial]| {
        vectorised(
            #[inline(always)]
            || fold_tile(&folder, tile, partials),
        );
    };
    Engine { plan, identity: folder.identity(), fold: &fold, join: &join, finish: &|partial| folder.finish(partial) }
        .run();
}

/// Folds each column into its partial result.
#[inline(always)]
fn fold_tile<F: Folder>(folder: &F, tile: &Tile, partials: &mut [F::Partial]) {
    // SAFETY: a plan's tiles have the rows and the partner that `Tile` describes, with a column per partial result.
    let items = |address: usize, start: usize, count: usize| unsafe {
        std::slice::from_raw_parts((address as *const F::Item).add(start), count)
    };
    if let ([partial], 1) = (&mut *partials, tile.down) {
        let (x, y) = (items(tile.x, 0, tile.rows), items(tile.y, 0, tile.rows));
        let step = |partial, row: usize| folder.join(partial, folder.term(x[row], y[row], tile.first + row));
        *partial = match tile.rows <= SHORT {
            true => (0..tile.rows).fold(*partial, step),
            false => folder.join(*partial, folder.run(x, y, tile.first)),
        };
        return;
    }
    let y = items(tile.y, 0, partials.len());
    for row in 0..tile.rows {
        let (x, position) = (items(tile.x, row * tile.down, partials.len()), tile.first + row);
        for ((partial, &x), &y) in partials.iter_mut().zip(x).zip(y) {
            *partial = folder.join(*partial, folder.term(x, y, position));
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
    finish: &'a (dyn Fn(P) -> Answer + Sync),
}

/// A row of partial results for each level of a tree, the root's first.
type Stack<P> = SmallVec<[P; 8]>;

impl<P: Copy + Send + Sync> Engine<'_, P> {
    fn run(&self) {
        let plan = self.plan;
        let (groups, leaves, work) = (plan.groups(), plan.length.div_ceil(plan.leaf), plan.length * plan.width);
        let parts = (TASKS / groups).min(work / (2 * GRAIN)).min(leaves / 4);
        if parts <= 1 {
            return for_ranges(groups, GRAIN.div_ceil(work), &|numbers| {
                let mut stack = self.stack(leaves);
                for group in numbers.map(|number| plan.group(number)) {
                    self.fold_leaves(&group, 0..leaves, &mut stack);
                    plan.store(&group, &|slice| (self.finish)(stack[slice]));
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
            plan.store(&group, &|slice| (self.finish)(stack[slice]));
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
