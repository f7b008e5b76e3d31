//! How pointwise ops keep the hidden planes-last order of their operands.

use smallvec::SmallVec;

use crate::context::{Claim, Context};
use crate::error::Result;
use crate::layout::{Dims, Layout, same};
use crate::tensor::Tensor;

/// The operands of a pointwise op as they are stored, with their dimensions in the order of the result's memory.
pub struct Paired {
    /// The result, and then the inputs.
    pub operands: SmallVec<[Tensor; 4]>,
    pub claim: Option<Claim>,
}

impl Paired {
    #[inline]
    pub fn is_needed(result: &Tensor, inputs: &[&Tensor]) -> bool {
        result.may_be_tagged() || result.is_as_stored() || inputs.iter().any(|x| x.may_be_tagged())
    }

    /// A result that is wholly overwritten takes the order of the first input that has a hidden one. There is none
    /// where pairing depends on row-major order, which the door then restores.
    #[inline(never)]
    pub fn new(ctx: &Context, result: &Tensor, inputs: &[&Tensor]) -> Result<Option<Paired>> {
        if ctx.fusion.is_tracing() || result.overlaps_itself() {
            return Ok(None);
        }
        // From a loop's second step on, they mostly lie alike already, and then memory pairs them as the script does.
        let tag = inputs.first().and_then(|x| x.whole_tag());
        if tag.is_some() && inputs[1..].iter().chain([&result]).all(|x| x.whole_tag() == tag) {
            let operands = std::iter::once(result).chain(inputs.iter().copied()).map(|x| x.clone().into_stored());
            return Ok(Some(Paired { operands: operands.collect(), claim: None }));
        }
        let lead = inputs.iter().find_map(|x| Some((x.sizes(), x.hidden_planes_dim()?)));
        let sizes = lead.map_or(result.sizes(), |(sizes, _)| sizes);
        let in_shape = |x: &Tensor| if same(x.sizes(), sizes) { Some(x.clone()) } else { x.reshaped(sizes) };
        let shaped = std::iter::once(result).chain(inputs.iter().copied()).map(in_shape);
        let Some(mut shaped) = shaped.collect::<Option<SmallVec<[Tensor; 4]>>>() else { return Ok(None) };
        let mut claim = None;
        if result.is_contiguous() && !inputs.iter().any(|x| x.overlaps(result)) {
            (shaped[0], claim) = ctx.claim(&shaped[0], lead.map(|(_, dim)| dim))?;
        }
        let mut operands = ctx.all_as_stored(&shaped.iter().collect::<SmallVec<[&Tensor; 4]>>())?;
        if !operands[0].is_contiguous() {
            let order = memory_order(operands[0].layout());
            for x in &mut operands {
                *x.layout_mut() = x.layout().in_order(&order)?;
            }
        }
        Ok(Some(Paired { operands, claim }))
    }
}

/// The dimensions from the outermost. Those of size 1 come first.
fn memory_order(layout: &Layout) -> Dims {
    let mut order: Dims = (0..layout.rank()).collect();
    order.sort_by_key(|&dim| (layout.sizes()[dim] > 1, std::cmp::Reverse(layout.strides()[dim])));
    order
}
