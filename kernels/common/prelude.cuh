// Types and helpers in front of every kernel. NVRTC has no headers, so everything starts from built-ins.
#pragma once

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned int;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;
using f64 = double;

#define INLINE __device__ __forceinline__

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

// Halves, of either kind, are only stored: arithmetic happens in `Compute<T>`.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class F> struct alignas(2 * sizeof(F)) Complex { F re, im; };
using c32 = Complex<f32>;
using c64 = Complex<f64>;

// ---- Facts about types

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_complex = is_same<T, c32> || is_same<T, c64>;
template <class T> constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;
template <class T> constexpr bool is_float = is_half<T> || is_same<T, f32> || is_same<T, f64>;
template <class T> constexpr bool is_integer = !is_complex<T> && !is_float<T>;

template <bool CONDITION, class A, class B> struct Choice { using type = A; };
template <class A, class B> struct Choice<false, A, B> { using type = B; };
template <bool CONDITION, class A, class B> using Conditional = typename Choice<CONDITION, A, B>::type;

template <class T> using Compute = Conditional<is_half<T>, f32, T>;
// The type of a complex number's parts; a real type is its own.
template <class T> using Part = Conditional<is_same<T, c32>, f32, Conditional<is_same<T, c64>, f64, T>>;

template <class F> INLINE F infinity() { return F(__int_as_float(0x7f800000)); }
template <class F> INLINE F not_a_number() { return F(__int_as_float(0x7fc00000)); }

// ---- Conversion, by the rules of `Element::from_scalar` in src/dtype.rs

// A float that rounds to 16 bits as x itself does: an inexact step goes to the neighbour that is odd.
template <class T> INLINE f32 rounded_to_odd(T x) {
    if constexpr (is_same<T, f32> || sizeof(T) < 4) {
        return f32(x);
    } else {
        if constexpr (is_same<T, i64> || is_same<T, u64>) {
            if (fabs(f64(x)) >= 0x1p53) x = (x | ((x & 0x7ff) + 0x7ff)) & ~T(0x7ff);
        }
        f64 wide = f64(x);
        f32 near = f32(wide);
        if (near == wide || near != near) return near;
        return __uint_as_float((__float_as_uint(near) - (fabs(f64(near)) > fabs(wide))) | 1);
    }
}

INLINE bf16 nearest_bf16(f32 x) {
    bf16 narrow;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
#else
    u32 bits = __float_as_uint(x);
    narrow.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
    return narrow;
}

template <class To, class From> INLINE To cast(From x) {
    if constexpr (is_same<To, From>) {
        return x;
    } else if constexpr (is_same<From, f16>) {
        f32 wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
        return cast<To>(wide);
    } else if constexpr (is_same<From, bf16>) {
        return cast<To>(__uint_as_float(u32(x.bits) << 16));
    } else if constexpr (is_complex<To> && is_complex<From>) {
        return To{Part<To>(x.re), Part<To>(x.im)};
    } else if constexpr (is_complex<To>) {
        return To{Part<To>(x), 0};
    } else if constexpr (is_complex<From>) {
        return cast<To>(x.re);
    } else if constexpr (is_same<To, bf16>) {
        return nearest_bf16(rounded_to_odd(x));
    } else if constexpr (is_same<To, f16> && is_same<From, f64>) {
        f16 narrow;
        asm("cvt.rn.f16.f64 %0, %1;" : "=h"(narrow.bits) : "d"(x));
        return narrow;
    } else if constexpr (is_same<To, f16>) {
        f16 narrow;
        f32 wide = f32(x);
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(wide));
        return narrow;
    } else if constexpr (is_integer<To> && is_float<From>) {
        return To(x != x ? 0 : i64(x));
    } else {
        return To(x);
    }
}

// ---- Complex arithmetic

template <class F> INLINE Complex<F> operator+(Complex<F> a, Complex<F> b) { return {a.re + b.re, a.im + b.im}; }
template <class F> INLINE Complex<F> operator-(Complex<F> a, Complex<F> b) { return {a.re - b.re, a.im - b.im}; }
template <class F> INLINE Complex<F> operator-(Complex<F> a) { return {-a.re, -a.im}; }
template <class F> INLINE Complex<F> operator*(Complex<F> a, F b) { return {a.re * b, a.im * b}; }
template <class F> INLINE Complex<F> operator/(Complex<F> a, F b) { return {a.re / b, a.im / b}; }
template <class F> INLINE bool operator==(Complex<F> a, Complex<F> b) { return a.re == b.re && a.im == b.im; }
template <class F> INLINE bool operator!=(Complex<F> a, Complex<F> b) { return !(a == b); }

template <class F> INLINE Complex<F> operator*(Complex<F> a, Complex<F> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Smith's method: no product is larger than the operands. Halving first keeps the sums finite too.
template <class F> INLINE Complex<F> operator/(Complex<F> a, Complex<F> b) {
    if (b.im == 0) return a / b.re;
    constexpr F LARGE = is_same<F, f32> ? F(1.7e38f) : F(8.9e307);
    if (fmax(fmax(fabs(a.re), fabs(a.im)), fmax(fabs(b.re), fabs(b.im))) > LARGE) a = a * F(0.5), b = b * F(0.5);
    if (fabs(b.re) >= fabs(b.im)) {
        // Two infinite parts have a direction too.
        F ratio = b.im == b.re ? F(1) : b.im == -b.re ? F(-1) : b.im / b.re;
        return Complex<F>{a.re + a.im * ratio, a.im - a.re * ratio} / (b.re + b.im * ratio);
    }
    F ratio = b.re / b.im;
    return Complex<F>{a.re * ratio + a.im, a.im * ratio - a.re} / (b.re * ratio + b.im);
}

template <class T> INLINE T conj(T x) {
    if constexpr (is_complex<T>) x.im = -x.im;
    return x;
}
template <class F> INLINE F abs(Complex<F> z) { return hypot(z.re, z.im); }
template <class F> INLINE F arg(Complex<F> z) { return atan2(z.im, z.re); }

// ---- Order

template <class T> INLINE bool is_nan(T x) {
    if constexpr (is_half<T>) return (x.bits & 0x7fff) > (is_same<T, f16> ? 0x7c00 : 0x7f80);
    else return x != x;
}

// What comparisons look at: the modulus of a complex number, else the value.
template <class T> INLINE auto order_key(T x) {
    if constexpr (is_complex<T>) return abs(x);
    else return cast<Compute<T>>(x);
}

// Sort order: NaN is the largest value.
template <class T> INLINE bool before(T a, T b) {
    auto left = order_key(a), right = order_key(b);
    return left < right || (is_nan(right) && !is_nan(left));
}

// ---- Memory

template <class T, int N> using Array = T[N];

// N elements that move as one access of up to 16 bytes, or several. N is a power of two.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };

template <class P> INLINE bool is_aligned(const void* address) { return u64(address) % alignof(P) == 0; }

// Division by multiplication, exact below half the range of Index (u32 or u64).
template <class Index> struct Divider {
    Index divisor, magic, shift;

    INLINE Index quotient(Index n) const {
        if constexpr (sizeof(Index) == 4) return (__umulhi(n, magic) + n) >> shift;
        else return (__umul64hi(n, magic) + n) >> shift;
    }
    // Leaves the quotient in `n`.
    INLINE Index take_remainder(Index& n) const {
        Index whole = n;
        n = quotient(n);
        return whole - n * divisor;
    }
};

// Turns a row-major position into element offsets in N operands. RANK >= 1.
template <class Index, int RANK, int N> struct Offsets {
    struct Axis { Divider<Index> size; Index stride[N]; } axis[RANK];  // outermost first

    INLINE void locate(Index position, Index (&offset)[N]) const {
#pragma unroll
        for (int k = 0; k < N; k++) offset[k] = 0;
#pragma unroll
        for (int d = RANK - 1; d >= 0; d--) {
            Index along = d == 0 ? position : axis[d].size.take_remainder(position);
#pragma unroll
            for (int k = 0; k < N; k++) offset[k] += along * axis[d].stride[k];
        }
    }
};

// ---- Warp shuffles of any plain type. Every lane of the warp must take part.

template <class T, class Move> INLINE T shuffle_words(T value, Move move) {
    constexpr int WORDS = (sizeof(T) + 3) / 4;
    union { T value; u32 word[WORDS]; } bits = {value};
#pragma unroll
    for (int i = 0; i < WORDS; i++) bits.word[i] = move(bits.word[i]);
    return bits.value;
}
template <class T> INLINE T shuffle_xor(T value, int mask, int width = WARP) {
    return shuffle_words(value, [=](u32 word) { return __shfl_xor_sync(ALL_LANES, word, mask, width); });
}
template <class T> INLINE T shuffle_up(T value, int delta, int width = WARP) {
    return shuffle_words(value, [=](u32 word) { return __shfl_up_sync(ALL_LANES, word, delta, width); });
}
template <class T> INLINE T shuffle_down(T value, int delta, int width = WARP) {
    return shuffle_words(value, [=](u32 word) { return __shfl_down_sync(ALL_LANES, word, delta, width); });
}
template <class T> INLINE T shuffle_from(T value, int lane, int width = WARP) {
    return shuffle_words(value, [=](u32 word) { return __shfl_sync(ALL_LANES, word, lane, width); });
}

// ---- Faults

// Where a kernel leaves word of bad data. The host raises it at its next wait. See `Stream::fault`.
struct Fault {
    volatile i64* record;  // in pinned host memory: tag, value, limit
    i64 tag;

    __device__ void report(i64 value, i64 limit) const {
        record[1] = value;
        record[2] = limit;
        record[0] = tag;
    }
};
