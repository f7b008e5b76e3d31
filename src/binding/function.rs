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

/// Declares `FUNCTIONS`. Each overload lists its parameters, with the types of `params`, and what it calls:
///
/// ```text
/// functions! { |ctx, call|
///     /// Adds the elements up.
///     maths sum for ALL {
///         (x: Tensor) -> "number" => reduce::sum_all(ctx, x),
///         (res: Out, x: Tensor, dim: Dim = 1) => reduce::sum(ctx, res, x, dim),
///     }
/// }
/// ```
///
/// A body gives a `Result` of anything that converts to a `Value`; `()` returns the result parameters.
macro_rules! functions {
    (|$ctx:ident, $call:ident| $(
        $(#[doc = $doc:literal])*
        $scope:ident $name:ident $(for $types:ident)? {
            $(($($param:ident: $kind:ty $(= $default:literal)?),*) $(-> $returns:literal)? => $body:expr),+ $(,)?
        }
    )*) => {
        pub static FUNCTIONS: &[$crate::binding::function::Function] = &[$($crate::binding::function::Function {
            scope: $crate::binding::function::Scope::$scope,
            name: stringify!($name),
            doc: concat!($($doc),*),
            types: [$($crate::dtype::Types::$types,)? $crate::dtype::Types::ALL][0],
            overloads: &[$($crate::binding::function::Overload {
                params: &[$($crate::binding::params::describe::<$kind>(
                    stringify!($param),
                    concat!($(stringify!($default))?),
                )),*],
                returns: concat!($($returns)?),
                #[allow(unused_variables, unused_mut, unused_imports)]
                handler: |$call, outcome| {
                    use $crate::binding::{held::Held, params::fetch};
                    let ($ctx, mut slots) = ($call.ctx, $call.slots.iter());
                    $(let mut $param = fetch::<$kind>($call, &mut slots, None$(.or(Some($default.into())))?)?;)*
                    let value: $crate::error::Result<_> = {
                        $(let $param = $param.lend();)*
                        $body
                    };
                    outcome.value = value?.into();
                    $(let $param = $param.release();)*
                    $(if let Some(result) = $param {
                        result.store($call, outcome)?;
                    })*
                    Ok(())
                },
            }),+],
        }),*];
    };
}
pub(super) use functions;
