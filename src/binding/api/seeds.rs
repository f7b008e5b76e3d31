//! Generators, their seeds and their states.

use super::prelude::*;
use super::random::{Own, from};
use crate::backend::random::{Philox, Twister};
use crate::class::Device;
use crate::context::{Generator, fresh_seed};
use crate::dtype::DType;
use crate::error::{Error, ensure};
use crate::ops::copy;

functions! { |ctx, call|
    native new_generator { () => Generator::new().map(Named::into_value) }
    native default_generator { () => Ok(Value::Object(Generator::CLASS, ctx.generators.host()?)) }
    native set_default_generator { (g: Any) => object(g).map(|generator| ctx.generators.set_host(generator)) }

    /// Restarts a host generator from a seed.
    torch manualSeed { (g: Own, seed: i64) => from(ctx, g).with_twister(|own| *own = Twister::new(seed as u64)) }
    /// Restarts a host generator from a seed of the operating system's, and returns that.
    torch seed {
        (g: Own) -> "integer" => from(ctx, g).with_twister(|own| reseed(|seed| *own = Twister::new(seed)))?,
    }
    /// The seed that a host generator last started from.
    torch initialSeed { (g: Own) -> "integer" => from(ctx, g).with_twister(|own| own.seed as i64) }
    /// A host generator's state, in Torch7's format.
    torch getRNGState {
        (g: Own) -> "ByteTensor" => state_tensor(ctx, &from(ctx, g).with_twister(|own| own.to_bytes())?),
        (g: Own, state: Receiver) => {
            check_state_class(state)?;
            state.resize_result(ctx, &[Twister::STATE_BYTES])?;
            copy::copy(ctx, state, &state_tensor(ctx, &from(ctx, g).with_twister(|own| own.to_bytes())?)?)
        },
    }
    /// Puts a host generator back in a state.
    torch setRNGState {
        (g: Own, state: Receiver) => {
            let twister = Twister::from_bytes(&state_bytes(ctx, state)?);
            let twister = twister.ok_or_else(|| Error::invalid("Invalid RNG state"))?;
            from(ctx, g).with_twister(|own| *own = twister)
        },
    }

    /// Restarts the current device's generator from a seed.
    cutorch manualSeed { (seed: i64) => set_card(ctx, Philox::new(seed as u64)) }
    /// Restarts every device's generator from one seed.
    cutorch manualSeedAll {
        (seed: i64) => {
            ctx.generators.seed_all_cards(seed as u64);
            Ok(())
        },
    }
    /// Restarts the current device's generator from a seed of the operating system's, and returns that.
    cutorch seed { () -> "integer" => reseed(|seed| ctx.generators.set_card(ctx.devices.current(), Philox::new(seed))) }
    /// As `seed`, with one seed for every device.
    cutorch seedAll { () -> "integer" => reseed(|seed| ctx.generators.seed_all_cards(seed)) }
    /// The seed that the current device's generator last started from.
    cutorch initialSeed { () -> "integer" => Ok(ctx.generators.card(ctx.devices.current())?.seed as i64) }
    /// The state of the current device's generator.
    cutorch getRNGState {
        () -> "ByteTensor" => {
            let Philox { seed, fills } = ctx.generators.card(ctx.devices.current())?;
            state_tensor(ctx, [seed, fills].map(u64::to_le_bytes).as_flattened())
        },
    }
    /// Puts the current device's generator back in a state.
    cutorch setRNGState {
        (state: AnyTensor) => {
            let both = u128::from_le_bytes(state_bytes(ctx, state)?);
            set_card(ctx, Philox { seed: both as u64, fills: (both >> 64) as u64 })
        },
    }
}

fn reseed(restart: impl FnOnce(u64)) -> Result<i64> {
    let seed = fresh_seed()?;
    restart(seed);
    Ok(seed as i64)
}

fn set_card(ctx: &Context, philox: Philox) -> Result<()> {
    ctx.generators.set_card(ctx.devices.current(), philox);
    Ok(())
}

fn check_state_class(state: &Tensor) -> Result<()> {
    ensure!(state.class() == Class::host(DType::Byte), "an RNG state is a torch.ByteTensor, not a {}", state.class());
    Ok(())
}

fn state_tensor(ctx: &Context, bytes: &[u8]) -> Result<Tensor> {
    copy::from_slice(ctx, Device::Host, &[bytes.len()], bytes)
}

fn state_bytes<const N: usize>(ctx: &Context, state: &Tensor) -> Result<[u8; N]> {
    check_state_class(state)?;
    ensure!(state.count() == N, "RNG state is wrong size: {} bytes, not {N}", state.count());
    Ok(copy::to_vec(ctx, state)?.as_chunks().0[0])
}
