//! Describing a kernel: which file, specialised how, launched how.

use std::fmt::{Debug, Display, Write};
use std::hash::Hash;

use super::compile::Source;
use super::params::{Field, Layout, Member, Width};
use crate::dtype::DType;

/// The threads that run in step, on every card.
pub const WARP: usize = 32;

/// In a block.
pub const MAX_THREADS: usize = 1024;

/// One specialisation of a file in `kernels/`. The value is also the key that finds its compiled code.
pub trait Kernel: Hash + Eq + Clone + 'static {
    /// Declared with `params!`. The file knows it as `Params`.
    type Params<'a>: Field<Spec = Self, Value<'a> = Self::Params<'a>> + Copy + 'a;

    /// Whether a product and a sum may become one fused multiply-add.
    const CONTRACT: bool = true;

    /// Whether the kernel starts with `await_earlier_work` of `kernels/common/overlap.cuh`, and so may be launched early.
    const AWAITS_EARLIER_WORK: bool = false;

    /// As `CONTRACT`, for a file whose specialisations differ in it.
    fn contracts(&self) -> bool {
        Self::CONTRACT
    }

    fn file(&self) -> &'static str;

    /// The `extern "C" __global__` function, which takes its `Params` by value: `sort_block` in `sort/block.cu`.
    fn entry(&self) -> String {
        self.file().trim_end_matches(".cu").replace('/', "_")
    }

    /// Of the type that the file knows as `Index`.
    fn width(&self) -> Width {
        Width::U64
    }

    /// Declares what else the file expects to find in front of it.
    fn specialise(&self, header: &mut Header);

    /// Whether a script has written some of it.
    fn has_script_code(&self) -> bool {
        false
    }

    fn source(&self) -> Source {
        let mut header = Header { text: String::new(), structs: vec!["Fault"] };
        self.specialise(header.include("common/prelude.cuh").alias("Index", self.width().cuda_name()));
        let params = Self::Params::declare(self.width(), self, &mut header);
        if params != "Params" {
            header.alias("Params", params);
        }
        header.include(self.file()).assert(format_args!("is_same<decltype({}), void(Params)>", self.entry()));
        Source::new(header.text, self.contracts())
    }
}

/// Source text that goes between the prelude and a kernel's file.
pub struct Header {
    text: String,
    /// The structs that it has defined, or the prelude has.
    structs: Vec<&'static str>,
}

impl Header {
    pub fn line(&mut self, text: impl Display) -> &mut Header {
        writeln!(self.text, "{text}").expect("a string takes any text");
        self
    }

    pub fn include(&mut self, file: &str) -> &mut Header {
        self.line(format_args!("#include \"{file}\""))
    }

    /// `using name = type;`
    pub fn alias(&mut self, name: &str, cuda_type: impl Display) -> &mut Header {
        self.line(format_args!("using {name} = {cuda_type};"))
    }

    pub fn dtype(&mut self, name: &str, dtype: DType) -> &mut Header {
        self.alias(name, dtype.cuda_name())
    }

    /// `constexpr auto name = value;`, for an integer or a truth value.
    pub fn constant(&mut self, name: &str, value: impl Display) -> &mut Header {
        self.line(format_args!("constexpr auto {name} = {value};"))
    }

    pub fn define(&mut self, name: &str, text: impl Display) -> &mut Header {
        self.line(format_args!("#define {name} {text}"))
    }

    /// `enum name { ... };`, with the names that the variants have in Rust.
    pub fn enumeration(&mut self, name: &str, variants: &[impl Debug]) -> &mut Header {
        let variants: String = variants.iter().map(|variant| format!("{variant:?}, ")).collect();
        self.line(format_args!("enum {name} {{ {variants}}};"))
    }

    fn assert(&mut self, condition: impl Display) -> &mut Header {
        self.line(format_args!("static_assert({condition}, \"Rust and C differ on: {condition}\");"))
    }

    /// Defines a struct, unless it is known or empty, and returns its name.
    pub fn structure(&mut self, name: &'static str, members: &[Member]) -> String {
        let declarations = members.iter().filter(|member| member.layout.size > 0);
        let body: String = declarations.map(|member| format!("{} {}; ", member.cuda_type, member.name)).collect();
        if body.is_empty() {
            return name.into();
        }
        if !self.structs.contains(&name) {
            self.structs.push(name);
            self.line(format_args!("struct {name} {{ {body}}};"));
        }
        self.assert_layout(name, members)
    }

    /// Has the compiler check that a struct lies as Rust packs these members, and returns its name.
    pub fn assert_layout(&mut self, name: &str, members: &[Member]) -> String {
        let mut layout = Layout::EMPTY;
        for member in members.iter().filter(|member| member.layout.size > 0) {
            let offset = layout.append(member.layout);
            self.assert(format_args!("__INTADDR__(&(({name}*)0)->{}) == {offset}", member.name));
        }
        let Layout { size, alignment } = layout.padded();
        self.assert(format_args!("sizeof({name}) == {size} && alignof({name}) == {alignment}"));
        name.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub blocks: [usize; 3],
    pub threads: [usize; 3],
    /// Dynamic shared memory per block, up to `Card::shared_bytes`.
    pub shared_bytes: usize,
}

impl Launch {
    pub fn new(blocks: usize, threads: usize) -> Launch {
        Launch { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }

    #[inline]
    pub(super) fn thread_count(&self) -> usize {
        self.blocks.iter().chain(&self.threads).fold(1, |count, &size| count.saturating_mul(size))
    }
}
