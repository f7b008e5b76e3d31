//! Saying what to do about a call that fits no overload.

use super::call::MAX_PARAMS;
use super::lua::Arg;
use crate::class::Class;
use crate::dtype::DType;
use crate::error::Error;

/// Types to suggest for a class that lacks a function, the least change first.
const WIDER: [DType; 5] = [DType::Float, DType::Double, DType::ZFloat, DType::ZDouble, DType::Long];

/// Whether the function takes these arguments. The class serves when none of them has one.
pub type Takes<'a> = &'a dyn Fn(&[Arg], Class) -> bool;

/// For arguments that would fit, if the function were for their element type.
pub fn not_implemented(name: &str, takes: Takes, args: &[Arg], class: Class) -> Error {
    let advice = class_that_has_it(takes, args, class).map(|advice| format!(": {advice}")).unwrap_or_default();
    Error::invalid(format_args!("{class} does not implement this form of {name}{advice}"))
}

/// Names the conversion that would make the call fit, or else lists the forms.
pub fn invalid_arguments(forms: impl Iterator<Item = String>, takes: Takes, args: &[Arg], fallback: Class) -> Error {
    let describe = |arg: &Arg| match arg.tensor() {
        Ok(tensor) => format!("{}~{}D", tensor.class(), tensor.rank()),
        Err(_) => arg.type_name(),
    };
    let given = if args.is_empty() { "none".into() } else { args.iter().map(describe).collect::<Vec<_>>().join(", ") };
    let advice = conversions_that_help(takes, args, fallback)
        .unwrap_or_else(|| forms.fold("expected arguments:".into(), |text, form| format!("{text}\n  ({form})")));
    Error::invalid(format_args!("invalid arguments: {given}\n{advice}"))
}

fn class_of(arg: &Arg) -> Option<Class> {
    if let Arg::Tensor(_, class) = arg { Some(*class) } else { None }
}

/// The arguments as they would be with the chosen tensors converted.
fn converted<'a>(args: &[Arg<'a>], is_chosen: impl Fn(usize, Class) -> bool, to: Class) -> Vec<Arg<'a>> {
    let convert = |(position, &arg): (usize, &Arg<'a>)| match arg {
        Arg::Tensor(userdata, own) if is_chosen(position, own) => Arg::Tensor(userdata, to),
        other => other,
    };
    args.iter().enumerate().map(convert).collect()
}

fn class_that_has_it(takes: Takes, args: &[Arg], class: Class) -> Option<String> {
    // Floats lose the digits of large integers.
    let keeps_digits = |&dtype: &DType| !class.dtype.is_integer() || dtype.part() != DType::Float;
    let has_it = |&to: &Class| takes(&converted(args, |_, own| own == class, to), to);
    let other = WIDER.into_iter().filter(keeps_digits).map(|dtype| class.with(dtype)).find(has_it)?;
    Some(match class.dtype.is_complex() && !other.dtype.is_complex() {
        true => "take re(), im() or abs() of it first".into(),
        false if args.iter().any(|arg| class_of(arg) == Some(class)) => {
            format!("convert it with :{}()", other.conversion())
        }
        false => format!("{other} does"),
    })
}

/// Tries each tensor, then each class, and then all, as the class of another tensor or as indices or a mask.
fn conversions_that_help(takes: Takes, args: &[Arg], fallback: Class) -> Option<String> {
    let tensors: Vec<_> = args.iter().enumerate().filter_map(|(at, arg)| Some((at, class_of(arg)?))).collect();
    let &(_, first) = tensors.first().filter(|_| tensors.len() <= MAX_PARAMS)?;
    let present = || tensors.iter().map(|&(_, class)| class);
    let targets = || present().chain([DType::Long, DType::Byte].map(|dtype| first.with(dtype)));
    let attempt = |is_chosen: &dyn Fn(usize, Class) -> bool, to: Class| {
        let changed: Vec<_> = tensors.iter().filter(|&&(at, own)| own != to && is_chosen(at, own)).collect();
        let is_possible = changed.iter().all(|(_, own)| to.dtype.is_complex() || !own.dtype.is_complex());
        (is_possible && takes(&converted(args, is_chosen, to), fallback)).then(|| {
            let problem =
                if present().any(|own| own == to) { "the classes differ".into() } else { format!("a {to} is needed") };
            let which: Vec<_> = changed.iter().map(|(at, own)| format!("argument {}, a {own},", at + 1)).collect();
            format!("{problem}: convert {} with :{}()", which.join(" and "), to.conversion())
        })
    };
    let backwards = || tensors.iter().rev();
    let one = backwards().find_map(|&(chosen, _)| targets().find_map(|to| attempt(&|at, _| at == chosen, to)));
    one.or_else(|| backwards().find_map(|&(_, chosen)| targets().find_map(|to| attempt(&|_, own| own == chosen, to))))
        .or_else(|| attempt(&|_, _| true, first))
}
