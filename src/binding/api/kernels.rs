//! Scripts' own CUDA C.

use super::prelude::*;
use crate::backend::cuda::{Argument, Launch, ScriptKernel, Stream};
use crate::binding::lua;
use crate::class::Device;
use crate::context::Executor;
use crate::error::{bail, ensure};
use crate::ops::pointwise::run_statement;

impl Named for ScriptKernel {
    const CLASS: &'static str = "rcutorch.Kernel";
}

functions! { |ctx, call|
    /// Runs a statement of CUDA C on each element, which it knows as `x`.
    method apply1 { (x: Receiver, code: Text) => run_statement(ctx, x, &[], code) }
    /// As `apply1`; the statement can also read `y`.
    method apply2 { (x: Receiver, y: AnyTensor, code: Text) => run_statement(ctx, x, &[y], code) }
    /// As `apply1`; the statement can also read `y` and `z`.
    method apply3 { (x: Receiver, y: AnyTensor, z: AnyTensor, code: Text) => run_statement(ctx, x, &[y, z], code) }
    /// Compiles CUDA C, and returns its `extern "C" __global__` function of this name, to be called from Lua.
    rcutorch kernel {
        (source: Text, name: Text) -> "rcutorch.Kernel" => {
            ScriptKernel::new(gpu(&current_card(ctx)?)?, source, name).map(Named::into_value)
        },
    }
    native launch {
        (kernel: Object<ScriptKernel>, options: Table, arguments: Rest) => {
            let on = current_card(ctx)?;
            let arguments = arguments.iter().map(|&arg| argument(&on, arg)).collect::<Result<Vec<_>>>()?;
            // SAFETY: not checkable. A script vouches for its own code, as the manual says.
            unsafe { kernel.launch(gpu(&on)?, geometry(options)?, &arguments) }
        },
    }
}

fn current_card(ctx: &Context) -> Result<Executor<'_>> {
    ctx.on_device(Device::Card(ctx.devices.current()))
}

fn gpu<'e>(on: &'e Executor) -> Result<&'e Stream> {
    on.gpu("CUDA C needs")
}

fn argument(on: &Executor, arg: Arg) -> Result<Argument> {
    let tensor = match arg {
        Arg::Tensor(..) => arg.tensor()?,
        Arg::Storage(userdata, _) => Tensor::of_storage(&userdata.storage()?)?,
        Arg::Pointer(address) => return Ok(Argument::Address(address)),
        Arg::Boolean(flag) => return Ok(Argument::Number(i32::from(flag).into())),
        _ => return arg.as_real().map(Argument::Number).ok_or_else(|| arg.unexpected("tensor or number")),
    };
    ensure!(tensor.class().cuda, "a Cuda tensor expected, got a {}", tensor.class());
    ensure!(tensor.is_contiguous(), "a kernel takes contiguous tensors; for others, pass the storage and the strides");
    let address = if tensor.is_empty() { 0 } else { on.write(&tensor)?.address.get() };
    Ok(Argument::Elements { address, dtype: tensor.dtype() })
}

fn geometry(options: lua::Table) -> Result<Launch> {
    let mut launch = Launch::new(1, 1);
    options.for_each(|key, value| {
        match key {
            Arg::String(b"grid") => launch.blocks = extent(value)?,
            Arg::String(b"block") => launch.threads = extent(value)?,
            Arg::String(b"shared") => launch.shared_bytes = value.count()?,
            _ => bail!("the launch options are grid, block and shared"),
        }
        Ok(())
    })?;
    Ok(launch)
}

fn extent(value: Arg) -> Result<[usize; 3]> {
    let given = match value {
        Arg::Table(table) => table.items(|item| item.count())?,
        _ => vec![value.count()?],
    };
    ensure!((1..=3).contains(&given.len()), "a grid or a block has one to three sizes, not {}", given.len());
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
}
