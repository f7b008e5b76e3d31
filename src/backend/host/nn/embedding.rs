//! Adding rows to a table on the host. The thread that has the first of a run of equal keys adds the whole run.

use crate::backend::host::Host;
use crate::backend::host::threads::{GRAIN, for_ranges};
use crate::backend::host::tiles::{Buffer, Line, Real, element};
use crate::backend::index::out_of_range;
use crate::backend::nn::embedding::{Additions, Embedding};
use crate::dtype::{Element, with_dtype};
use crate::error::{Result, ensure};

impl Embedding for Host {
    unsafe fn add_rows(&self, additions: &Additions) -> Result<()> {
        let Additions { table, rows, keys, origins, .. } = additions;
        let (count, limit, width) = (keys.count(), table.sizes[0] as i64, table.sizes[1]);
        // SAFETY: only positions below the count are asked for.
        let key_at = |position: usize| unsafe { element::<i64>(keys, position) };
        for key in [key_at(0), key_at(count - 1)] {
            ensure!((1..=limit).contains(&key), "{}", out_of_range(key, limit));
        }
        for_ranges(count, GRAIN.div_ceil(2 * width), &|positions| {
            for first in positions.filter(|&position| position == 0 || key_at(position - 1) != key_at(position)) {
                let key = key_at(first);
                if key == additions.padding {
                    continue;
                }
                let length = (first..count).take_while(|&position| key_at(position) == key).count();
                // SAFETY: origins name rows, and a key between the first and the last names one of the table's.
                let (target, terms) = unsafe {
                    let row = |at| Line::within(rows, (element::<i64>(origins, at) as usize - 1) * width, 1, width);
                    (Line::within(table, (key as usize - 1) * width, 1, width), (first..first + length).map(row))
                };
                let scale = additions.scale / if additions.is_averaged { length as f64 } else { 1.0 };
                with_dtype!(table.dtype.compute(), [Float Double], T => add::<T>(target, terms, scale.cast()));
            }
        });
        Ok(())
    }
}

fn add<T: Real>(target: Line, terms: impl Iterator<Item = Line> + Clone, scale: T) {
    let mut buffer = Buffer::uninit();
    target.each_tile(
        #[inline(always)]
        |first, sums: &mut [T]| {
            for row in terms.clone() {
                sums.iter_mut()
                    .zip(row.read::<T>(first, &mut buffer))
                    .for_each(|(sum, term)| *sum = *sum + scale * *term);
            }
            target.write(first, sums);
        },
    );
}
