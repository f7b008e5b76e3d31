//! The types that overloads declare their parameters with, and what each gives the handler.
//!
//! | Declared as | Handler gets | Accepts |
//! |---|---|---|
//! | `Out` | `&mut Tensor` | an optional result, made if left out |
//! | `Dst` | `&mut Tensor` | the receiver of a method; in a function, as `Out` |
//! | `LentDst` | `&mut impl Destination` | as `Dst`, and quicker where the result keeps its shape |
//! | `Receiver` | `&mut Tensor` | a result that must be given |
//! | `OutIndices`, `OutMask`, `OutReal` | `&mut Tensor` | as `Out`, for Longs, Bytes, and the class's real type |
//! | `OutPivots` | `&mut Tensor` | as `Out`, for Ints |
//! | `OutFractions`, `OutCounts` | `&mut Tensor` | a real result on the class's side; if left out, Doubles, or what holds counts |
//! | `Tensor`, `Vector`, `Matrix`, `Ranked<N>` | `&Tensor` | an operand; may be real when the class is complex |
//! | `Src`, `RankedSrc<N>` | `&Tensor` | an operand that a method may leave out, to mean its receiver |
//! | `Tensors` | `&[Tensor]` | a list of operands |
//! | `Indices`, `Mask` | `&Tensor` | a Long or Byte tensor; for Cuda classes, also any real Cuda tensor |
//! | `Real`, `AnyTensor` | `&Tensor` | any real tensor on the class's side; any tensor at all |
//! | `Storage`, `AnyStorage` | `&Storage` | a storage |
//! | `Scalar`, `f64`, `i64`, `usize`, `bool` | itself | an element's value, a number, an integer, one that is ≥ 0 |
//! | `AnyScalar` | `Scalar` | a number, which may be complex whatever the class |
//! | `Position` | `usize` | counts from 1 in Lua and from 0 in the handler |
//! | `Dim`, `DimList` | `usize`, `&[usize]` | as `Position`, or back from -1 in the last tensor before it; one or a list |
//! | `Numbers` | `Arg` | a number or a table |
//! | `Sizes`, `SignedSizes` | `&[usize]`, `&[i64]` | all remaining numbers, or a LongStorage |
//! | `Bytes`, `Text`, `Path` | `&[u8]`, `&str`, `&Path` | a string |
//! | `Class` | `Class` | a tensor class's name or number |
//! | `Object<T>` | `&T` | a userdata made from `Value::Object` |
//! | `Table`, `Any`, `Rest` | `Table`, `Arg`, `&[Arg]` | a table; anything; all remaining arguments |
//! | `Option<T>` | `Option` of the above | that, or nothing |

use std::cell::Ref;
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use super::call::{self, ABSENT, Call, Integers};
use super::function::{Kind, Parameter, Presence};
use super::held::{Borrowed, Plain};
use super::lua::{self, Arg};
use super::results::{Lent, Written};
use crate::class::Class;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::layout::Dims;
use crate::memory::Storage;
use crate::tensor::Tensor;

pub trait Param {
    const KIND: Kind;
    const PRESENCE: Presence = Presence::Required;
    type Held<'a>;

    /// `arg` has passed the test of `KIND`, unless it is absent.
    fn read<'a>(call: &Call<'a>, arg: &Arg<'a>, position: u8) -> Result<Self::Held<'a>>;
}

pub const fn describe<P: Param>(name: &'static str, default: &'static str) -> Parameter {
    Parameter {
        name,
        kind: P::KIND,
        presence: if default.is_empty() { P::PRESENCE } else { Presence::Optional },
        default,
    }
}

#[inline(always)]
pub fn fetch<'a, P: Param>(
    call: &Call<'a>,
    slots: &mut std::slice::Iter<u8>,
    default: Option<Arg<'a>>,
) -> Result<P::Held<'a>> {
    let position = slots.next().copied().unwrap_or(ABSENT);
    let given = if position == ABSENT { None } else { call.args.get(usize::from(position)) };
    P::read(call, given.or(default.as_ref()).unwrap_or(&Arg::Absent), position)
}

impl<P: Param> Param for Option<P> {
    const KIND: Kind = P::KIND;
    const PRESENCE: Presence = Presence::Nullable;
    type Held<'a> = Option<P::Held<'a>>;

    #[inline]
    fn read<'a>(call: &Call<'a>, arg: &Arg<'a>, position: u8) -> Result<Self::Held<'a>> {
        if matches!(arg, Arg::Absent | Arg::Nil) { Ok(None) } else { P::read(call, arg, position).map(Some) }
    }
}

type Operand<'a> = Borrowed<Ref<'a, Tensor>>;

#[inline(always)]
fn operand<'a>(arg: &Arg<'a>) -> Result<Operand<'a>> {
    match arg {
        Arg::Tensor(userdata, _) => userdata.tensor().map(Borrowed),
        other => Err(other.unexpected("tensor")),
    }
}

fn storage(arg: Arg) -> Result<Storage> {
    match arg {
        Arg::Storage(userdata, _) => userdata.storage(),
        other => Err(other.unexpected("storage")),
    }
}

fn bytes(arg: Arg<'_>) -> Result<&[u8]> {
    match arg {
        Arg::String(bytes) => Ok(bytes),
        other => Err(other.unexpected("string")),
    }
}

fn class(arg: Arg) -> Result<Class> {
    match arg {
        Arg::String(name) => Class::from_tensor_name(name).ok_or_else(|| {
            Error::invalid(format_args!(
                "<{}> is not a tensor class, such as 'torch.FloatTensor'",
                String::from_utf8_lossy(name)
            ))
        }),
        other => other.count().ok().and_then(Class::from_number).ok_or_else(|| other.unexpected("class name")),
    }
}

macro_rules! markers {
    ($($name:ident)*) => { $(pub enum $name {})* };
}

markers!(Out Dst LentDst Receiver OutIndices OutPivots OutMask OutReal Tensors Indices Mask Real AnyTensor AnyStorage);
markers!(OutFractions OutCounts AnyScalar Numbers Dim DimList Position Sizes SignedSizes Bytes Text Path Table Any Rest);

pub enum Ranked<const RANK: usize> {}
pub enum RankedSrc<const RANK: usize> {}
pub type Vector = Ranked<1>;
pub type Matrix = Ranked<2>;
pub type Src = RankedSrc<0>;

/// Each row: `Type: kind, presence -> what is held = how it is read;`.
macro_rules! params {
    (|$call:ident, $arg:ident, $position:ident| $(
        $([$($generics:tt)*])? for $param:ty: $kind:expr, $presence:ident -> $held:ty = $read:expr;
    )*) => {$(
        impl$(<$($generics)*>)? Param for $param {
            const KIND: Kind = $kind;
            const PRESENCE: Presence = Presence::$presence;
            type Held<'a> = $held;

            #[inline(always)]
            #[allow(unused_variables)]
            fn read<'a>($call: &Call<'a>, $arg: &Arg<'a>, $position: u8) -> Result<$held> {
                Ok($read)
            }
        }
    )*};
}

params! { |call, arg, at|
    for Out: Kind::Result, Optional -> Written = Written::new(arg, at, call.class)?;
    for Dst: Kind::Result, Receiver -> Written = Written::new(arg, at, call.class)?;
    for LentDst: Kind::Result, Receiver -> Lent<'a> = Lent::new(arg, at, call.class)?;
    for Receiver: Kind::Result, Required -> Written = Written::new(arg, at, call.class)?;
    for OutIndices: Kind::IndexResult, Optional -> Written = Written::new(arg, at, call.class.with(DType::Long))?;
    for OutPivots: Kind::PivotResult, Optional -> Written = Written::new(arg, at, call.class.with(DType::Int))?;
    for OutMask: Kind::MaskResult, Optional -> Written = Written::new(arg, at, call.class.with(DType::Byte))?;
    for OutReal: Kind::RealResult, Optional -> Written = Written::new(arg, at, call.class.with(call.class.dtype.part()))?;
    for OutFractions: Kind::AnyRealResult, Optional -> Written = Written::new(arg, at, call.class.with(DType::Double))?;
    for OutCounts: Kind::AnyRealResult, Optional -> Written = Written::new(arg, at, for_counts(call.class))?;

    for Tensor: Kind::Operand { rank: 0 }, Required -> Operand<'a> = operand(arg)?;
    [const RANK: usize] for Ranked<RANK>: Kind::Operand { rank: RANK }, Required -> Operand<'a> = operand(arg)?;
    [const RANK: usize] for RankedSrc<RANK>: Kind::Operand { rank: RANK }, ReceiverByDefault -> Operand<'a> = operand(arg)?;
    for Tensors: Kind::Operands, Required -> Borrowed<Vec<Tensor>> = Borrowed(operands(call.class, *arg)?);
    for Indices: Kind::Indices, Required -> Operand<'a> = operand(arg)?;
    for Mask: Kind::Mask, Required -> Operand<'a> = operand(arg)?;
    for Real: Kind::Real, Required -> Operand<'a> = operand(arg)?;
    for AnyTensor: Kind::AnyTensor, Required -> Operand<'a> = operand(arg)?;
    for Storage: Kind::Storage, Required -> Storage = storage(*arg)?;
    for AnyStorage: Kind::AnyStorage, Required -> Storage = storage(*arg)?;

    for Scalar: Kind::Scalar, Required -> Plain<Scalar> = Plain(arg.scalar(call.class.dtype)?);
    for AnyScalar: Kind::Scalar, Required -> Plain<Scalar> = Plain(arg.scalar(DType::ZDouble)?);
    for Numbers: Kind::Numbers, Required -> Plain<Arg<'a>> = Plain(*arg);
    for f64: Kind::Number, Required -> Plain<f64> = Plain(arg.number()?);
    for i64: Kind::Integer, Required -> Plain<i64> = Plain(arg.integer()?);
    for usize: Kind::Integer, Required -> Plain<usize> = Plain(arg.count()?);
    for Dim: Kind::Integer, Required -> Plain<usize> = Plain(arg.dim(|| rank_before(call, at))?);
    for DimList: Kind::Numbers, Required -> Borrowed<Dims> = Borrowed(arg.dims(|| rank_before(call, at))?);
    for Position: Kind::Integer, Required -> Plain<usize> = Plain(arg.position("index")?);
    for bool: Kind::Boolean, Required -> Plain<bool> = Plain(matches!(arg, Arg::Boolean(true)));
    for Sizes: Kind::Sizes, Required -> Borrowed<Dims> = Borrowed(call::sizes(&call::integers(call.ctx, &call.args[at.into()..])?)?);
    for SignedSizes: Kind::Sizes, Required -> Borrowed<Integers> = Borrowed(call::integers(call.ctx, &call.args[at.into()..])?);

    for Bytes: Kind::String, Required -> Plain<&'a [u8]> = Plain(bytes(*arg)?);
    for Text: Kind::String, Required -> Plain<&'a str> = Plain(str::from_utf8(bytes(*arg)?).map_err(Error::invalid)?);
    for Path: Kind::String, Required -> Plain<&'a std::path::Path> = Plain(std::ffi::OsStr::from_bytes(bytes(*arg)?).as_ref());
    for Class: Kind::Any, Required -> Plain<Class> = Plain(class(*arg)?);
    for Table: Kind::Table, Required -> Plain<lua::Table<'a>> = Plain(table(*arg)?);
    for Any: Kind::Any, Required -> Plain<Arg<'a>> = Plain(*arg);
    for Rest: Kind::Rest, Required -> Plain<&'a [Arg<'a>]> = Plain(&call.args[at.into()..]);

    [T: Named] for Object<T>: Kind::Object { name: T::CLASS, test: |userdata| userdata.object::<T>().is_some() }, Required
        -> Borrowed<Rc<T>> = Borrowed(object(*arg)?);
}

/// The rank of the last tensor among the arguments before a position.
#[cold]
fn rank_before(call: &Call, position: u8) -> usize {
    let earlier = call.args.iter().take(position.into());
    earlier.rev().find_map(|arg| operand(arg).ok()).map_or(0, |x| x.0.rank())
}

fn for_counts(class: Class) -> Class {
    if matches!(class.dtype, DType::Float | DType::Double) { class } else { class.with(DType::Long) }
}

fn table(arg: Arg<'_>) -> Result<lua::Table<'_>> {
    match arg {
        Arg::Table(table) => Ok(table),
        other => Err(other.unexpected("table")),
    }
}

fn operands(class: Class, list: Arg) -> Result<Vec<Tensor>> {
    table(list)?.items(|item| match item {
        Arg::Tensor(userdata, own) if own == class || own == class.with(class.dtype.part()) => {
            Ok(userdata.tensor()?.clone())
        }
        Arg::Tensor(_, own) => Err(Error::invalid(format_args!(
            "a list of {class} expected, got a {own} in it: convert it with :{}()",
            class.conversion()
        ))),
        other => Err(other.unexpected(&format!("a list of {class}"))),
    })
}

/// A Rust type whose values Lua holds as userdata.
pub trait Named: std::any::Any + Sized {
    /// The full name of its Lua class.
    const CLASS: &'static str;

    fn into_value(self) -> super::value::Value {
        super::value::Value::Object(Self::CLASS, Rc::new(self))
    }
}

pub struct Object<T>(PhantomData<T>);

pub fn object<T: Named>(arg: Arg) -> Result<Rc<T>> {
    let found = if let Arg::Object(userdata) = arg { userdata.object() } else { None };
    found.ok_or_else(|| arg.unexpected(T::CLASS))
}
