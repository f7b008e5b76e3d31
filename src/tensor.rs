//! A tensor: a layout over a storage. One type serves every class.

use crate::class::Class;
use crate::dtype::DType;
use crate::error::{Result, Shape, ensure};
use crate::layout::{Dims, Footprint, Layout};
use crate::memory::Storage;

/// Clones share the storage, as views do.
#[derive(Clone)]
pub struct Tensor {
    class: Class,
    storage: Option<Storage>,
    layout: Layout,
    /// Whether the strides are those of memory, whatever tags the storage has. Scripts never get such a tensor.
    is_as_stored: bool,
}

impl Tensor {
    #[inline]
    pub fn empty(class: Class) -> Tensor {
        Tensor { class, storage: None, layout: Layout::EMPTY, is_as_stored: false }
    }

    /// The door checks the layout against the storage at each use.
    pub fn over(storage: Storage, layout: Layout) -> Tensor {
        Tensor { class: storage.class(), storage: Some(storage), layout, is_as_stored: false }
    }

    /// A whole storage as a vector.
    pub fn of_storage(storage: &Storage) -> Result<Tensor> {
        Ok(Tensor::over(storage.clone(), Layout::new(0, &[storage.len()], &[1])?))
    }

    /// Another view of the same storage.
    #[inline]
    pub fn with_layout(&self, layout: Layout) -> Tensor {
        Tensor { class: self.class, storage: self.storage.clone(), layout, is_as_stored: self.is_as_stored }
    }

    /// Has the door take the strides for those of memory, in this tensor and its views.
    #[inline]
    pub fn into_stored(self) -> Tensor {
        Tensor { is_as_stored: true, ..self }
    }

    #[inline]
    pub fn is_as_stored(&self) -> bool {
        self.is_as_stored
    }

    #[inline]
    pub fn class(&self) -> Class {
        self.class
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.class.dtype
    }

    #[inline]
    pub fn storage(&self) -> Option<&Storage> {
        self.storage.as_ref()
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub fn layout_mut(&mut self) -> &mut Layout {
        &mut self.layout
    }

    #[inline]
    pub fn sizes(&self) -> &[usize] {
        self.layout.sizes()
    }

    #[inline]
    pub fn strides(&self) -> &[usize] {
        self.layout.strides()
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.layout.rank()
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.layout.count()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// Whether both are the same view of the same storage.
    pub fn is_set_to(&self, other: &Tensor) -> bool {
        let storages = self.storage().zip(other.storage());
        storages.is_some_and(|(own, other)| own.identity() == other.identity()) && self.layout == other.layout
    }

    /// Fails if the storage no longer reaches the last element.
    #[inline]
    pub fn check_bounds(&self) -> Result<()> {
        let storage = self.storage().filter(|_| !self.is_empty());
        storage.map_or(Ok(()), |storage| storage.locate(self.layout.offset(), self.layout.span()).map(drop))
    }

    pub fn is_aligned_to(&self, bytes: usize) -> bool {
        self.footprint().is_some_and(|footprint| footprint.address.is_multiple_of(bytes))
    }

    /// Fails for a view that repeats its elements so often that going through them all would never end.
    #[inline]
    pub fn check_work(&self) -> Result<()> {
        ensure!(
            self.count() <= self.layout.span().max(1 << 36),
            "an expanded view of size {} is too large to go through: the limit is 2^36 elements",
            Shape(self.sizes())
        );
        Ok(())
    }

    fn footprint(&self) -> Option<Footprint<'_>> {
        let storage = self.storage().filter(|_| !self.is_empty())?;
        let address = storage.locate(self.layout.offset(), self.layout.span()).ok()?;
        Some(Footprint { address, element_size: self.dtype().size(), sizes: self.sizes(), strides: self.strides() })
    }

    /// Those of both, unless their storages are known to be apart.
    #[inline]
    fn footprints<'a>(&'a self, other: &'a Tensor) -> Option<(Footprint<'a>, Footprint<'a>)> {
        self.storage()?.may_alias(other.storage()?).then(|| self.footprint().zip(other.footprint()))?
    }

    /// Whether the two may share memory.
    pub fn overlaps(&self, other: &Tensor) -> bool {
        self.footprints(other).is_some_and(|(own, other)| own.overlaps(&other))
    }

    /// Whether the two may share memory, other than by having the same element at each position.
    #[inline]
    pub fn overlaps_in_part(&self, other: &Tensor) -> bool {
        let are_same =
            |own: &Footprint, theirs: &Footprint| self.dtype() == other.dtype() && own.is_identical_to(theirs);
        !std::ptr::eq(self, other)
            && self.footprints(other).is_some_and(|(own, theirs)| !are_same(&own, &theirs) && own.overlaps(&theirs))
    }

    /// Whether two positions may be the same element, as in expanded and unfolded views.
    #[inline]
    pub fn overlaps_itself(&self) -> bool {
        !self.is_contiguous() && crate::layout::overlaps_itself(self.sizes(), self.strides())
    }

    pub fn narrow(&self, dim: usize, start: usize, length: usize) -> Result<Tensor> {
        Ok(self.with_layout(self.layout.narrow(dim, start, length)?))
    }

    /// A vector gives a vector of one element.
    pub fn select(&self, dim: usize, index: usize) -> Result<Tensor> {
        Ok(self.with_layout(self.layout.select(dim, index)?))
    }

    pub fn transpose(&self, first: usize, second: usize) -> Result<Tensor> {
        Ok(self.with_layout(self.layout.transpose(first, second)?))
    }

    pub fn unsqueeze(&self, dim: usize) -> Result<Tensor> {
        Ok(self.with_layout(self.layout.unsqueeze(dim)?))
    }

    pub fn expand(&self, sizes: &[usize]) -> Result<Tensor> {
        Ok(self.with_layout(self.layout.expand(sizes)?))
    }

    /// The same elements under other sizes, if no copy is needed for that.
    pub fn reshaped(&self, sizes: &[usize]) -> Option<Tensor> {
        self.layout.reshape(sizes).map(|layout| self.with_layout(layout))
    }

    /// A complex tensor as a real one with a last dimension of (re, im).
    pub fn as_pairs(&self) -> Result<Tensor> {
        ensure!(self.dtype().is_complex(), "a complex tensor expected, got {}", self.class);
        let Some(storage) = self.storage().filter(|_| !self.is_empty()) else {
            return Ok(Tensor::empty(self.class.with(self.dtype().part())));
        };
        let sizes: Dims = self.sizes().iter().copied().chain([2]).collect();
        let strides: Dims = self.strides().iter().map(|stride| 2 * stride).chain([1]).collect();
        let layout = Layout::new(2 * self.layout.offset(), &sizes, &strides)?;
        Ok(Tensor {
            is_as_stored: self.is_as_stored,
            ..Tensor::over(storage.reinterpreted(self.dtype().part()), layout)
        })
    }
}
