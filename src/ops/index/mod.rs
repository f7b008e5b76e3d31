//! Ops that take indices: a vector of them for whole slices, or a tensor of them for single elements.

mod overlapping;

pub use overlapping::numbered_cells;

use std::borrow::Cow;

use super::copy::{clone, contiguous, converted};
use super::output::Output;
use crate::backend::View;
use crate::backend::index::{Action, Lookup};
use crate::context::{Context, Executor};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, Shape, ensure};
use crate::layout::{DimNumbers, Dims, same};
use crate::tensor::Tensor;

/// What goes into the indexed places.
#[derive(Clone, Copy)]
pub enum Update<'a> {
    Copy(&'a Tensor),
    Add(&'a Tensor),
    Fill(Scalar),
}

impl<'a> Update<'a> {
    fn source(self) -> Option<&'a Tensor> {
        match self {
            Update::Copy(source) | Update::Add(source) => Some(source),
            Update::Fill(_) => None,
        }
    }

    fn with_source(self, source: Option<&'a Tensor>) -> Update<'a> {
        match (self, source) {
            (Update::Copy(_), Some(source)) => Update::Copy(source),
            (Update::Add(_), Some(source)) => Update::Add(source),
            _ => self,
        }
    }
}

/// Checked indices into one dimension of a table.
struct Places<'a> {
    op: &'static str,
    dim: usize,
    /// Longs on the table's side: a vector that serves every slice, or one index per position of `sizes`.
    indices: Cow<'a, Tensor>,
    sizes: Dims,
}

impl<'a> Places<'a> {
    fn of_slices(ctx: &Context, op: &'static str, table: &Tensor, dim: usize, indices: &'a Tensor) -> Result<Self> {
        ensure!(indices.rank() == 1, "Index is supposed to be a vector, but its size is {}", Shape(indices.sizes()));
        ensure!(
            dim < table.rank(),
            "Indexing dim is out of bounds: it is {}, but {}",
            dim + 1,
            DimNumbers(table.rank())
        );
        Places::new(ctx, op, table, dim, indices, indices.count())
    }

    fn of_elements(ctx: &Context, op: &'static str, table: &Tensor, dim: usize, indices: &'a Tensor) -> Result<Self> {
        ensure!(
            dim < table.rank(),
            "Index dimension is out of bounds: it is {}, but {}",
            dim + 1,
            DimNumbers(table.rank())
        );
        if !agree_except(indices, table, dim) {
            let problem = "Index tensor must have same size as the tensor apart from the specified dimension";
            return Err(Error::shapes(problem, table.sizes(), indices.sizes()));
        }
        Places::new(ctx, op, table, dim, indices, indices.sizes()[dim])
    }

    fn new(
        ctx: &Context,
        op: &'static str,
        table: &Tensor,
        dim: usize,
        given: &'a Tensor,
        length: usize,
    ) -> Result<Self> {
        given.check_work()?;
        // They are checked on the host if either they or the table are there, since only a card checks as it goes.
        let side = if table.class().cuda { given.class() } else { table.class() };
        let longs = converted(ctx, given, side.with(DType::Long))?;
        let on = ctx.on(longs.class())?;
        // SAFETY: they are Longs.
        unsafe { on.check_indices(on.read(&longs)?, table.sizes()[dim]) }?;
        drop(on);
        let indices = match longs.class().cuda == table.class().cuda {
            true => longs,
            false => Cow::Owned(converted(ctx, &longs, table.class().with(DType::Long))?.into_owned()),
        };
        let mut sizes = Dims::from_slice(table.sizes());
        sizes[dim] = length;
        Ok(Places { op, dim, indices, sizes })
    }

    fn take(&self, ctx: &Context, result: &mut Tensor, table: &Tensor) -> Result<()> {
        let output = Output::new(ctx, result, table.class(), &self.sizes, &[table, &self.indices])?;
        let on = ctx.on(table.class())?;
        self.look_up(&on, Action::Take { table: on.read(table)?, dense: on.write(&output)? })?;
        output.commit(ctx)
    }

    /// The source, if there is one, has the places' sizes.
    fn update(mut self, ctx: &Context, table: &Tensor, update: Update) -> Result<()> {
        let source = update.source().map(|source| apart(ctx, source, table)).transpose()?;
        let update = update.with_source(source.as_deref());
        if table.overlaps_itself() {
            return self.update_in_sequence(ctx, table, update);
        }
        if self.indices.overlaps(table) {
            self.indices = Cow::Owned(clone(ctx, &self.indices)?);
        }
        let on = ctx.on(table.class())?;
        let action = match update {
            Update::Copy(source) => Action::Put { table: on.write(table)?, dense: on.read(source)? },
            Update::Add(source) => Action::Add { table: on.update(table)?, dense: on.read(source)? },
            Update::Fill(value) => Action::Fill { table: on.write(table)?, value },
        };
        self.look_up(&on, action)
    }

    fn look_up(&self, on: &Executor, action: Action) -> Result<()> {
        let indices = on.read(&self.indices)?;
        let mut strides = Dims::from_elem(0, self.sizes.len());
        match indices.strides {
            [stride] => strides[self.dim] = *stride,
            own => strides.copy_from_slice(own),
        }
        let indices = View { sizes: &self.sizes, strides: &strides, ..indices };
        // SAFETY: the places have passed `check_indices` for this table, and what is written is apart from the rest.
        unsafe { on.look_up(&Lookup { op: self.op, dim: self.dim, indices, action }) }
    }
}

/// The slices of `x` along `dim` that a vector of indices names.
pub fn select(ctx: &Context, result: &mut Tensor, x: &Tensor, dim: usize, indices: &Tensor) -> Result<()> {
    ensure!(!x.is_empty(), "Source tensor is empty");
    Places::of_slices(ctx, "index", x, dim, indices)?.take(ctx, result, x)
}

/// Updates the slices of `x` along `dim` that a vector of indices names.
pub fn update_slices(ctx: &Context, x: &Tensor, dim: usize, indices: &Tensor, update: Update) -> Result<()> {
    let op = match update {
        Update::Copy(_) => "indexCopy",
        Update::Add(_) => "indexAdd",
        Update::Fill(_) => "indexFill",
    };
    let places = Places::of_slices(ctx, op, x, dim, indices)?;
    let source = update.source().map(|source| with_slices_of(ctx, source, dim, &places.sizes)).transpose()?;
    places.update(ctx, x, update.with_source(source.as_deref()))
}

pub fn gather(ctx: &Context, result: &mut Tensor, x: &Tensor, dim: usize, indices: &Tensor) -> Result<()> {
    Places::of_elements(ctx, "gather", x, dim, indices)?.take(ctx, result, x)
}

/// A source may be longer along `dim` than the indices.
pub fn scatter(ctx: &Context, x: &Tensor, dim: usize, indices: &Tensor, update: Update) -> Result<()> {
    let places = Places::of_elements(ctx, "scatter", x, dim, indices)?;
    let used_part = |source: &Tensor| match agree_except(source, x, dim) && source.sizes()[dim] >= places.sizes[dim] {
        true => source.narrow(dim, 0, places.sizes[dim]),
        false => {
            Err(Error::shapes("Index tensor must have the same size as input tensor", &places.sizes, source.sizes()))
        }
    };
    let source = update.source().map(used_part).transpose()?;
    places.update(ctx, x, update.with_source(source.as_ref()))
}

fn agree_except(x: &Tensor, y: &Tensor, dim: usize) -> bool {
    x.rank() == y.rank() && (0..x.rank()).all(|other| other == dim || x.sizes()[other] == y.sizes()[other])
}

/// `source` in the target's class, and sharing no memory with it.
pub fn apart<'a>(ctx: &Context, source: &'a Tensor, target: &Tensor) -> Result<Cow<'a, Tensor>> {
    match source.class() == target.class() && source.overlaps(target) {
        true => clone(ctx, source).map(Cow::Owned),
        false => converted(ctx, source, target.class()),
    }
}

/// `source` with these sizes. As in a copy, its slices along `dim` need only have the right number of elements.
fn with_slices_of<'a>(ctx: &Context, source: &'a Tensor, dim: usize, sizes: &[usize]) -> Result<Cow<'a, Tensor>> {
    if same(source.sizes(), sizes) {
        return Ok(Cow::Borrowed(source));
    }
    ensure!(dim < source.rank(), "Indexing dim is out of bounds: {} for a {}D source", dim + 1, source.rank());
    let (wanted, given) = (sizes[dim], source.sizes()[dim]);
    ensure!(wanted == given, "Number of indices should be equal to source:size(dim): {wanted} and {given}");
    let dim_first =
        |rank: usize| -> Dims { std::iter::once(dim).chain((0..rank).filter(|&other| other != dim)).collect() };
    let slices = source.with_layout(source.layout().permute(&dim_first(source.rank()))?);
    let sizes_then: Dims = dim_first(sizes.len()).iter().map(|&other| sizes[other]).collect();
    let Some(slices) = contiguous(ctx, &slices)?.reshaped(&sizes_then) else {
        return Err(Error::shapes("sizes do not match", sizes, source.sizes()));
    };
    let back: Dims = (1..=dim).chain([0]).chain(dim + 1..sizes.len()).collect();
    Ok(Cow::Owned(slices.with_layout(slices.layout().permute(&back)?)))
}
