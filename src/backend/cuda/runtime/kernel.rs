//! Describing a kernel: which file, specialised how, launched how.

use std::fmt::{Display, Write};
use std::hash::Hash;

use super::compile::Source;
use crate::dtype::DType;

/// One specialisation of a file in `kernels/`. The value is also the key that finds its compiled code.
pub trait Kernel: Hash + Eq + Clone + 'static {
    /// Whether a product and a sum may become one fused multiply-add.
    const CONTRACT: bool = true;

    /// Whether the kernel starts with `await_earlier_work` of `kernels/common/overlap.cuh`, and so may be launched early.
    const AWAITS_EARLIER_WORK: bool = false;

    fn file(&self) -> &'static str;

    /// The `extern "C" __global__` function, which takes one struct by value: `sort_block` in `sort/block.cu`.
    fn entry(&self) -> String {
        self.file().trim_end_matches(".cu").replace('/', "_")
    }

    /// Declares what the file expects to find in front of it.
    fn specialise(&self, header: &mut Header);

    fn source(&self) -> Source {
        let mut header = Header(String::new());
        self.specialise(header.include("common/prelude.cuh"));
        header.include(self.file());
        Source::new(header.0, Self::CONTRACT)
    }
}

/// Source text that goes between the prelude and a kernel's file.
pub struct Header(String);

impl Header {
    pub fn line(&mut self, text: impl Display) -> &mut Header {
        writeln!(self.0, "{text}").expect("a string takes any text");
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
}

#[derive(Clone, Copy, Debug)]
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
}
