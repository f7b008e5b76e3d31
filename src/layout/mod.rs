//! Sizes, strides and offsets, and the geometry of views. Nothing here touches data.
//!
//! Dimensions and positions count from 0; messages count from 1, as Lua does.

mod broadcast;
mod overlap;
mod planes_last;
mod views;
mod walk;

pub use broadcast::broadcast_shapes;
pub use overlap::{Footprint, independent_dims, overlaps_itself};
pub use planes_last::PlanesLast;
pub use walk::{Axis, Walk};

use smallvec::SmallVec;

use crate::error::{Error, Result, Shape, ensure};

pub const MAX_RANK: usize = 25;

/// Element counts, offsets and strides stay below this, so that their sizes in bytes fit an `isize`.
pub const MAX_ELEMENTS: usize = 1 << 58;

const INLINE_RANK: usize = 4;

/// One number per dimension.
pub type Dims = SmallVec<[usize; 6]>;

/// Where a tensor's elements lie in its storage. As in Torch7, no size is 0: an empty layout has no dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    offset: usize,
    count: usize,
    span: usize,
    rank: u8,
    contiguous: bool,
    /// Sizes and then strides, here while they fit.
    inline: [usize; 2 * INLINE_RANK],
    spilled: Option<Box<[usize; 2 * MAX_RANK]>>,
}

impl Layout {
    pub const EMPTY: Layout =
        Layout { offset: 0, count: 0, span: 0, rank: 0, contiguous: true, inline: [0; 2 * INLINE_RANK], spilled: None };

    /// Any size of 0 gives the empty layout.
    pub fn new(offset: usize, sizes: &[usize], strides: &[usize]) -> Result<Layout> {
        Layout::with_strides(offset, sizes, |dim, _| strides[dim])
    }

    pub fn contiguous(offset: usize, sizes: &[usize]) -> Result<Layout> {
        Layout::with_strides(offset, sizes, |_, inner_count| inner_count)
    }

    /// `stride_of` gets a dimension, and the count of elements in the dimensions after it.
    #[inline(always)]
    fn with_strides(offset: usize, sizes: &[usize], stride_of: impl Fn(usize, usize) -> usize) -> Result<Layout> {
        let rank = if sizes.len() <= MAX_RANK && sizes.contains(&0) { 0 } else { sizes.len() };
        Layout::of_dims(offset, rank, |dim, inner_count| (sizes[dim], stride_of(dim, inner_count)))
    }

    /// As `with_strides`, where `describe` gives a size that is not 0 too. Views take no list of either this way.
    #[inline(always)]
    fn of_dims(offset: usize, rank: usize, describe: impl Fn(usize, usize) -> (usize, usize)) -> Result<Layout> {
        ensure!(rank <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, not {rank}");
        ensure!(offset < MAX_ELEMENTS, "storage offset {offset} is too large");
        let mut layout = Layout { offset, ..Layout::EMPTY };
        if rank == 0 {
            return Ok(layout);
        }
        let numbers = match rank <= INLINE_RANK {
            true => &mut layout.inline[..],
            false => &mut layout.spilled.insert(Box::new([0; 2 * MAX_RANK]))[..],
        };
        let (mut count, mut span, mut contiguous) = (1usize, 1usize, true);
        for dim in (0..rank).rev() {
            let (size, stride) = describe(dim, count);
            (numbers[dim], numbers[rank + dim]) = (size, stride);
            contiguous &= size == 1 || stride == count;
            count = count.saturating_mul(size);
            span = span.saturating_add((size - 1).saturating_mul(stride));
            if count.max(span.saturating_add(offset)).max(stride) >= MAX_ELEMENTS {
                return Err(overflow(&(0..rank).map(|dim| describe(dim, 0).0).collect::<Vec<_>>()));
            }
        }
        (layout.count, layout.span, layout.contiguous, layout.rank) = (count, span, contiguous, rank as u8);
        Ok(layout)
    }

    #[inline]
    fn numbers(&self) -> &[usize] {
        self.spilled.as_deref().map_or(&self.inline, |numbers| numbers)
    }

    #[inline]
    pub fn sizes(&self) -> &[usize] {
        &self.numbers()[..self.rank()]
    }

    #[inline]
    pub fn strides(&self) -> &[usize] {
        &self.numbers()[self.rank()..2 * self.rank()]
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.rank.into()
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Storage elements from the first to the last, both included.
    #[inline]
    pub fn span(&self) -> usize {
        self.span
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.contiguous
    }

    /// What a layout of this rank takes from the allocator.
    pub fn heap_bytes(&self) -> usize {
        const HEADER: usize = 16;
        self.spilled.as_deref().map_or(0, |numbers| size_of_val(numbers) + HEADER)
    }

    #[inline]
    pub fn check_dim(&self, dim: usize) -> Result<()> {
        if dim < self.rank() { Ok(()) } else { Err(no_such_dim(dim as i64 + 1, self.rank())) }
    }

    /// Checks dimensions of which none may be there twice.
    pub fn check_dims(&self, dims: &[usize]) -> Result<()> {
        for (number, &dim) in dims.iter().enumerate() {
            self.check_dim(dim)?;
            ensure!(!dims[..number].contains(&dim), "dimension {} is listed twice", dim + 1);
        }
        Ok(())
    }

    /// The size of a dimension that must exist.
    #[inline]
    pub fn size(&self, dim: usize) -> Result<usize> {
        self.check_dim(dim)?;
        Ok(self.sizes()[dim])
    }
}

/// Turns a number that counts from 1, or back from -1, into one of `count` dimensions.
pub fn numbered_dim(number: i64, count: usize) -> Option<usize> {
    usize::try_from(if number > 0 { number - 1 } else { count as i64 + number }).ok().filter(|&dim| dim < count)
}

#[cold]
fn overflow(sizes: &[usize]) -> Error {
    Error::invalid(format_args!("size {} overflows", Shape(sizes)))
}

#[cold]
pub fn no_such_dim(number: i64, rank: usize) -> Error {
    Error::invalid(format_args!("dimension {number} out of range of {rank}D tensor: {}", DimNumbers(rank)))
}

/// Tells a user which numbers name so many dimensions.
pub struct DimNumbers(pub usize);

impl std::fmt::Display for DimNumbers {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 {
            0 => f.write_str("an empty tensor has no dimensions"),
            last => write!(f, "dimensions count from 1 to {last}, or back from -1"),
        }
    }
}

/// Row-major strides. They saturate, so that `Layout::new` sees the overflow.
pub fn contiguous_strides(sizes: &[usize]) -> Dims {
    let mut strides = Dims::from_elem(1, sizes.len());
    for dim in (1..sizes.len()).rev() {
        strides[dim - 1] = strides[dim].saturating_mul(sizes[dim]);
    }
    strides
}

/// Compares shapes in line: they are too short to pay for a call of `memcmp`.
#[inline]
pub fn same(left: &[usize], right: &[usize]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a == b)
}
