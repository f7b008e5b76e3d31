//! Passing values between the Lua states of one process.

use std::any::Any;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::prelude::*;
use crate::error::{Error, bail};
use crate::threading::{self, Item};

/// What Lua holds of an object that several states may have. The packages wrap it in their own classes.
pub struct Common(pub Arc<dyn Any + Send + Sync>);

impl Named for Common {
    const CLASS: &'static str = "rcutorch.Common";
}

impl Common {
    pub fn value<T: Any + Send + Sync + Default>() -> Value {
        Common(Arc::new(T::default())).into_value()
    }

    pub fn get<T: Any>(&self) -> Result<&T> {
        self.0.deref().downcast_ref().ok_or_else(|| Error::invalid("the object is of another class"))
    }
}

functions! { |ctx, call|
    /// A ticket with which any Lua state of the process can `claim` the same tensor or storage, once.
    rcutorch share {
        (x: AnyTensor) -> "integer" => item_of(ctx, call.args[0]).map(threading::issue),
        (s: AnyStorage) -> "integer" => item_of(ctx, call.args[0]).map(threading::issue),
    }
    /// The tensor or storage that `share` was given, without a copy.
    rcutorch claim { (ticket: usize) -> "Tensor|Storage" => threading::claim(ticket, |item| value_of(ctx, item)) }

    native share_common { (object: Object<Common>) => Ok(threading::issue(Item::Object(object.0.clone()))) }
}

pub(super) fn item_of(ctx: &Context, value: Arg) -> Result<Item> {
    let common = |userdata: &crate::binding::lua::Userdata| userdata.object::<Common>().map(|own: Rc<_>| own.0.clone());
    Ok(match value {
        Arg::Nil | Arg::Absent => Item::Nil,
        Arg::Boolean(flag) => Item::Boolean(flag),
        Arg::Number(number) => Item::Number(number),
        Arg::String(bytes) => Item::Bytes(bytes.into()),
        Arg::Tensor(userdata, _) => Item::Tensor(userdata.send(ctx)?.into()),
        Arg::Storage(userdata, _) => Item::Storage(ctx.send(&userdata.storage()?)?.into()),
        Arg::Object(userdata) if let Some(object) = common(userdata) => Item::Object(object),
        other => bail!("unsupported key/value type <{}>", other.type_name()),
    })
}

pub(super) fn value_of(ctx: &Context, item: &Item) -> Result<Value> {
    Ok(match item {
        Item::Nil => Value::Nil,
        Item::Boolean(flag) => (*flag).into(),
        Item::Number(number) => (*number).into(),
        Item::Bytes(bytes) => bytes.to_vec().into(),
        Item::Tensor(sent) => Value::Linked(sent.receive(ctx)?.into()),
        Item::Storage(parcel) => ctx.receive(parcel)?.into(),
        Item::Object(object) => Common(object.clone()).into_value(),
    })
}
