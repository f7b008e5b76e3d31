//! A kernel's parameters are declared once, with `params!`. Both its C struct and a launch's bytes come from that.

pub mod fields;

use std::mem::MaybeUninit;

use super::{Header, Kernel};

/// What every driver allows a kernel's parameters.
pub const MAX_PARAM_BYTES: usize = 4096;

/// Declares a struct of a kernel's parameters, or a part of one, which Rust fills with a struct literal.
///
/// ```ignore
/// params! {
///     struct Params(kernel: BandKernel) {
///         result: PtrMut("T"),
///         step: Index[kernel.operands],
///         rows: Offsets(kernel.rank, kernel.operands),
///         gain: Element(kernel.dtype) if kernel.is_scaled,
///     }
/// }
/// ```
///
/// | Field | In Rust | In C |
/// |---|---|---|
/// | `u32`, `i32`, `u64`, `i64`, `f32`, `f64` | the same | the same |
/// | `usize`, `bool` | the same | `u64`, `u32` |
/// | `Index` | `usize` | `Index`, of `Kernel::width` |
/// | `Divider`, `Divider<u64>` | the divisor, at least 1 | `Divider<Index>`, `Divider<u64>` |
/// | `Offsets(rank, operands)`, `Offsets<u64>(..)` | `&Walk` | `Offsets<Index, rank, operands>` |
/// | `Element(dtype)` | `Scalar` | that type |
/// | `Raw("Unit", size)` | the first of 16 bytes | `Unit` |
/// | `Ptr("T")`, `PtrMut("T")` | `Address`, `AddressMut` | `const T*`, `T*` |
/// | `Option<Ptr>("T")`, `Option<PtrMut>("T")` | an `Option` of those | the same, or null |
/// | `Fault` | what `Stream::fault` returns | `Fault` |
/// | `Other`, `Other(spec)` | another struct of `params!` | a struct of that name |
/// | `field[length]` | a slice, which zeros fill up to the length | an array |
/// | `field if condition` | an `Option` | there only if the condition holds |
///
/// A field of no size, such as offsets of rank 0, is left out too. C types in quotes are the prelude's or those of
/// `Kernel::specialise`; a pointer may also lead to a `"struct Name"` that the kernel's file defines.
macro_rules! params {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident $(($spec:ident: $spec_type:ty))? {
        $($(#[$doc:meta])* $field:ident: $kind:ident $(<$of:ident>)? $(($($argument:expr),*))? $([$length:expr])*
            $(if $condition:expr)?,)*
    })*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        $visibility struct $name<'a> {
            $($(#[$doc])*
            pub $field: params!(@value 'a, params!(@kind $kind $(<$of>)? $([$length])*) $(, $condition)?),)*
        }

        #[allow(unused_parens, unused_variables)]
        const _: () = {
            use $crate::backend::cuda::runtime::params::{Field, Layout, Member, Packer, Struct};
            use $crate::backend::cuda::runtime::{Header, Width};

            impl Struct for $name<'_> {
                fn members(width: Width, spec: &Self::Spec, header: &mut Header) -> Vec<Member> {
                    $(let $spec = spec;)?
                    let members = [$((true $(&& $condition)?).then(|| {
                        let spec = &params!(@spec ($($($argument),*)?) $([$length])*);
                        let name = stringify!($field);
                        Member::of::<params!(@kind $kind $(<$of>)? $([$length])*)>(name, width, spec, header)
                    })),*];
                    members.into_iter().flatten().collect()
                }
            }

            impl Field for $name<'_> {
                type Spec = ($($spec_type)?);
                type Value<'a> = $name<'a>;

                #[inline]
                fn layout(width: Width, spec: &Self::Spec) -> Layout {
                    $(let $spec = spec;)?
                    let mut layout = Layout::EMPTY;
                    $(if true $(&& $condition)? {
                        let spec = &params!(@spec ($($($argument),*)?) $([$length])*);
                        layout.append(<params!(@kind $kind $(<$of>)? $([$length])*)>::layout(width, spec));
                    })*
                    layout.padded()
                }

                fn declare(width: Width, spec: &Self::Spec, header: &mut Header) -> String {
                    let members = Self::members(width, spec, header);
                    header.structure(stringify!($name), &members)
                }

                #[inline(always)]
                fn pack(value: &$name, width: Width, spec: &Self::Spec, packer: &mut Packer) {
                    $(let $spec = spec;)?
                    let alignment = Self::layout(width, spec).alignment;
                    packer.align(alignment);
                    $(if true $(&& $condition)? {
                        let (value, spec) = (&value.$field, &params!(@spec ($($($argument),*)?) $([$length])*));
                        $(let value = value.as_ref().expect(concat!("wanted if ", stringify!($condition)));)?
                        <params!(@kind $kind $(<$of>)? $([$length])*)>::pack(value, width, spec, packer);
                    })*
                    packer.align(alignment);
                }
            }
        };
    )*};

    (@value $a:lifetime, $kind:ty) => { <$kind as $crate::backend::cuda::runtime::params::Field>::Value<$a> };
    (@value $a:lifetime, $kind:ty, $condition:expr) => { Option<params!(@value $a, $kind)> };

    (@spec $arguments:tt) => { $arguments };
    (@spec $arguments:tt [$length:expr] $($inner:tt)*) => { ($length, params!(@spec $arguments $($inner)*)) };

    (@kind $kind:ident $(<$of:ident>)? [$length:expr] $($inner:tt)*) => {
        $crate::backend::cuda::runtime::params::fields::Array<params!(@kind $kind $(<$of>)? $($inner)*)>
    };
    (@kind $kind:ident<$of:ident>) => { params!(@built_in $kind<params!(@kind $of)>) };
    (@kind Index) => { params!(@built_in Index) };
    (@kind Divider) => { params!(@built_in Divider) };
    (@kind Offsets) => { params!(@built_in Offsets) };
    (@kind Element) => { params!(@built_in Element) };
    (@kind Raw) => { params!(@built_in Raw) };
    (@kind Ptr) => { params!(@built_in Ptr) };
    (@kind PtrMut) => { params!(@built_in PtrMut) };
    (@kind Fault) => { params!(@built_in Fault<'static>) };
    (@kind u32) => { u32 };
    (@kind i32) => { i32 };
    (@kind u64) => { u64 };
    (@kind i64) => { i64 };
    (@kind f32) => { f32 };
    (@kind f64) => { f64 };
    (@kind usize) => { usize };
    (@kind bool) => { bool };
    (@kind $other:ident) => { $other<'static> };
    (@built_in Option<$of:ty>) => { Option<$of> };
    (@built_in $($kind:tt)*) => { $crate::backend::cuda::runtime::params::fields::$($kind)* };
}

pub(crate) use params;

/// The integer type that a kernel computes positions in, called `Index` there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U32,
    U64,
}

impl Width {
    /// The narrowest type for positions and offsets up to `reach`, with room for a last block to overshoot.
    pub fn reaching(reach: usize) -> Width {
        if reach < (1 << 31) - (1 << 20) { Width::U32 } else { Width::U64 }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        if self == Width::U32 { 4 } else { 8 }
    }

    pub fn cuda_name(self) -> &'static str {
        if self == Width::U32 { "u32" } else { "u64" }
    }
}

/// A type that a member of a kernel's parameters can have.
pub trait Field {
    /// What its C type depends on, beside the width. It comes from the `Kernel`, never from a value.
    type Spec;
    type Value<'a>: Copy + 'a;

    fn layout(width: Width, spec: &Self::Spec) -> Layout;

    /// Returns the C type, once the header has what that needs.
    fn declare(width: Width, spec: &Self::Spec, header: &mut Header) -> String;

    fn pack(value: &Self::Value<'_>, width: Width, spec: &Self::Spec, packer: &mut Packer);
}

/// What `params!` declares.
pub trait Struct: Field {
    fn members(width: Width, spec: &Self::Spec, header: &mut Header) -> Vec<Member>;
}

pub struct Member {
    pub name: String,
    pub cuda_type: String,
    pub layout: Layout,
}

impl Member {
    pub fn of<F: Field>(name: impl Into<String>, width: Width, spec: &F::Spec, header: &mut Header) -> Member {
        Member { name: name.into(), cuda_type: F::declare(width, spec, header), layout: F::layout(width, spec) }
    }
}

/// By the rules of C. Unlike `std::alloc::Layout` it checks nothing, so that a launch computes only what it uses.
#[derive(Clone, Copy)]
pub struct Layout {
    pub size: usize,
    pub alignment: usize,
}

impl Layout {
    pub const EMPTY: Layout = Layout { size: 0, alignment: 1 };

    /// Of a number, or anything else that is aligned to its size.
    #[inline]
    pub fn natural(size: usize) -> Layout {
        Layout { size, alignment: size }
    }

    #[inline]
    pub fn repeated(self, count: usize) -> Layout {
        if count == 0 { Layout::EMPTY } else { Layout { size: self.size * count, ..self } }
    }

    /// Adds a member to a struct, and returns its offset.
    #[inline]
    pub fn append(&mut self, member: Layout) -> usize {
        let offset = round_up(self.size, member.alignment);
        *self = Layout { size: offset + member.size, alignment: self.alignment.max(member.alignment) };
        offset
    }

    /// Ends a struct.
    #[inline]
    pub fn padded(self) -> Layout {
        Layout { size: round_up(self.size, self.alignment), ..self }
    }
}

#[inline]
fn round_up(size: usize, alignment: usize) -> usize {
    (size + alignment - 1) & !(alignment - 1)
}

/// Room for the bytes of one launch's parameters.
#[repr(align(16))]
pub struct Packed([MaybeUninit<u8>; MAX_PARAM_BYTES]);

impl Packed {
    #[inline(always)]
    pub fn new() -> Packed {
        Packed([const { MaybeUninit::uninit() }; MAX_PARAM_BYTES])
    }

    /// Returns the kernel's `Params` as C lays it out. Padding is zeros, so equal parameters have equal bytes.
    #[inline]
    pub fn fill<'a, K: Kernel>(&mut self, kernel: &K, params: &K::Params<'a>) -> &[u8] {
        let mut packer = Packer { bytes: &mut self.0, length: 0 };
        // With `pack` inlined, each arm knows its width, and tests it for no field.
        match kernel.width() {
            Width::U32 => K::Params::<'a>::pack(params, Width::U32, kernel, &mut packer),
            Width::U64 => K::Params::<'a>::pack(params, Width::U64, kernel, &mut packer),
        }
        let length = packer.length;
        // SAFETY: a packer sets every byte that it takes.
        unsafe { self.0[..length].assume_init_ref() }
    }
}

/// The end of what has been packed so far.
pub struct Packer<'a> {
    bytes: &'a mut [MaybeUninit<u8>; MAX_PARAM_BYTES],
    length: usize,
}

impl Packer<'_> {
    #[inline(always)]
    pub fn align(&mut self, alignment: usize) {
        while self.length & (alignment - 1) != 0 {
            std::hint::cold_path();
            self.zeros(1);
        }
    }

    /// Something that is aligned to its size.
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.align(bytes.len());
        self.take(bytes.len()).write_copy_of_slice(bytes);
    }

    #[inline(always)]
    fn zeros(&mut self, count: usize) {
        self.take(count).fill(MaybeUninit::new(0));
    }

    #[inline(always)]
    fn take(&mut self, count: usize) -> &mut [MaybeUninit<u8>] {
        let start = self.length;
        self.length += count;
        &mut self.bytes[start..start + count]
    }
}

#[cfg(test)]
mod tests;
