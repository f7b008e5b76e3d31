//! `x[key]` and `x[key] = value`. Lua has already dealt with method names and masks.

use super::prelude::*;
use crate::binding::call::integers;
use crate::binding::lua;
use crate::error::{Shape, bail, ensure};
use crate::layout::Layout;
use crate::ops::keys::Key;
use crate::ops::{copy, pointwise};

functions! { |ctx, call|
    native index {
        (x: Tensor, key: Any) => match (key, x.sizes(), x.storage()) {
            (Arg::Number(_), [_], Some(storage)) => storage.get(ctx, vector_offset(x, key)?).map(Value::from),
            _ => match resolve(ctx, x.layout(), key)? {
                (layout, Part::Slices(key)) => key.take(ctx, &x.with_layout(layout)).map(Value::from),
                (layout, part) => element_or_view(ctx, x, layout, matches!(part, Part::Element)),
            },
        },
    }
    native assign {
        (x: Tensor, key: Any, value: Any) => match (key, value, x.sizes(), x.storage()) {
            (Arg::Number(_), Arg::Number(value), [_], Some(storage)) => storage.set(ctx, vector_offset(x, key)?, value.into()),
            _ => match (resolve(ctx, x.layout(), key)?, value) {
                ((layout, Part::Slices(key)), Arg::Tensor(..)) =>
                    key.put(ctx, &x.with_layout(layout), &value.tensor()?),
                ((layout, Part::Slices(key)), _) => key.fill(ctx, &x.with_layout(layout), value.scalar(x.dtype())?),
                ((layout, _), _) => assign(ctx, &x.with_layout(layout), value),
            },
        },
    }
}

#[inline]
fn vector_offset(x: &Tensor, key: Arg) -> Result<usize> {
    Ok(x.layout().offset() + position(x.layout(), 0, key.integer()?)? * x.strides()[0])
}

pub(super) fn element_or_view(ctx: &Context, x: &Tensor, layout: Layout, is_element: bool) -> Result<Value> {
    match x.storage().filter(|_| is_element) {
        Some(storage) => storage.get(ctx, layout.offset()).map(Value::from),
        None => Ok(x.with_layout(layout).into()),
    }
}

fn assign(ctx: &Context, target: &Tensor, value: Arg) -> Result<()> {
    match (value, target.storage()) {
        (Arg::Tensor(..), _) => copy::copy(ctx, target, &value.tensor()?),
        (_, Some(storage)) if target.count() == 1 => {
            storage.set(ctx, target.layout().offset(), value.scalar(target.dtype())?)
        }
        _ => pointwise::fill(ctx, target, value.scalar(target.dtype())?),
    }
}

/// Turns an index that counts from 1, or from -1 at the end, into a position.
#[inline]
pub(super) fn position(layout: &Layout, dim: usize, index: i64) -> Result<usize> {
    ensure!(!layout.is_empty(), "index {index} out of range of an empty tensor");
    let size = layout.size(dim)? as i64;
    let position = if index > 0 { index - 1 } else { size + index };
    ensure!((0..size).contains(&position), "index {index} out of range for size {size} of {}", Shape(layout.sizes()));
    Ok(position as usize)
}

pub(super) fn narrow_between(layout: &Layout, dim: usize, first: i64, last: i64) -> Result<Layout> {
    let (start, end) = (position(layout, dim, first)?, position(layout, dim, last)?);
    ensure!(end >= start, "end index must be greater or equal to start index, not {last} and {first}");
    layout.narrow(dim, start, end - start + 1)
}

/// What a key names of the layout that it leads to.
enum Part {
    Element,
    View,
    Slices(Box<Key>),
}

/// Of what selecting from this layout leaves.
fn selected_part(layout: &Layout) -> Part {
    if layout.rank() == 1 { Part::Element } else { Part::View }
}

#[inline]
fn resolve(ctx: &Context, layout: &Layout, key: Arg) -> Result<(Layout, Part)> {
    match key {
        Arg::Table(table) => resolve_table(layout, table),
        _ if key.is_long_storage() => {
            let indices = integers(ctx, &[key])?;
            let (count, rank) = (indices.len(), layout.rank());
            ensure!(count == rank && rank > 0, "invalid size: {count} indices for a {rank}D tensor");
            let element =
                indices.iter().try_fold(layout.clone(), |rest, &index| rest.select(0, position(&rest, 0, index)?));
            Ok((element?, Part::Element))
        }
        _ if key.as_real().is_some() => {
            Ok((layout.select(0, position(layout, 0, key.integer()?)?)?, selected_part(layout)))
        }
        _ => bail!("a tensor cannot be indexed by a {}", key.type_name()),
    }
}

fn resolve_table(whole: &Layout, table: lua::Table) -> Result<(Layout, Part)> {
    ensure!(table.len() <= whole.rank(), "too many indices provided: {} for a {}D tensor", table.len(), whole.rank());
    let (mut layout, mut dim, mut part) = (whole.clone(), 0, Part::View);
    for number in 1..=table.len() {
        layout = table.item(number, |item| match item {
            Arg::Table(range) => {
                let bound = |number| {
                    range.item(number, |bound| (!matches!(bound, Arg::Nil)).then(|| bound.integer()).transpose())
                };
                let (first, last) = (bound(1)?, bound(2)?);
                ensure!(
                    range.len() <= 2 && bound(3)?.is_none(),
                    "a range is {{first, last}}, with no step: use unfold for steps, or index for a list"
                );
                dim += 1;
                narrow_between(&layout, dim - 1, first.unwrap_or(1), last.or(first).unwrap_or(-1))
            }
            Arg::Tensor(..) => {
                ensure!(
                    !matches!(part, Part::Slices(_)),
                    "only one dimension can have a tensor as its key: select twice for a block, or gather for pairs"
                );
                part = Part::Slices(Box::new(Key { dim, tensor: item.tensor()? }));
                dim += 1;
                Ok(layout.clone())
            }
            _ => {
                if let Part::View = part {
                    part = selected_part(&layout);
                }
                layout.select(dim, position(&layout, dim, item.integer()?)?)
            }
        })?;
    }
    Ok((layout, part))
}
