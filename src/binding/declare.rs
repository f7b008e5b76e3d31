//! The macro in which `api` declares its functions.

/// Declares `FUNCTIONS`. Each overload lists its parameters, with the types of `params`, and what it calls:
///
/// ```text
/// functions! { |ctx, call|
///     /// Adds the elements up.
///     maths sum for ALL {
///         (x: Tensor) -> "number" => reduce::sum_all(ctx, x),
///         (res: Out, x: Tensor, dim: Dim = 1) => reduce::sum(ctx, res, x, dim),
///     }
/// }
/// ```
///
/// A body gives a `Result` of anything that converts to a `Value`; `()` returns the result parameters.
macro_rules! functions {
    (|$ctx:ident, $call:ident| $(
        $(#[doc = $doc:literal])*
        $scope:ident $name:ident $(for $types:ident)? {
            $(($($param:ident: $kind:ty $(= $default:literal)?),*) $(-> $returns:literal)? => $body:expr),+ $(,)?
        }
    )*) => {
        pub static FUNCTIONS: &[$crate::binding::function::Function] = &[$($crate::binding::function::Function {
            scope: $crate::binding::function::Scope::$scope,
            name: stringify!($name),
            doc: concat!($($doc),*),
            types: [$($crate::dtype::Types::$types,)? $crate::dtype::Types::ALL][0],
            overloads: &[$($crate::binding::function::Overload {
                params: &[$($crate::binding::params::describe::<$kind>(
                    stringify!($param),
                    concat!($(stringify!($default))?),
                )),*],
                returns: concat!($($returns)?),
                #[allow(unused_variables, unused_mut, unused_imports)]
                handler: |$call, outcome| {
                    use $crate::binding::{held::Held, params::fetch};
                    let ($ctx, mut slots) = ($call.ctx, $call.slots.iter());
                    $(let mut $param = fetch::<$kind>($call, &mut slots, None$(.or(Some($default.into())))?)?;)*
                    let value: $crate::error::Result<_> = {
                        $(let $param = $param.lend();)*
                        $body
                    };
                    outcome.value = value?.into();
                    $(let $param = $param.release();)*
                    $(if let Some(result) = $param {
                        result.store($call, outcome)?;
                    })*
                    Ok(())
                },
            }),+],
        }),*];
    };
}
pub(super) use functions;
