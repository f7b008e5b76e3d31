//! Every Lua function of the module, with the overloads that share its name, and the choice among them.

use once_cell::sync::OnceCell;
use rustc_hash::FxHashMap;

use super::call::{Call, MAX_PARAMS, Outcome};
use super::function::{Function, Overload, Scope};
use super::lua::Arg;
use super::matching::{Pattern, signature};
use super::memo::{Fingerprint, Memo};
use super::mismatch;
use super::value::Value;
use crate::backend::host::hold_spare;
use crate::backend::pointwise::Op;
use crate::class::Class;
use crate::context::Context;
use crate::dtype::{DType, Types};
use crate::error::{Error, Result};

/// Methods that ignore arguments past their last, as in Torch7, where `y:copy(x:max(2))` drops the indices so.
/// So do those of storages and files, and cutorch's functions.
#[rustfmt::skip]
const IGNORE_SURPLUS: &[&str] = &[
    "clone", "contiguous", "copy", "dim", "isContiguous", "isSameSizeAs", "isSetTo", "isSize", "nDimension", "nElement",
    "narrow", "resizeAs", "select", "size", "storage", "storageOffset", "stride", "t", "totable", "transpose", "type",
    "typeAs", "unfold",
];

#[derive(Clone, Copy)]
pub struct Candidate {
    pub overload: &'static Overload,
    pub types: Types,
    pub doc: &'static str,
    pub op: Option<&'static Op>,
}

type Patterns = Vec<(Pattern, Candidate)>;

/// One name in one scope. Every class shares it.
pub struct Entry {
    pub scope: Scope,
    pub name: &'static str,
    pub candidates: Vec<Candidate>,
    /// By the number of arguments; the last is for any more. Worked out on the first call, to keep loading quick.
    patterns: OnceCell<Box<[Patterns; MAX_PARAMS + 2]>>,
    memo: Memo,
}

/// A candidate, and the scope and name that it is declared under.
pub type Declared = (Scope, &'static str, Candidate);

impl Function {
    pub fn candidates(&'static self) -> impl Iterator<Item = Declared> {
        let candidate = |overload| Candidate { overload, types: self.types, doc: self.doc, op: None };
        self.overloads.iter().map(move |overload| (self.scope, self.name, candidate(overload)))
    }
}

/// Candidates of one name keep their order.
pub fn gather(declared: impl Iterator<Item = Declared>) -> Vec<Entry> {
    let (mut entries, mut numbers) = (Vec::new(), FxHashMap::default());
    for (scope, name, candidate) in declared {
        for scope in if scope == Scope::maths { vec![Scope::torch, Scope::method] } else { vec![scope] } {
            let number = *numbers.entry((scope, name)).or_insert_with(|| {
                entries.push(Entry {
                    scope,
                    name,
                    candidates: Vec::new(),
                    patterns: OnceCell::new(),
                    memo: Memo::default(),
                });
                entries.len() - 1
            });
            entries[number].candidates.push(candidate);
        }
    }
    entries
}

impl Entry {
    pub fn is_method(&self) -> bool {
        self.scope == Scope::method
    }

    /// Its scope, its name, and a bit for each element type that has it.
    pub fn summary(&self) -> Value {
        let has = |dtype: &DType| self.candidates.iter().any(|candidate| candidate.types.contains(*dtype));
        let types: usize = DType::ALL.into_iter().filter(has).map(|dtype| 1 << dtype as usize).sum();
        Value::List(vec![format!("{:?}", self.scope).into(), self.name.into(), types.into()])
    }

    #[inline]
    pub fn call(&self, ctx: &Context, args: &[Arg], outcome: &mut Outcome) -> Result<()> {
        hold_spare()?;
        ctx.profile.call.set(self.name);
        let called = self.call_as(ctx, args, ctx.default_class.get(), outcome);
        called.unwrap_or_else(|| self.call_unusually(ctx, args, outcome))
    }

    #[inline(always)]
    fn call_as(&self, ctx: &Context, args: &[Arg], fallback: Class, outcome: &mut Outcome) -> Option<Result<()>> {
        let key = Fingerprint::of(args, fallback);
        let (number, class) = key.and_then(|key| self.memo.get(key)).or_else(|| self.search(args, fallback, key))?;
        let (pattern, candidate) = &self.patterns(args.len())[number];
        Some((candidate.overload.handler)(&Call { ctx, args, slots: &pattern.slots, class, op: candidate.op }, outcome))
    }

    /// The number of the first pattern that fits, and the class of the call.
    #[inline(never)]
    fn search(&self, args: &[Arg], fallback: Class, key: Option<Fingerprint>) -> Option<(usize, Class)> {
        let found = self.patterns(args.len()).iter().enumerate().find_map(|(number, (pattern, candidate))| {
            Some((number, pattern.accepts(args, fallback).filter(|class| candidate.types.contains(class.dtype))?))
        })?;
        key.inspect(|&key| self.memo.set(key, found));
        Some(found)
    }

    #[inline]
    fn patterns(&self, count: usize) -> &[(Pattern, Candidate)] {
        let taking = |count: usize| {
            let all = self.candidates.iter().flat_map(|candidate| {
                Pattern::all(candidate.overload, self.is_method()).map(|pattern| (pattern, *candidate))
            });
            all.filter(|(pattern, _)| pattern.takes(count)).collect()
        };
        &self.patterns.get_or_init(|| Box::new(std::array::from_fn(taking)))[count.min(MAX_PARAMS + 1)]
    }

    #[cold]
    fn call_unusually(&self, ctx: &Context, args: &[Arg], outcome: &mut Outcome) -> Result<()> {
        // As in Torch7, a class's name after the arguments chooses the result's class.
        if let (Scope::torch, [args @ .., Arg::String(name)]) = (self.scope, args)
            && let Some(called) =
                Class::from_tensor_name(name).and_then(|class| self.call_as(ctx, args, class, outcome))
        {
            return called;
        }
        let is_lenient = matches!(self.scope, Scope::storage | Scope::file | Scope::cutorch)
            || self.is_method() && IGNORE_SURPLUS.contains(&self.name);
        let longest = self.candidates.iter().map(|candidate| candidate.overload.params.len()).max();
        let kept = longest.filter(|_| is_lenient).and_then(|longest| args.get(..longest));
        let call = kept.and_then(|kept| self.call_as(ctx, kept, ctx.default_class.get(), outcome));
        call.unwrap_or_else(|| Err(self.mismatch(ctx, args)))
    }

    #[cold]
    fn mismatch(&self, ctx: &Context, args: &[Arg]) -> Error {
        let (takes, fallback) =
            (|args: &[Arg], class| self.search(args, class, None).is_some(), ctx.default_class.get());
        let forms = self.candidates.iter().map(|candidate| signature(candidate.overload, self.is_method()));
        match self.patterns(args.len()).iter().find_map(|(pattern, _)| pattern.accepts(args, fallback)) {
            Some(class) => mismatch::not_implemented(self.name, &takes, args, class),
            None => mismatch::invalid_arguments(forms, &takes, args, fallback),
        }
    }
}
