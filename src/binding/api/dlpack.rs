//! DLPack. `dlpack.lua` turns addresses into pointers and back.

use super::prelude::*;
use crate::binding::options::each_option;
use crate::class::Device;
use crate::formats::Array;
use crate::formats::dlpack::{Consumer, Legacy, Versioned, export, import};

functions! { |ctx, call|
    native todlpack {
        (x: AnyTensor, options: Option<Table>) => {
            let (mut array, mut consumer, mut is_legacy) = (Array::of(x), Consumer::DEFAULT_STREAM, false);
            each_option(options, &["stream", "legacy", "bool"], |option, value| match (option, value) {
                ("stream", Arg::Pointer(handle)) => Consumer::from_number(handle as i64).map(|given| consumer = given),
                ("stream", _) => Consumer::from_number(value.integer()?).map(|given| consumer = given),
                ("legacy", _) => value.boolean().map(|given| is_legacy = given),
                _ => if value.boolean()? { array.mark_as_bool() } else { Ok(()) },
            })?;
            if is_legacy { export::<Legacy>(ctx, &array, consumer) } else { export::<Versioned>(ctx, &array, consumer) }
        },
    }
    native fromdlpack {
        (address: usize, options: Option<Table>) => {
            let mut is_legacy = false;
            each_option(options, &["legacy"], |_, value| value.boolean().map(|given| is_legacy = given))?;
            // SAFETY: the script vouches for the struct, as the manual says.
            unsafe { if is_legacy { import::<Legacy>(ctx, address) } else { import::<Versioned>(ctx, address) } }
        },
    }
    /// The current stream of the current device, to give to a library that lends a tensor by DLPack: a CUDA stream's
    /// handle, or 1 for the default stream. Without a GPU it is nil.
    rcutorch dlpackstream {
        () -> "integer?" => {
            let on = ctx.on_device(Device::Card(ctx.devices.current()))?;
            on.stream().map(|stream| stream.queue().handle().map(|handle| handle.max(1))).transpose()
        },
    }
}
