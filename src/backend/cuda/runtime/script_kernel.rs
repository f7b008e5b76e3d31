//! Whole kernels that scripts supply, launched with arguments that are checked against their parameters.

use super::compile::Source;
use super::driver::sys::CUfunction;
use super::loaded::Module;
use super::queue::{Arguments, Command};
use super::{Launch, Stream};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, bail, ensure};

const MAX_PARAMETERS: usize = 64;

/// The kinds of number that `kernels/common/signature.cuh` tells apart, with the types that pass for each.
const KINDS: [(&str, &[DType]); 3] = [
    ("OTHER", &[]),
    ("INTEGER", &[DType::Byte, DType::Short, DType::Int, DType::Long]),
    ("FLOAT", &[DType::Float, DType::Double]),
];

#[derive(Clone, Copy)]
struct Parameter {
    is_pointer: bool,
    /// The type of the value, or of what it points to. There is none for `void` and for structs.
    dtype: Option<DType>,
}

impl Parameter {
    /// The bytes that a kernel reports of it.
    const MEMBERS: &str = "is_pointer, kind, size";

    fn decode(&[is_pointer, kind, size]: &[u8; 3]) -> Parameter {
        let (_, candidates) = KINDS[usize::from(kind)];
        Parameter {
            is_pointer: is_pointer == 1,
            dtype: candidates.iter().copied().find(|dtype| dtype.size() == usize::from(size)),
        }
    }

    /// Signs do not matter. Halves pass as 16-bit integers, and complex numbers as pairs of their parts.
    fn can_point_to(self, own: DType) -> bool {
        let is_alike = |wanted: DType| match wanted.is_integer() {
            true => (own.is_integer() || own.is_half()) && own.size() == wanted.size(),
            false => own.part() == wanted,
        };
        self.is_pointer && self.dtype.is_none_or(is_alike)
    }
}

#[derive(Clone, Copy)]
pub enum Argument {
    Elements {
        address: usize,
        dtype: DType,
    },
    /// A raw pointer, which the script vouches for.
    Address(usize),
    Number(Scalar),
}

pub struct ScriptKernel {
    source: Source,
    name: String,
    parameters: Vec<Parameter>,
    /// By the ordinal of the card, once it has run there.
    loaded: std::cell::RefCell<rustc_hash::FxHashMap<usize, (Module, CUfunction)>>,
}

fn source_of(text: &str, name: &str) -> Result<Source> {
    let is_identifier =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_identifier, "{name:?} is not the name of a C function");
    let (kinds, members) = (KINDS.map(|(name, _)| name).join(", "), Parameter::MEMBERS);
    let shared = format!(
        "constexpr int MAX_PARAMETERS = {MAX_PARAMETERS}; enum Kind : unsigned char {{ {kinds} }}; \
         struct Parameter {{ unsigned char {members}; }};"
    );
    let tail = format!("namespace rcutorch_signature {{ {shared} }}\n#define RCUTORCH_KERNEL {name}");
    Ok(Source::new(format!("{text}\n\n{tail}\n#include \"common/signature.cuh\"\n"), true))
}

/// # Safety
/// As `Queue::submit`.
unsafe fn run(stream: &Stream, function: CUfunction, launch: Launch, values: &[u128]) -> Result<()> {
    let arguments = Arguments::Each(values);
    // SAFETY: the caller's promise.
    unsafe {
        stream.queue().submit(Command::Launch { function, launch, is_early: false, is_lasting: false, arguments })
    }
}

impl ScriptKernel {
    /// Compiles `text`, and asks the compiled code for the parameters of its function `name`.
    pub fn new(stream: &Stream, text: &str, name: &str) -> Result<ScriptKernel> {
        let source = source_of(text, name)?;
        let module = Module::load(stream.card, &source)?;
        let (report, mailbox) = (module.function("rcutorch_report_signature")?, stream.mailbox());
        // SAFETY: our own kernel, which writes less than the mailbox holds.
        unsafe { run(stream, report, Launch::new(1, 1), &[mailbox.get() as u128]) }?;
        let signature: [u8; 256] = stream.read_mailbox()?;
        let parameters = signature[1..].as_chunks().0[..signature[0].into()].iter().map(Parameter::decode).collect();
        let kernel = ScriptKernel { source, name: name.into(), parameters, loaded: Default::default() };
        let missing = |_| Error::invalid(format_args!("{name} must be declared extern \"C\" __global__"));
        kernel.keep(stream, module).map_err(missing)?;
        match kernel.parameters.iter().position(|parameter| !parameter.is_pointer && parameter.dtype.is_none()) {
            Some(number) => bail!("parameter {} of {name} is neither a pointer nor a number", number + 1),
            None => Ok(kernel),
        }
    }

    fn function(&self, stream: &Stream) -> Result<CUfunction> {
        let known = self.loaded.borrow().get(&stream.card.ordinal).map(|(_, function)| *function);
        known.map_or_else(|| self.keep(stream, Module::load(stream.card, &self.source)?), Ok)
    }

    fn keep(&self, stream: &Stream, module: Module) -> Result<CUfunction> {
        let function = module.function(&self.name)?;
        stream.card.allow_shared_memory(function)?;
        self.loaded.borrow_mut().insert(stream.card.ordinal, (module, function));
        Ok(function)
    }

    /// # Safety
    /// The code must keep to the memory that it is given.
    pub unsafe fn launch(&self, stream: &Stream, launch: Launch, arguments: &[Argument]) -> Result<()> {
        let (name, wanted) = (&self.name, self.parameters.len());
        ensure!(arguments.len() == wanted, "{name} takes {wanted} arguments, but {} were given", arguments.len());
        let mut values = [0u128; MAX_PARAMETERS];
        for (number, (parameter, argument)) in self.parameters.iter().zip(arguments).enumerate() {
            values[number] = match (*argument, parameter.dtype) {
                (Argument::Elements { address, dtype }, _) if parameter.can_point_to(dtype) => address as u128,
                (Argument::Address(address), _) if parameter.is_pointer => address as u128,
                (Argument::Number(value), Some(dtype)) if !parameter.is_pointer => {
                    u128::from_ne_bytes(value.to_bytes(dtype))
                }
                (_, dtype) => match (parameter.is_pointer, dtype) {
                    (true, Some(dtype)) => {
                        bail!("argument {} of {name} must be a Cuda tensor of {dtype:?}s", number + 1)
                    }
                    (true, None) => bail!("argument {} of {name} must be a Cuda tensor", number + 1),
                    (false, _) => bail!("argument {} of {name} must be a number", number + 1),
                },
            };
        }
        // SAFETY: the caller's promise, and there is a value of the right type for each parameter.
        unsafe { run(stream, self.function(stream)?, launch, &values[..wanted]) }.map_err(|error| {
            Error::device(format_args!("{name} with grid {:?} and block {:?}: {error}", launch.blocks, launch.threads))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_compile_beside_a_script_that_uses_our_names() {
        let text = r#"struct f16 {}; extern "C" __global__ void
            scale(float* __restrict__ y, const f16* x, void** other, cudaTextureObject_t texture, bool on, double by) {}"#;
        for architecture in [75, 90] {
            source_of(text, "scale").unwrap().compile(architecture).unwrap();
        }
    }

    #[test]
    fn a_name_cannot_carry_code() {
        assert!(["", "1x", "f\n#include <x>", "f()"].iter().all(|name| source_of("", name).is_err()));
    }
}
