// The arithmetic of each `Fold` in src/backend/reduce.rs, for elements that compute in C. Declared in front:
// Index and Finish. A fold gathers a batch of elements into a Partial, joins two of those, and finishes
// one into a value.
#pragma once
#include "common/math.cuh"

// Elements of one slice in registers, with their partners and rising positions. Some may be missing.
template <class C, int N> struct Batch {
    C x[N], y[N];
    Index at[N];
    bool has[N];
};

// The widest type of a kind. Integers are unsigned, so that they wrap.
template <class C> using Wide = Conditional<is_integer<C>, u64, Conditional<is_complex<C>, c64, f64>>;

// Joins term(i) for the elements that a batch has, pairwise.
template <class V, class C, int N, class Term, class Join>
INLINE V join_terms(const Batch<C, N>& batch, V identity, Term term, Join join) {
    V terms[N];
#pragma unroll
    for (int i = 0; i < N; i++) terms[i] = batch.has[i] ? V(term(i)) : identity;
#pragma unroll
    for (int gap = 1; gap < N; gap *= 2) {
#pragma unroll
        for (int i = 0; i + gap < N; i += 2 * gap) terms[i] = join(terms[i], terms[i + gap]);
    }
    return terms[0];
}

template <class V, class C, int N, class Term> INLINE V add_terms(const Batch<C, N>& batch, Term term) {
    return join_terms(batch, V{}, term, [](V a, V b) { return a + b; });
}

// The real part of a * conj(b).
template <class C> INLINE Part<C> inner(C a, C b) {
    if constexpr (is_complex<C>) return a.re * b.re + a.im * b.im;
    else return a * b;
}

template <class C> INLINE Part<C> modulus(C x) {
    if constexpr (is_complex<C>) return abs(x);
    else return fabs(x);
}

#define GATHER template <int N> static INLINE Partial gather(const Batch<C, N>& batch, const Finish& how)

// ---- Sums and products. A batch is added up in its own precision, and batches in the widest.

template <class Total> struct Adding {
    static INLINE Total identity() { return Total{}; }
    static INLINE Total join(Total a, Total b) { return a + b; }
};

template <class C> struct Sum : Adding<Wide<C>> {
    using Partial = Wide<C>;
    using Term = Conditional<is_integer<C>, Conditional<(sizeof(C) < 4), i32, u64>, C>;

    GATHER { return cast<Partial>(add_terms<Term>(batch, [&](int i) { return batch.x[i]; })); }

    static INLINE auto finish(Partial sum, const Finish& how) {
        if constexpr (is_integer<C>) return i64(sum);
        else return how.divisor == 1 ? sum : sum / how.divisor;
    }
};

template <class C> struct Dot : Sum<C> {
    using Partial = Wide<C>;
    using Term = Conditional<is_integer<C>, Conditional<sizeof(C) == 1, i32, u64>, C>;

    GATHER {
        return cast<Partial>(add_terms<Term>(batch, [&](int i) { return Term(batch.x[i]) * conj(Term(batch.y[i])); }));
    }
};

template <class C> struct Count : Adding<u64> {
    using Partial = u64;

    GATHER { return add_terms<u32>(batch, [&](int i) { return batch.x[i] != batch.y[i]; }); }
    static INLINE i64 finish(Partial count, const Finish&) { return count; }
};

template <class C> struct Product {
    using Partial = Wide<C>;

    static INLINE Partial identity() { return one<Partial>(); }
    static INLINE Partial join(Partial a, Partial b) { return a * b; }
    GATHER {
        auto term = [&](int i) { return cast<Partial>(batch.x[i]); };
        return join_terms(batch, identity(), term, [](Partial a, Partial b) { return join(a, b); });
    }
    static INLINE Partial finish(Partial product, const Finish&) { return product; }
};

// ---- Extremes

template <class C, bool MAX> struct Extreme {
    struct Partial { C value; Index at; };

    static INLINE Partial identity() {
        if constexpr (is_integer<C>) {
            constexpr u64 LOWEST = C(-1) < 0 ? 1ull << (8 * sizeof(C) - 1) : 0;
            return {C(MAX ? LOWEST : ~LOWEST), Index(-1)};
        } else {
            return {cast<C>(!MAX ? infinity<f32>() : is_complex<C> ? 0 : -infinity<f32>()), Index(-1)};
        }
    }

    // NaN beats every number, and nothing beats its equal.
    static INLINE bool beats(C value, C other) {
        auto key = order_key(value), other_key = order_key(other);
        return !(MAX ? key <= other_key : key >= other_key) & !is_nan(other_key);
    }

    static INLINE Partial join(Partial a, Partial b) {
        return beats(b.value, a.value) | (b.at < a.at & !beats(a.value, b.value)) ? b : a;
    }

    GATHER {
        Partial best = batch.has[0] ? Partial{batch.x[0], batch.at[0]} : identity();
#pragma unroll
        for (int i = 1; i < N; i++) {
            if (batch.has[i] & beats(batch.x[i], best.value)) best = {batch.x[i], batch.at[i]};
        }
        return best;
    }

    static INLINE C finish(Partial best, const Finish&) { return best.value; }
};

template <class C> using Min = Extreme<C, false>;
template <class C> using Max = Extreme<C, true>;

// ---- Variance

template <class C> struct Spread {
    using Real = Part<C>;
    struct Partial { C mean; Real count, spread; };

    static INLINE Partial identity() { return {}; }

    // By the formula of Chan, Golub and LeVeque.
    static INLINE Partial join(Partial a, Partial b) {
        if (a.count == 0 | b.count == 0) return a.count == 0 ? b : a;
        Real count = a.count + b.count;
        C gap = b.mean - a.mean, shift = gap * (b.count / count);
        return {a.mean + shift, count, a.spread + b.spread + inner(shift * a.count, gap)};
    }

    // In two passes. The first is relative to an element, which makes the mean of equal ones exact.
    GATHER {
        Real count = Real(add_terms<u32>(batch, [](int) { return 1; }));
        C mean = batch.x[0] + add_terms<C>(batch, [&](int i) { return batch.x[i] - batch.x[0]; }) / count;
        auto squared_distance = [&](int i) { return inner(batch.x[i] - mean, batch.x[i] - mean); };
        return {mean, count, add_terms<Real>(batch, squared_distance)};
    }

    static INLINE Real finish(Partial moments, const Finish& how) {
        Real variance = moments.spread / Real(how.divisor);
        return how.root ? sqrt(variance) : variance;
    }
};

// ---- Exponentials, taken relative to the largest element so far

template <class C> struct LogSumExp {
    struct Partial { C peak, sum; };

    // An infinite peak has the weight 1 too.
    static INLINE C weight(C x, C peak) { return x == peak ? C(1) : exp(x - peak); }

    static INLINE Partial identity() { return {-infinity<C>(), 0}; }
    static INLINE Partial join(Partial a, Partial b) {
        Partial high = a.peak < b.peak ? b : a, low = a.peak < b.peak ? a : b;
        return {high.peak, high.sum + low.sum * weight(low.peak, high.peak)};
    }
    GATHER {
        auto element = [&](int i) { return batch.x[i]; };
        C peak = join_terms(batch, -infinity<C>(), element, [](C a, C b) { return fmax(a, b); });
        return {peak, add_terms<C>(batch, [&](int i) { return weight(batch.x[i], peak); })};
    }
    static INLINE C finish(Partial all, const Finish&) { return all.peak + log(all.sum); }
};

// ---- Norms

INLINE f64 limited(f64 norm, const Finish& how) {
    return how.limit < 0 ? norm : norm > how.limit ? how.limit / (norm + 1e-7) : 1;
}

template <class C> struct OneNorm : Adding<f64> {
    using Partial = f64;

    GATHER { return add_terms<Part<C>>(batch, [&](int i) { return modulus(batch.x[i] - batch.y[i]); }); }
    static INLINE f64 finish(f64 sum, const Finish& how) { return limited(sum, how); }
};

template <class C> struct TwoNorm : Adding<f64> {
    using Partial = f64;

    template <class V, int N> static INLINE Part<V> add_squares(const Batch<C, N>& batch) {
        return add_terms<Part<V>>(batch, [&](int i) {
            V difference = cast<V>(batch.x[i] - batch.y[i]);
            return inner(difference, difference);
        });
    }

    // Doubles are slow on most cards, so they take over only where the squares have left the range of floats.
    GATHER {
        Part<C> sum = add_squares<C>(batch);
        return is_same<C, Wide<C>> || (sum > 1e-30f && sum < infinity<f32>()) ? sum : add_squares<Wide<C>>(batch);
    }

    static INLINE f64 finish(f64 sum, const Finish& how) { return limited(sqrt(sum), how); }
};

// Out of line, since a batch would hold many copies of a long function.
__device__ __noinline__ f64 raised(f64 base, f64 exponent) { return pow(base, exponent); }

// By the hardware's logarithm and exponential, with the base's own exponent kept out of their errors. What is left of
// those grows with the power, and a norm's root takes that back. It is NaN for what only `pow` can do.
INLINE f32 roughly_raised(f32 base, f32 power) {
    const i32 bits = __float_as_int(base), exponent = (bits - __float_as_int(0.70710678f)) >> 23;
    const f32 half = rintf(0.5f * power * exponent), scale = exp2f(half);
    const f32 rest = fmaf(power, __log2f(__int_as_float(bits - exponent * (1 << 23))), fmaf(power, exponent, -2 * half));
    const bool is_normal = base >= 0x1p-126f && base < infinity<f32>();
    return is_normal ? exp2f(rest) * scale * scale : base == 0 && power > 0 ? 0 : not_a_number<f32>();
}

template <class C> struct PowerNorm : Adding<f64> {
    using Partial = f64;

    // As in `TwoNorm`, doubles take over only where the powers have left the range of floats.
    GATHER {
        auto length = [&](int i) { return modulus(batch.x[i] - batch.y[i]); };
        if constexpr (!is_same<C, Wide<C>>) {
            const f32 sum = add_terms<f32>(batch, [&](int i) { return roughly_raised(length(i), how.power); });
            if (sum > 1e-30f && sum < infinity<f32>() || sum == 0 && add_terms<f32>(batch, length) == 0) return sum;
        }
        return add_terms<f64>(batch, [&](int i) { return raised(length(i), how.power); });
    }

    static INLINE f64 finish(f64 sum, const Finish& how) { return limited(raised(sum, 1 / how.power), how); }
};

template <class C, bool MAX> struct ExtremeNorm {
    using Partial = Part<C>;

    static INLINE Partial identity() { return MAX ? 0 : infinity<Partial>(); }
    static INLINE Partial join(Partial a, Partial b) { return MAX ? larger(a, b) : smaller(a, b); }
    GATHER {
        auto term = [&](int i) { return modulus(batch.x[i] - batch.y[i]); };
        return join_terms(batch, identity(), term, [](Partial a, Partial b) { return join(a, b); });
    }
    static INLINE f64 finish(Partial norm, const Finish& how) { return limited(norm, how); }
};

template <class C> using MinNorm = ExtremeNorm<C, false>;
template <class C> using MaxNorm = ExtremeNorm<C, true>;

#undef GATHER
