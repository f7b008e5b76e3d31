//! What a tensor says about itself.

use super::prelude::*;
use crate::binding::call::integers;
use crate::class::Device;
use crate::dtype::DType;
use crate::error::ensure;
use crate::ops::copy;

functions! { |ctx, call|
    /// The size of one dimension, or all the sizes.
    method size {
        (x: Tensor, dim: Dim) -> "integer" => x.layout().size(dim),
        (x: Tensor, dim: Option<Dim>) -> "LongStorage" => long_storage(ctx, x.sizes()),
    }
    /// `#x`: the sizes.
    method __len { (x: Tensor, ignored: Rest) -> "LongStorage" => long_storage(ctx, x.sizes()) }
    /// The stride of one dimension, or all the strides.
    method stride {
        (x: Tensor, dim: Dim) -> "integer" => x.layout().check_dim(dim).map(|()| x.strides()[dim]),
        (x: Tensor, dim: Option<Dim>) -> "LongStorage" => long_storage(ctx, x.strides()),
    }
    /// The number of dimensions; 0 for an empty tensor.
    method dim { (x: Tensor) -> "integer" => Ok(x.rank()) }
    /// As `dim`.
    method nDimension { (x: Tensor) -> "integer" => Ok(x.rank()) }
    /// The number of elements.
    method nElement { (x: Tensor) -> "integer" => Ok(x.count()) }
    /// As `nElement`.
    maths numel { (x: Tensor) -> "integer" => Ok(x.count()) }
    /// The storage, if it has one.
    method storage { (x: Tensor) -> "Storage?" => Ok(x.storage().cloned()) }
    /// Where its first element is in the storage.
    method storageOffset { (x: Tensor) -> "integer" => Ok(x.layout().offset() + 1) }
    /// Whether the elements lie one after another in row-major order.
    method isContiguous { (x: Tensor) -> "boolean" => Ok(x.is_contiguous()) }
    /// Whether both have the same sizes.
    method isSameSizeAs { (x: Tensor, other: AnyTensor) -> "boolean" => Ok(x.sizes() == other.sizes()) }
    /// Whether both have the same storage, offset, sizes and strides.
    method isSetTo { (x: Tensor, other: AnyTensor) -> "boolean" => Ok(x.is_set_to(other)) }
    /// Whether it has the sizes in a LongStorage.
    method isSize {
        (x: Tensor, sizes: AnyStorage) -> "boolean" => {
            Ok(integers(ctx, &call.args[1..])?.into_iter().eq(x.sizes().iter().map(|&size| size as i64)))
        },
    }
    /// The number of its card; 0 if it is on the host or has no memory yet.
    method getDevice { (x: Tensor) -> "integer" => Ok(device_number(x.storage())) }
    /// The elements as nested tables. A complex element is a pair `{re, im}`.
    method totable { (x: Tensor) -> "table" => to_table(ctx, x) }

    native link_address {
        (object: Any) => Ok(if let Arg::Tensor(userdata, _) = object { userdata.link_identity() } else { None }),
    }

    /// A number that is the same for two values only if they are the same object.
    torch pointer {
        (object: Any) -> "integer" => match object {
            Arg::Storage(userdata, _) => Ok(userdata.storage()?.identity()),
            Arg::Tensor(userdata, _) | Arg::Object(userdata) => Ok(std::ptr::from_ref(userdata) as usize),
            Arg::Table(table) => Ok(table.address()),
            Arg::Function(address) | Arg::Pointer(address) | Arg::Other(_, address) => Ok(address),
            Arg::String(text) => Ok(text.as_ptr() as usize),
            other => Err(other.unexpected("Torch object, table, thread, cdata or function")),
        },
    }
}

pub(super) fn long_storage(ctx: &Context, numbers: &[usize]) -> Result<Storage> {
    let storage = Storage::new(ctx, Class::host(DType::Long), numbers.len())?;
    storage.write_bytes(ctx, 0, bytemuck::cast_slice(numbers))?;
    Ok(storage)
}

pub(super) fn device_number(storage: Option<&Storage>) -> usize {
    match storage.and_then(Storage::device) {
        Some(Device::Card(ordinal)) => usize::from(ordinal) + 1,
        _ => 0,
    }
}

pub(super) fn to_table(ctx: &Context, x: &Tensor) -> Result<Value> {
    /// The longest list that LuaJIT holds.
    const MAX_ITEMS: usize = 1 << 27;
    ensure!(x.count() <= MAX_ITEMS, "{} elements are too many for a table; the limit is {MAX_ITEMS}", x.count());
    if x.is_empty() {
        return Ok(Value::List(Vec::new()));
    }
    let pair = x.dtype().is_complex().then_some(2);
    let parts = if pair.is_some() { &copy::in_shape(ctx, x, &[x.count()])?.as_pairs()? } else { x };
    Ok(Value::Numbers(copy::to_vec(ctx, parts)?, x.sizes().iter().copied().chain(pair).collect()))
}
