//! What handlers return.

use std::any::Any;
use std::rc::Rc;

use crate::dtype::{Complex64, Scalar};
use crate::layout::Dims;
use crate::memory::Storage;
use crate::tensor::Tensor;
use crate::threading::Link;

#[derive(Default)]
pub enum Value {
    /// The overload's result parameters, in their order. It may have none.
    #[default]
    Results,
    Nil,
    Boolean(bool),
    Number(f64),
    Complex(Complex64),
    Bytes(Vec<u8>),
    /// One of the call's own arguments, counting from 0.
    Argument(usize),
    Tensor(Tensor),
    /// A new handle of a tensor that has others.
    Linked(Box<Link>),
    Storage(Storage),
    /// A userdata of the named class, which Lua defines. Handlers get it back through `Object<T>`.
    Object(&'static str, Rc<dyn Any>),
    List(Vec<Value>),
    /// These lists can be as long as a tensor, so they need no more room on their way than they have.
    Tensors(Vec<Tensor>),
    /// In row-major order, for lists that nest by the sizes.
    Numbers(Vec<f64>, Dims),
    Map(Vec<(Value, Value)>),
    /// Several results.
    Many(Vec<Value>),
}

impl Value {
    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }

    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        Value::Map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

macro_rules! conversions {
    ($($from:ty => |$name:pat_param| $value:expr;)*) => {$(
        impl From<$from> for Value {
            #[inline]
            fn from($name: $from) -> Value {
                $value
            }
        }
    )*};
}

conversions! {
    () => |()| Value::Results;
    bool => |value| Value::Boolean(value);
    f64 => |value| Value::Number(value);
    i64 => |value| Value::Number(value as f64);
    usize => |value| Value::Number(value as f64);
    &str => |text| Value::Bytes(text.into());
    String => |text| Value::Bytes(text.into());
    Vec<u8> => |bytes| Value::Bytes(bytes);
    Vec<f64> => |numbers| {
        let sizes = Dims::from_elem(numbers.len(), 1);
        Value::Numbers(numbers, sizes)
    };
    Tensor => |tensor| Value::Tensor(tensor);
    Storage => |storage| Value::Storage(storage);
    Scalar => |scalar| match scalar {
        Scalar::Int(value) => Value::Number(value as f64),
        Scalar::Float(value) => Value::Number(value),
        Scalar::Complex(value) => Value::Complex(value),
    };
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Nil, Into::into)
    }
}
