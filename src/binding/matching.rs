//! Deciding which overload a call means, and saying what was expected when it means none.

use std::fmt::Write;

use super::call::{ABSENT, MAX_PARAMS};
use super::function::{Kind, Overload, Parameter, Presence};
use super::lua::Arg;
use crate::class::Class;
use crate::dtype::DType;

/// One way to call an overload: a choice of which optional parameters are given.
pub struct Pattern {
    pub slots: [u8; MAX_PARAMS],
    /// Each parameter that has an argument, with its position.
    given: Vec<(&'static Parameter, usize)>,
    count: usize,
    is_variadic: bool,
}

impl Parameter {
    pub fn is_optional(&self, is_method: bool) -> bool {
        match self.presence {
            Presence::Required => false,
            Presence::Optional | Presence::Nullable => true,
            Presence::Receiver => !is_method,
            Presence::ReceiverByDefault => is_method,
        }
    }
}

impl Pattern {
    /// In Torch7's order: among patterns of one length, earlier optional parameters are filled first.
    pub fn all(overload: &'static Overload, is_method: bool) -> impl Iterator<Item = Pattern> {
        let optional = overload.params.iter().filter(|param| param.is_optional(is_method)).count();
        (0..1u32 << optional).map(move |mut choices| {
            let mut pattern = Pattern { slots: [ABSENT; MAX_PARAMS], given: Vec::new(), count: 0, is_variadic: false };
            for (param, slot) in overload.params.iter().zip(&mut pattern.slots) {
                let is_given = !param.is_optional(is_method) || choices & 1 == 1;
                choices >>= u32::from(param.is_optional(is_method));
                if is_given {
                    *slot = pattern.count as u8;
                    pattern.is_variadic = matches!(param.kind, Kind::Sizes | Kind::Rest);
                    if !matches!(param.kind, Kind::Rest) {
                        pattern.given.push((param, pattern.count));
                        pattern.count += 1;
                    }
                } else if param.presence == Presence::ReceiverByDefault {
                    *slot = 0;
                    pattern.given.push((param, 0));
                }
            }
            pattern
        })
    }

    pub fn takes(&self, count: usize) -> bool {
        count == self.count || self.is_variadic && count > self.count
    }

    /// The class of the call, if the arguments fit; it `takes` as many. `fallback` serves when none of them has one.
    #[inline]
    pub fn accepts(&self, args: &[Arg], fallback: Class) -> Option<Class> {
        let class = self.class_of(args).unwrap_or(fallback);
        self.given.iter().all(|&(param, position)| fits(param, &args[position..], class)).then_some(class)
    }

    /// A result decides. Among operands, a complex one does, or else the first.
    #[inline]
    fn class_of(&self, args: &[Arg]) -> Option<Class> {
        let mut found: Option<Class> = None;
        for &(param, position) in &self.given {
            let class = match (param.kind, &args[position]) {
                (Kind::Result, Arg::Tensor(_, class)) | (Kind::Storage, Arg::Storage(_, class)) => return Some(*class),
                (Kind::Operand { .. }, Arg::Tensor(_, class)) => *class,
                (Kind::Operands, list) => class_of_list(list)?,
                _ => continue,
            };
            if found.is_none_or(|known| class.dtype.is_complex() && !known.dtype.is_complex()) {
                found = Some(class);
            }
        }
        found
    }
}

/// That of the first complex tensor, or else of the first.
fn class_of_list(list: &Arg) -> Option<Class> {
    let Arg::Table(table) = list else { return None };
    let class = |item: Arg| Ok(if let Arg::Tensor(_, class) = item { Some(class) } else { None });
    let mut classes = (1..=table.len()).map_while(|number| table.item(number, class).ok()?).peekable();
    let first = *classes.peek()?;
    Some(classes.find(|class| class.dtype.is_complex()).unwrap_or(first))
}

/// Whether the first of `args` suits the parameter.
#[inline(always)]
fn fits(param: &Parameter, args: &[Arg], class: Class) -> bool {
    // cutorch took indices and masks of any of its types.
    let serves_as = |own: Class, dtype: DType| own.dtype == dtype || own.cuda && class.cuda && !own.dtype.is_complex();
    let real = class.with(class.dtype.part());
    match (param.kind, &args[0]) {
        (Kind::Result, Arg::Tensor(_, own)) | (Kind::Storage, Arg::Storage(_, own)) => *own == class,
        (Kind::Operand { rank }, Arg::Tensor(userdata, own)) => {
            (*own == class || *own == real) && (rank == 0 || userdata.tensor().is_ok_and(|x| x.rank() == rank))
        }
        (Kind::IndexResult | Kind::Indices, Arg::Tensor(_, own)) => serves_as(*own, DType::Long),
        (Kind::Mask, Arg::Tensor(_, own)) => serves_as(*own, DType::Byte),
        (Kind::MaskResult, Arg::Tensor(_, own)) => *own == class || serves_as(*own, DType::Byte),
        (Kind::PivotResult, Arg::Tensor(_, own)) => own.dtype == DType::Int,
        (Kind::RealResult, Arg::Tensor(_, own)) => *own == real,
        (Kind::Real | Kind::AnyRealResult, Arg::Tensor(_, own)) => own.cuda == class.cuda && !own.dtype.is_complex(),
        (Kind::Object { test, .. }, Arg::Object(userdata)) => test(userdata),
        (Kind::AnyTensor, Arg::Tensor(..))
        | (Kind::AnyStorage, Arg::Storage(..))
        | (Kind::Scalar | Kind::Number | Kind::Integer | Kind::Numbers, Arg::Number(_))
        | (Kind::Boolean, Arg::Boolean(_))
        | (Kind::String, Arg::String(_))
        | (Kind::Table | Kind::Operands | Kind::Numbers, Arg::Table(_))
        | (Kind::Any, _) => true,
        (_, Arg::Nil) => param.presence == Presence::Nullable,
        (Kind::Scalar, arg) => arg.as_scalar().is_some(),
        (Kind::Number | Kind::Integer | Kind::Numbers, arg) => arg.as_real().is_some(),
        (Kind::Sizes, arg) => {
            args.len() == 1 && arg.is_long_storage() || args.iter().all(|arg| arg.as_real().is_some())
        }
        _ => false,
    }
}

impl Kind {
    /// The LuaLS type.
    pub fn lua_type(self) -> &'static str {
        match self {
            Kind::Result | Kind::RealResult | Kind::AnyRealResult => "Tensor",
            Kind::Operand { .. } | Kind::Real | Kind::AnyTensor => "Tensor",
            Kind::Operands => "Tensor[]",
            Kind::IndexResult | Kind::Indices => "LongTensor",
            Kind::PivotResult => "IntTensor",
            Kind::MaskResult | Kind::Mask => "ByteTensor",
            Kind::Storage | Kind::AnyStorage => "Storage",
            Kind::Scalar | Kind::Number => "number",
            Kind::Integer => "integer",
            Kind::Numbers => "number|table",
            Kind::Boolean => "boolean",
            Kind::String => "string",
            Kind::Table => "table",
            Kind::Object { name, .. } => name,
            Kind::Any | Kind::Rest => "any",
            Kind::Sizes => "integer|LongStorage",
        }
    }
}

/// An overload's parameters in one line, the optional ones in brackets.
pub fn signature(overload: &Overload, is_method: bool) -> String {
    let describe = |param: &Parameter| {
        let mut text = format!("{}: {}", param.name, param.kind.lua_type());
        let _ = match param.kind {
            Kind::Operand { rank } if rank > 0 => write!(text, "~{rank}D"),
            Kind::Sizes | Kind::Rest => write!(text, "..."),
            _ if !param.default.is_empty() => write!(text, " = {}", param.default),
            _ => Ok(()),
        };
        if param.is_optional(is_method) { format!("[{text}]") } else { text }
    };
    overload.params.iter().map(describe).collect::<Vec<_>>().join(", ")
}
