//! Functions and their overloads, as data, and the macro that declares them.

use super::call::{Call, Outcome};
use super::lua::{Arg, Userdata};
use crate::dtype::Types;
use crate::error::Result;

/// Where a function is found in Lua.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(non_camel_case_types, reason = "spelt as the tables of functions spell them")]
pub enum Scope {
    /// Both `torch` and `method`.
    maths,
    torch,
    /// A method of tensors.
    method,
    /// A method of storages.
    storage,
    /// A method of files.
    file,
    cutorch,
    rcutorch,
    /// For the module's own Lua, as `require 'rcutorch.native'`.
    native,
    /// For the layers' Lua, as `require 'nn.native'`.
    nn,
    /// For the image package's Lua, as `require 'image.native'`.
    image,
}

pub struct Function {
    pub scope: Scope,
    pub name: &'static str,
    pub doc: &'static str,
    /// The element types that it is for. Several functions may share a name; the first that fits is called.
    pub types: Types,
    pub overloads: &'static [Overload],
}

pub struct Overload {
    pub params: &'static [Parameter],
    /// The LuaLS types that it returns. If empty, it returns its result parameters.
    pub returns: &'static str,
    pub handler: fn(&Call, &mut Outcome) -> Result<()>,
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub presence: Presence,
    /// As it is written in Lua, or empty.
    pub default: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// Optional, and nil counts as leaving it out.
    Nullable,
    /// The receiver of a method, and optional in a function.
    Receiver,
    /// Required in a function. A method uses its receiver when it is left out.
    ReceiverByDefault,
}

/// What a parameter accepts. "The class" is the call's.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A tensor of the class, which is written and returned.
    Result,
    IndexResult,
    PivotResult,
    MaskResult,
    RealResult,
    /// A result of any real type on the class's side.
    AnyRealResult,
    /// A tensor of the class, or the real counterpart of a complex class. The rank is 0 for any.
    Operand {
        rank: usize,
    },
    /// A list of operands.
    Operands,
    Indices,
    Mask,
    /// A real tensor on the class's side.
    Real,
    AnyTensor,
    /// A storage of the class.
    Storage,
    AnyStorage,
    Scalar,
    Number,
    Integer,
    /// A number, or a list of them.
    Numbers,
    Boolean,
    String,
    Table,
    Object {
        name: &'static str,
        test: fn(&Userdata) -> bool,
    },
    Any,
    /// The remaining arguments: numbers, or one LongStorage.
    Sizes,
    /// The remaining arguments, if any.
    Rest,
}

macro_rules! literal_args {
    ($($literal:ty => $make:expr;)*) => {$(
        impl From<$literal> for Arg<'_> {
            fn from(value: $literal) -> Self {
                $make(value)
            }
        }
    )*};
}

literal_args! {
    i32 => |value| Arg::Number(f64::from(value));
    f64 => Arg::Number;
    bool => Arg::Boolean;
    &'static str => |text| Arg::String(str::as_bytes(text));
}
