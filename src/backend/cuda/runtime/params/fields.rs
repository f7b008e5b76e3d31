//! The types of field that `params!` knows by name.

use std::marker::PhantomData;

use super::{Field, Header, Layout, Packer, Struct, Width, params};
use crate::backend::{Address, AddressMut};
use crate::dtype::{DType, Scalar};
use crate::layout::Walk;

/// Fields that are one number in C: `Field, Spec, Value => |value| the number, its type, |spec| the C type;`.
macro_rules! numbers {
    ($($field:ty, $spec_type:ty, $value_type:ty
        => |$value:ident| $number:expr, $as:ty, |$spec:pat_param| $name:expr;)*) => {$(
        impl Field for $field {
            type Spec = $spec_type;
            type Value<'a> = $value_type;

            #[inline]
            fn layout(_: Width, _: &Self::Spec) -> Layout {
                Layout::natural(size_of::<$as>())
            }

            fn declare(_: Width, $spec: &Self::Spec, _: &mut Header) -> String {
                $name.into()
            }

            #[inline(always)]
            fn pack(&$value: &Self::Value<'_>, _: Width, _: &Self::Spec, packer: &mut Packer) {
                packer.write(&<$as>::to_ne_bytes($number));
            }
        }
    )*};
}

pub struct Ptr;
pub struct PtrMut;

type Pointee = &'static str;

numbers! {
    u32, (), u32 => |x| x, u32, |_| "u32";
    i32, (), i32 => |x| x, i32, |_| "i32";
    u64, (), u64 => |x| x, u64, |_| "u64";
    i64, (), i64 => |x| x, i64, |_| "i64";
    f32, (), f32 => |x| x, f32, |_| "f32";
    f64, (), f64 => |x| x, f64, |_| "f64";
    usize, (), usize => |x| x, usize, |_| "u64";
    // A whole word, which instructions can read where it lies.
    bool, (), bool => |x| x.into(), u32, |_| "u32";
    Ptr, Pointee, Address<'a> => |x| x.get(), usize, |to| format!("const {to}*");
    PtrMut, Pointee, AddressMut<'a> => |x| x.get(), usize, |to| format!("{to}*");
    Option<Ptr>, Pointee, Option<Address<'a>> => |x| x.map_or(0, |x| x.get()), usize, |to| format!("const {to}*");
    Option<PtrMut>, Pointee, Option<AddressMut<'a>> => |x| x.map_or(0, |x| x.get()), usize, |to| format!("{to}*");
}

pub struct Index;

impl Field for Index {
    type Spec = ();
    type Value<'a> = usize;

    #[inline]
    fn layout(width: Width, _: &()) -> Layout {
        Layout::natural(width.bytes())
    }

    fn declare(width: Width, _: &(), _: &mut Header) -> String {
        width.cuda_name().into()
    }

    #[inline(always)]
    fn pack(&value: &usize, width: Width, _: &(), packer: &mut Packer) {
        match width {
            Width::U32 => packer.write(&(value as u32).to_ne_bytes()),
            Width::U64 => packer.write(&(value as u64).to_ne_bytes()),
        }
    }
}

/// The integer that a `Divider` or `Offsets` works in.
pub trait Position: 'static {
    fn width(of_kernel: Width) -> Width;
}

impl Position for Index {
    #[inline]
    fn width(of_kernel: Width) -> Width {
        of_kernel
    }
}

impl Position for u64 {
    #[inline]
    fn width(_: Width) -> Width {
        Width::U64
    }
}

pub struct Raw;

impl Field for Raw {
    /// The C type, and its size, to which it is aligned.
    type Spec = (&'static str, usize);
    type Value<'a> = [u8; 16];

    #[inline]
    fn layout(_: Width, &(_, size): &Self::Spec) -> Layout {
        Layout::natural(size)
    }

    fn declare(_: Width, &(name, _): &Self::Spec, _: &mut Header) -> String {
        name.into()
    }

    #[inline(always)]
    fn pack(bytes: &[u8; 16], _: Width, &(_, size): &Self::Spec, packer: &mut Packer) {
        packer.write(&bytes[..size]);
    }
}

pub struct Element;

impl Field for Element {
    type Spec = DType;
    type Value<'a> = Scalar;

    #[inline]
    fn layout(_: Width, dtype: &DType) -> Layout {
        Layout::natural(dtype.size())
    }

    fn declare(_: Width, dtype: &DType, _: &mut Header) -> String {
        dtype.cuda_name().into()
    }

    #[inline(always)]
    fn pack(value: &Scalar, _: Width, &dtype: &DType, packer: &mut Packer) {
        packer.write(&value.to_bytes(dtype)[..dtype.size()]);
    }
}

pub struct Array<F>(PhantomData<F>);

impl<F: Field> Field for Array<F> {
    type Spec = (usize, F::Spec);
    type Value<'a> = &'a [F::Value<'a>];

    #[inline]
    fn layout(width: Width, (length, spec): &Self::Spec) -> Layout {
        F::layout(width, spec).repeated(*length)
    }

    fn declare(width: Width, (length, spec): &Self::Spec, header: &mut Header) -> String {
        format!("Array<{}, {length}>", F::declare(width, spec, header))
    }

    #[inline(always)]
    fn pack(values: &Self::Value<'_>, width: Width, (length, spec): &Self::Spec, packer: &mut Packer) {
        assert!(values.len() <= *length, "a kernel's array is too short");
        values.iter().for_each(|value| F::pack(value, width, spec, packer));
        if values.len() < *length {
            let item = F::layout(width, spec);
            packer.align(item.alignment);
            packer.zeros((length - values.len()) * item.size);
        }
    }
}

// The prelude defines these three, since they have methods. Each kernel asserts that its members lie as they do here.
params! {
    pub struct Fault {
        record: PtrMut("i64"),
        tag: i64,
    }

    struct DividerMembers {
        divisor: Index,
        magic: Index,
        shift: Index,
    }

    struct AxisMembers(operands: usize) {
        size: Divider,
        stride: Index[*operands],
    }
}

pub struct Divider<P = Index>(PhantomData<P>);

impl<P: Position> Field for Divider<P> {
    type Spec = ();
    type Value<'a> = usize;

    #[inline]
    fn layout(width: Width, _: &()) -> Layout {
        DividerMembers::layout(P::width(width), &())
    }

    fn declare(width: Width, _: &(), header: &mut Header) -> String {
        let members = DividerMembers::members(P::width(width), &(), header);
        header.assert_layout(&format!("Divider<{}>", P::width(width).cuda_name()), &members)
    }

    /// By Granlund and Montgomery's method.
    #[inline(always)]
    fn pack(&divisor: &usize, width: Width, _: &(), packer: &mut Packer) {
        let shift = divisor.next_power_of_two().trailing_zeros() as usize;
        let excess = (1 << shift) - divisor;
        let magic = match P::width(width) {
            Width::U32 => (excess << 32) / divisor + 1,
            Width::U64 => (((excess as u128) << 64) / divisor as u128) as usize + 1,
        };
        DividerMembers::pack(&DividerMembers { divisor, magic, shift }, P::width(width), &(), packer);
    }
}

pub struct Offsets<P = Index>(PhantomData<P>);

impl<P: Position> Field for Offsets<P> {
    /// The rank, which outer axes of size 1 make up, and the number of operands.
    type Spec = (usize, usize);
    type Value<'a> = &'a Walk;

    #[inline]
    fn layout(width: Width, (rank, operands): &Self::Spec) -> Layout {
        AxisMembers::layout(P::width(width), operands).repeated(*rank)
    }

    fn declare(width: Width, (rank, operands): &Self::Spec, header: &mut Header) -> String {
        let (index, members) = (P::width(width).cuda_name(), AxisMembers::members(P::width(width), operands, header));
        header.assert_layout(&format!("Offsets<{index}, 1, {operands}>::Axis"), &members);
        format!("Offsets<{index}, {rank}, {operands}>")
    }

    #[inline(always)]
    fn pack(walk: &&Walk, width: Width, (rank, operands): &Self::Spec, packer: &mut Packer) {
        assert!(walk.rank() <= *rank, "a kernel's offsets have too few axes");
        for _ in walk.rank()..*rank {
            AxisMembers::pack(&AxisMembers { size: 1, stride: &[] }, P::width(width), operands, packer);
        }
        for axis in walk.axes() {
            let members = AxisMembers { size: axis.size, stride: &axis.strides };
            AxisMembers::pack(&members, P::width(width), operands, packer);
        }
    }
}
