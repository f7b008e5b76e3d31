//! What the package `loadcaffe` is made of.

use super::prelude::*;
use crate::backend::host::zero_untouched;
use crate::formats::caffe::{self, Node};
use crate::ops::pointwise::fill;

functions! { |ctx, call|
    native caffe_outline { (path: Path) => caffe::outline(path).map(value_of).map_err(|error| error.in_file(path)) }
    native untouched_zeros { (class: Class, sizes: Sizes) => untouched_zeros(ctx, class, sizes) }
}

fn value_of(node: Node) -> Value {
    match node {
        Node::Number(number) => number.into(),
        Node::Text(text) => text.into(),
        Node::Message(fields) => {
            Value::record(fields.into_iter().map(|(name, nodes)| (name, Value::list(nodes.into_iter().map(value_of)))))
        }
    }
}

/// On the host they take no memory until they are written, which the gradients of a loaded network seldom are.
fn untouched_zeros(ctx: &Context, class: Class, sizes: &[usize]) -> Result<Tensor> {
    let zeros = Tensor::new(ctx, class, sizes)?;
    let is_on_card = ctx.on(class)?.gpu("a card's zeros need").is_ok();
    if is_on_card || zeros.is_empty() {
        return fill(ctx, &zeros, Scalar::ZERO).map(|()| zeros);
    }
    // SAFETY: the block is new, contiguous and from the host's heap.
    unsafe { zero_untouched(ctx.on(class)?.write(&zeros)?.address, zeros.count() * class.dtype.size()) };
    Ok(zeros)
}
