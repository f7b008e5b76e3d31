//! One call of one overload, and reading plain values from its arguments.

use smallvec::SmallVec;

use super::lua::Arg;
use super::value::Value;
use crate::backend::pointwise::Op;
use crate::class::Class;
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, bail, ensure};
use crate::layout::{Dims, MAX_RANK, no_such_dim, numbered_dim};
use crate::tensor::Tensor;

pub const MAX_PARAMS: usize = 10;

/// The slot of a parameter that was left out.
pub const ABSENT: u8 = u8::MAX;

pub struct Call<'a> {
    pub ctx: &'a Context,
    pub args: &'a [Arg<'a>],
    /// For each parameter, the position of its argument.
    pub slots: &'a [u8; MAX_PARAMS],
    /// The class that the tensors agree on; with none, the one named last or the default.
    pub class: Class,
    /// The row of the pointwise table that the overload was made for.
    pub op: Option<&'static Op>,
}

/// A result parameter after its handler has run.
pub enum Returned {
    Argument(u8),
    New(Tensor),
}

#[derive(Default)]
pub struct Outcome {
    pub value: Value,
    pub results: SmallVec<[Returned; 2]>,
}

impl Arg<'_> {
    /// Its type, as error messages name it.
    pub fn type_name(&self) -> String {
        let name = match self {
            Arg::Tensor(_, class) => return class.to_string(),
            Arg::Storage(_, class) => return class.storage_name(),
            Arg::Absent | Arg::Nil => "nil",
            Arg::Boolean(_) => "boolean",
            Arg::Number(_) | Arg::Integer(_) => "number",
            Arg::Complex(_) => "complex",
            Arg::Pointer(_) => "pointer",
            Arg::String(_) => "string",
            Arg::Table(_) => "table",
            Arg::Function(_) => "function",
            Arg::Object(_) => "userdata",
            Arg::Other(name, _) => name,
        };
        name.to_owned()
    }

    #[cold]
    pub fn unexpected(&self, expected: &str) -> Error {
        Error::invalid(format_args!("{expected} expected, got {}", self.type_name()))
    }

    /// As in Lua, a string that reads as a number counts as one.
    #[inline]
    pub fn as_scalar(&self) -> Option<Scalar> {
        match *self {
            Arg::Number(value) => Some(Scalar::Float(value)),
            Arg::Integer(value) => Some(Scalar::Int(value)),
            Arg::Complex(value) => Some(Scalar::Complex(value)),
            Arg::String(text) => str::from_utf8(text).ok()?.trim().parse().ok().map(Scalar::Float),
            _ => None,
        }
    }

    #[inline]
    pub fn as_real(&self) -> Option<Scalar> {
        self.as_scalar().filter(|scalar| !matches!(scalar, Scalar::Complex(_)))
    }

    /// A value for an element of this type.
    #[inline]
    pub fn scalar(&self, dtype: DType) -> Result<Scalar> {
        let scalar = if dtype.is_complex() { self.as_scalar() } else { self.as_real() };
        scalar.ok_or_else(|| self.unexpected("number"))
    }

    pub fn boolean(&self) -> Result<bool> {
        if let Arg::Boolean(flag) = *self { Ok(flag) } else { Err(self.unexpected("boolean")) }
    }

    pub fn number(&self) -> Result<f64> {
        self.scalar(DType::Double).map(Scalar::to)
    }

    /// Fractions are cut off, as in Torch7.
    #[inline]
    pub fn integer(&self) -> Result<i64> {
        match self.scalar(DType::Long)? {
            Scalar::Float(value) if value.is_nan() || value.abs() >= -(i64::MIN as f64) => {
                bail!("{value:e} is out of range for a whole number")
            }
            value => Ok(value.to()),
        }
    }

    #[inline]
    pub fn count(&self) -> Result<usize> {
        let value = self.integer()?;
        usize::try_from(value).map_err(|_| Error::invalid(format_args!("{value} is out of range: it is negative")))
    }

    /// Turns a position that counts from 1 into one that counts from 0.
    #[inline]
    pub fn position(&self, what: &str) -> Result<usize> {
        let value = self.integer()?;
        ensure!(value >= 1, "{what} {value} out of range");
        Ok(value as usize - 1)
    }

    /// As `position`, for a dimension, which may also count back from -1. Its op checks one that counts from 1.
    #[inline]
    pub fn dim(&self, rank: impl Fn() -> usize) -> Result<usize> {
        match self.integer()? {
            number @ 1.. => Ok(number as usize - 1),
            number => numbered_dim(number, rank()).ok_or_else(|| no_such_dim(number, rank())),
        }
    }

    /// One dimension, or a list of them.
    #[inline]
    pub fn dims(&self, rank: impl Fn() -> usize) -> Result<Dims> {
        match self {
            Arg::Table(_) => self.list("dimensions", |item| item.dim(&rank)).map(Dims::from),
            _ => Ok(Dims::from_elem(self.dim(rank)?, 1)),
        }
    }

    /// What `read` makes of each item of a table that is only a list, or else of the argument itself.
    pub fn list<R>(&self, what: &str, mut read: impl FnMut(Arg) -> Result<R>) -> Result<Vec<R>> {
        let Arg::Table(table) = self else { return Ok(vec![read(*self)?]) };
        let mut keys = 0;
        table.for_each(|_, _| {
            keys += 1;
            Ok(())
        })?;
        ensure!(keys == table.len(), "a list of {what} expected, got a table with other keys");
        table.items(read)
    }

    #[inline(always)]
    pub fn tensor(&self) -> Result<Tensor> {
        match self {
            Arg::Tensor(userdata, _) => Ok(userdata.tensor()?.clone()),
            other => Err(other.unexpected("tensor")),
        }
    }

    #[inline]
    pub fn is_long_storage(&self) -> bool {
        matches!(self, Arg::Storage(_, class) if *class == Class::host(DType::Long))
    }
}

pub type Integers = SmallVec<[i64; 6]>;

/// Reads one number per dimension: each an argument, or all in one LongStorage.
pub fn integers(ctx: &Context, args: &[Arg]) -> Result<Integers> {
    let check_rank = |rank: usize| {
        ensure!(rank <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, not {rank}");
        Ok(rank)
    };
    match args {
        [arg @ Arg::Storage(userdata, _)] if arg.is_long_storage() => {
            let storage = userdata.storage()?;
            Ok(storage.read_elements(ctx, 0, check_rank(storage.len())?)?.into())
        }
        _ => args[..check_rank(args.len())?].iter().map(Arg::integer).collect(),
    }
}

pub fn sizes(integers: &[i64]) -> Result<Dims> {
    let negative = |_| Error::invalid(format_args!("size {} is negative", crate::error::Shape(integers)));
    integers.iter().map(|&size| usize::try_from(size).map_err(negative)).collect()
}
