//! Every pointwise op: its Lua name, its types and its formula. The binding offers each row by its form.
//!
//! A formula is compiled as Rust for the host and as CUDA C for the GPU, so it keeps to what both read alike:
//! operators, and the functions of `backend::math` and `kernels/common/math.cuh`. Halves compute as floats.

use super::{Flaw, Form, Gives, Op};
use crate::backend::math::*;
use crate::dtype::{Types, with_dtype};

/// Calls `$then` with the types that a set of classes computes in.
macro_rules! compute_types {
    (ANY, $($then:tt)*) => { host_loops!([Byte Char Short Int Long Half Float Double ZFloat ZDouble] $($then)*) };
    (ALL, $($then:tt)*) => { host_loops!([Byte Char Short Int Long Float Double ZFloat ZDouble] $($then)*) };
    (REAL, $($then:tt)*) => { host_loops!([Byte Char Short Int Long Float Double] $($then)*) };
    (INTEGER, $($then:tt)*) => { host_loops!([Byte Char Short Int Long] $($then)*) };
    (INEXACT, $($then:tt)*) => { host_loops!([Float Double ZFloat ZDouble] $($then)*) };
    (FLOAT, $($then:tt)*) => { host_loops!([Float Double] $($then)*) };
    (COMPLEX, $($then:tt)*) => { host_loops!([ZFloat ZDouble] $($then)*) };
}

macro_rules! host_loops {
    ($dtypes:tt ($($input:ident),*; $($scalar:ident),*) $formula:expr) => {
        |dtype, lanes| with_dtype!(dtype, $dtypes, T => {
            const INPUTS: usize = <[&str]>::len(&[$(stringify!($input)),*]);
            lanes.map::<<T as Computed>::As, _, INPUTS>(#[inline(always)] |[$($input,)* ..], [$($scalar,)* ..]| $formula)
        })
    };
}

macro_rules! row {
    ($form:ident $gives:ident ($($input:ident),*; $($scalar:ident),*) $doc:literal $name:literal
        $types:ident $formula:expr $(, $flaw:ident)?) => {
        Op {
            name: $name,
            doc: $doc,
            form: Form::$form,
            gives: Gives::$gives,
            types: row!(@types $types),
            inputs: &[$(stringify!($input)),*],
            scalars: &[$(stringify!($scalar)),*],
            formula: stringify!($formula),
            host: compute_types!($types, ($($input),*; $($scalar),*) $formula),
            flaw: row!(@flaw $($flaw)?),
        }
    };
    (@flaw) => { None };
    (@flaw $flaw:ident) => { Some(&$flaw) };
    (@types ANY) => { Types::ALL };
    (@types $types:ident) => { Types::$types };
}

/// Rows come in groups: `Form(tensors; scalars) -> Gives { CONSTANT "name" TYPES => formula, "meaning"; }`.
/// `unless FLAW` after the meaning names arguments that are an error.
macro_rules! table {
    ($($form:ident $names:tt -> $gives:ident {
        $($constant:ident $name:literal $types:ident => $formula:expr, $doc:literal $(unless $flaw:ident)?;)*
    })*) => {
        $($(pub static $constant: Op = row!($form $gives $names $doc $name $types $formula $(, $flaw)?);)*)*
        pub static OPS: &[&Op] = &[$($(&$constant,)*)*];
    };
}

/// Rows of `CONSTANT(tensors; scalars) TYPES => condition, "problem";`.
macro_rules! flaws {
    ($($constant:ident $names:tt $types:ident => $condition:expr, $problem:literal;)*) => {$(
        static $constant: Flaw = Flaw {
            test: row!(Internal Flag $names "" "" $types flag($condition)),
            describe: |_, _| $problem.into(),
        };
    )*};
}

flaws! {
    ZERO_Y(_x, y;) INTEGER => is_zero(y), "integer division by zero";
    ZERO_Z(_x, _y, z;) INTEGER => is_zero(z), "integer division by zero";
    POLE(x, y;) INTEGER => is_pole(x, y), "integer division by zero: 0 to a negative power";
    POLE_AT_VALUE(x; value) INTEGER => is_pole(x, value), "integer division by zero: 0 to a negative power";
    POLE_OF_VALUE(x; value) INTEGER => is_pole(value, x), "integer division by zero: 0 to a negative power";
    NO_CHANCE(_x, y;) FLOAT => !is_chance(y), "p must be >= 0 and <= 1";
}

table! {
    Internal(; value) -> Same {
        FILL "fill" ANY => value, "";
    }
    Internal(x;) -> Same {
        COPY "copy" ANY => x, "";
        SQUARE "square" INEXACT => x * x, "";
        CUBE "cube" INEXACT => x * x * x, "";
        INVERSE_SQUARE "inverse square" INEXACT => reciprocal(x * x), "";
        // A half has too few digits to gain from the care that `tangent` takes near a pole.
        ROUGH_TAN "tan" FLOAT => tan(x), "";
    }
    Internal(x; value) -> Same {
        SUBTRACT_FROM "subtract from" ALL => value - x, "";
        DIVIDE_INTO "divide into" INEXACT => quotient(value, x), "";
        SCALE "scale" COMPLEX => x * value.re, "";
        POLAR_AT_ANGLE "polar at angle" COMPLEX => polar(x.re, value.re), "";
        POLAR_AT_RADIUS "polar at radius" COMPLEX => polar(value.re, x.re), "";
    }
    Internal(x, y;) -> Same {
        POLAR "polar" COMPLEX => polar(x.re, y.re), "";
        NAN_OF "NaN of" FLOAT => when(is_nan(y), y, x), "";
        WITH_RE "with real part" COMPLEX => from_parts(y.re, x.im), "";
        WITH_IM "with imaginary part" COMPLEX => from_parts(x.re, y.re), "";
    }
    Internal(x;) -> Part {
        RE "real part" COMPLEX => x.re, "";
        IM "imaginary part" COMPLEX => x.im, "";
        MODULUS "modulus" COMPLEX => order_key(x), "";
        SQUARED_MODULUS "squared modulus" COMPLEX => x.re * x.re + x.im * x.im, "";
        ARG "arg" COMPLEX => arg(x), "";
    }
    Internal(x, mask; value) -> Same {
        MASKED_FILL "maskedFill" ALL => choose(mask, value, x), "";
        WHERE_ELSE "where" ALL => choose(mask, x, value), "";
    }
    Internal(x, y, mask;) -> Same {
        WHERE "where" ALL => choose(mask, x, y), "";
    }
    Internal(mask; x, y) -> Same {
        WHERE_VALUES "where" ALL => choose(mask, x, y), "";
    }
    Internal(x, y, part;) -> Same {
        BETWEEN "between" FLOAT => when((x == y) | is_zero(part), x, x * (real(1.0) - part) + y * part), "";
    }
    Internal(x, largest; cutoff) -> Same {
        INVERSE_ABOVE "inverse above" FLOAT => when(x > cutoff * largest, reciprocal(x), real(0.0)), "";
    }
    Internal(x;) -> Flag {
        IS_NAN "isnan" ALL => flag(is_nan(x)), "";
        IS_FINITE "isfinite" ALL => flag(is_finite(x)), "";
        IS_INFINITE "isinf" REAL => flag(!is_finite(x) & !is_nan(x)), "";
    }
    Internal(x, y; rtol, atol) -> Flag {
        CLOSE "isclose" FLOAT => flag((x == y) | is_finite(y) & (magnitude(x - y) <= atol + rtol * magnitude(y))), "";
        CLOSE_COMPLEX "isclose" COMPLEX =>
            flag((x == y) | is_finite(y) & (order_key(x - y) <= atol.re + rtol.re * order_key(y))), "";
    }
    Internal(x, y;) -> Flag {
        DISTINCT "distinct" REAL => flag((x != y) & !(is_nan(x) & is_nan(y))), "";
        FLIP "bernoulli" FLOAT => flag(x < y), "" unless NO_CHANCE;
    }
    X(x;) -> Same {
        NEG "neg" ALL => -x, "Negates each element.";
        ABS "abs" REAL => magnitude(x), "The absolute value of each element.";
        SIGN "sign" ALL => sign(x), "-1, 0 or 1 by each element's sign; z / |z| for complex ones.";
        CONJ "conj" COMPLEX => conj(x), "The complex conjugate of each element.";
        PROJ "proj" COMPLEX => proj(x), "Projects each element onto the Riemann sphere: all infinities become one.";
        CINV "cinv" INEXACT => reciprocal(x), "One over each element.";
        SQRT "sqrt" INEXACT => sqrt(x), "The square root of each element.";
        RSQRT "rsqrt" INEXACT => reciprocal(sqrt(x)), "One over the square root of each element.";
        EXP "exp" INEXACT => exp(x), "e to the power of each element.";
        LOG "log" INEXACT => log(x), "The natural logarithm of each element.";
        LOG10 "log10" INEXACT => log10(x), "The base-10 logarithm of each element.";
        LOG1P "log1p" INEXACT => log1p(x), "The natural logarithm of one plus each element, accurate near 0.";
        SIGMOID "sigmoid" INEXACT => sigmoid(x), "The logistic function of each element.";
        SIN "sin" INEXACT => sin(x), "The sine of each element.";
        COS "cos" INEXACT => cos(x), "The cosine of each element.";
        TAN "tan" INEXACT => tangent(x), "The tangent of each element.";
        ASIN "asin" INEXACT => asin(x), "The arc sine of each element.";
        ACOS "acos" INEXACT => acos(x), "The arc cosine of each element.";
        ATAN "atan" INEXACT => atan(x), "The arc tangent of each element.";
        SINH "sinh" INEXACT => sinh(x), "The hyperbolic sine of each element.";
        COSH "cosh" INEXACT => cosh(x), "The hyperbolic cosine of each element.";
        TANH "tanh" INEXACT => tanh(x), "The hyperbolic tangent of each element.";
        ASINH "asinh" INEXACT => asinh(x), "The inverse hyperbolic sine of each element.";
        ACOSH "acosh" INEXACT => acosh(x), "The inverse hyperbolic cosine of each element.";
        ATANH "atanh" INEXACT => atanh(x), "The inverse hyperbolic tangent of each element.";
        ERF "erf" FLOAT => erf(x), "The error function of each element.";
        GELU "gelu" FLOAT => gelu(x), "Each element times the standard normal distribution function of it.";
        GELU_TANH "geluTanh" FLOAT => gelu_tanh(x), "The approximation of `gelu` by `tanh` that GPT-2 uses.";
        FLOOR "floor" FLOAT => floor(x), "Rounds each element down.";
        CEIL "ceil" FLOAT => ceil(x), "Rounds each element up.";
        ROUND "round" FLOAT => round(x), "Rounds each element to the nearest whole number, halves away from 0.";
        TRUNC "trunc" FLOAT => trunc(x), "Rounds each element toward 0.";
        FRAC "frac" FLOAT => x - trunc(x), "The fractional part of each element, with its sign.";
    }
    XValue(x; value) -> Same {
        ADD_VALUE "add" ALL => x + value, "Adds a number, a tensor, or a multiple of a tensor.";
        SUB_VALUE "csub" ALL => x - value, "Subtracts a number, a tensor, or a multiple of a tensor.";
        MUL_VALUE "mul" ALL => x * value, "Multiplies by a number.";
        DIV_VALUE "div" ALL => quotient(x, value), "Divides by a number. Integers truncate.";
        POW_VALUE "pow" ALL => power(x, value), "Raises each element to a power, or a number to each element."
            unless POLE_AT_VALUE;
        FMOD_VALUE "fmod" REAL => truncated_remainder(x, value), "The remainder by a number, with the dividend's sign.";
        REMAINDER_VALUE "remainder" REAL => floored_remainder(x, value), "The remainder by a number, with its sign.";
        MAX_VALUE "cmax" ALL => larger(x, value), "The larger of each element and a number or its partner.";
        MIN_VALUE "cmin" ALL => smaller(x, value), "The smaller of each element and a number or its partner.";
        LSHIFT_VALUE "lshift" REAL => shift_left(x, value), "Shifts bits left; floats are multiplied by 2^value.";
        RSHIFT_VALUE "rshift" REAL => shift_right(x, value), "Shifts bits right; floats are divided by 2^value.";
        AND_VALUE "bitand" INTEGER => x & value, "Bitwise and with a number.";
        OR_VALUE "bitor" INTEGER => x | value, "Bitwise or with a number.";
        XOR_VALUE "bitxor" INTEGER => x ^ value, "Bitwise exclusive or with a number.";
    }
    ValueX(x; value) -> Same {
        POW_OF_VALUE "pow" ALL => power(value, x), "" unless POLE_OF_VALUE;
    }
    XY(x, y;) -> Same {
        ADD "add" ALL => x + y, "";
        SUB "csub" ALL => x - y, "";
        MUL "cmul" ALL => x * y, "Multiplies element by element.";
        DIV "cdiv" ALL => quotient(x, y), "Divides element by element. Integers truncate." unless ZERO_Y;
        POW "cpow" ALL => power(x, y), "Raises each element to the power of its partner." unless POLE;
        FMOD "cfmod" REAL => truncated_remainder(x, y), "Remainders, each with its dividend's sign."
            unless ZERO_Y;
        REMAINDER "cremainder" REAL => floored_remainder(x, y), "Remainders, each with its divisor's sign."
            unless ZERO_Y;
        MAX "cmax" ALL => larger(x, y), "";
        MIN "cmin" ALL => smaller(x, y), "";
        ATAN2 "atan2" FLOAT => atan2(x, y), "The angle whose tangent is x / y, in the right quadrant.";
        LSHIFT "clshift" REAL => shift_left(x, y), "Shifts left element by element.";
        RSHIFT "crshift" REAL => shift_right(x, y), "Shifts right element by element.";
        AND "cbitand" INTEGER => x & y, "Bitwise and, element by element.";
        OR "cbitor" INTEGER => x | y, "Bitwise or, element by element.";
        XOR "cbitxor" INTEGER => x ^ y, "Bitwise exclusive or, element by element.";
    }
    XValueY(x, y; value) -> Same {
        ADD_SCALED "add" ALL => x + value * y, "";
        SUB_SCALED "csub" ALL => x - value * y, "";
    }
    XYValue(x, y; value) -> Same {
        LERP "lerp" INEXACT => x + value * (y - x), "Moves x toward y by a fraction of the way.";
    }
    XLowHigh(x; low, high) -> Same {
        CLAMP "clamp" REAL => clamp(x, low, high), "Limits each element to a range.";
    }
    XYZ(x, y, z;) -> Same {
        ADDCMUL "addcmul" ALL => x + y * z, "Adds value * y * z, element by element.";
        ADDCDIV "addcdiv" ALL => x + quotient(y, z), "Adds value * y / z, element by element." unless ZERO_Z;
    }
    XValueYZ(x, y, z; value) -> Same {
        ADDCMUL_SCALED "addcmul" ALL => x + value * y * z, "";
        ADDCDIV_SCALED "addcdiv" ALL => x + quotient(value * y, z), "" unless ZERO_Z;
    }
    TestValue(x; value) -> Flag {
        LT_VALUE "lt" ALL => flag(order_key(x) < order_key(value)), "1 where x is less, else 0.";
        LE_VALUE "le" ALL => flag(order_key(x) <= order_key(value)), "1 where x is less or equal, else 0.";
        GT_VALUE "gt" ALL => flag(order_key(x) > order_key(value)), "1 where x is greater, else 0.";
        GE_VALUE "ge" ALL => flag(order_key(x) >= order_key(value)), "1 where x is greater or equal, else 0.";
        EQ_VALUE "eq" ALL => flag(x == value), "1 where x is equal, else 0.";
        NE_VALUE "ne" ALL => flag(x != value), "1 where x differs, else 0.";
    }
    TestY(x, y;) -> Flag {
        LT "lt" ALL => flag(order_key(x) < order_key(y)), "";
        LE "le" ALL => flag(order_key(x) <= order_key(y)), "";
        GT "gt" ALL => flag(order_key(x) > order_key(y)), "";
        GE "ge" ALL => flag(order_key(x) >= order_key(y)), "";
        EQ "eq" ALL => flag(x == y), "";
        NE "ne" ALL => flag(x != y), "";
    }
}

/// The ops whose last argument divides.
pub static DIVISIONS: [&Op; 8] =
    [&DIV_VALUE, &FMOD_VALUE, &REMAINDER_VALUE, &DIV, &FMOD, &REMAINDER, &ADDCDIV, &ADDCDIV_SCALED];
