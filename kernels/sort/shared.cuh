// What the sorting kernels share: keys, slices, and writing picks. The header in front declares:
//   T, Index   the element, and a position within a slice
//   Real, Key  the type of the element's parts, and an unsigned integer of at least 32 bits that holds one
//   GROUPED    whether only chosen groups of each slice take part
//   KEYS_ONLY  whether positions are neither kept in memory nor written
//   THREADS, ITEMS
#pragma once
#include "common/overlap.cuh"

// ---- Keys: unsigned integers that compare as elements sort. src/backend/host/sort/keys.rs makes the same ones.

constexpr int KEY_BITS = 8 * sizeof(Real);
using Bits = Conditional<KEY_BITS == 8, u8, Conditional<KEY_BITS == 16, u16, Key>>;
constexpr Key LAST_KEY = Bits(~0ull);
constexpr Key SIGN = Key(1) << (KEY_BITS - 1);

union RealBits { Real value; Bits bits; };

// Only operations that IEEE 754 defines to the bit: `hypot` would order near ties differently from the host.
INLINE f32 modulus(c32 z) { return f32(sqrt(f64(z.re) * z.re + f64(z.im) * z.im)); }
INLINE f64 modulus(c64 z) {
    f64 larger = fmax(fabs(z.re), fabs(z.im));
    int exponent = larger >= 1e150 ? -600 : larger < 1e-140 ? 600 : 0;
    z = z * __longlong_as_double(i64(1023 + exponent) << 52);
    return sqrt(z.re * z.re + z.im * z.im) * __longlong_as_double(i64(1023 - exponent) << 52);
}

// Both zeros have one key, and so have all NaNs.
template <class X> INLINE Key key_of(X x) {
    if constexpr (is_complex<X>) {
        return key_of(modulus(x));
    } else {
        Key bits = RealBits{x}.bits;
        if constexpr (is_float<X>) return is_nan(x) ? LAST_KEY : bits & SIGN ? Bits(0 - bits) : bits | SIGN;
        else return is_same<X, u8> ? bits : bits ^ SIGN;
    }
}

// A real number that has this key.
INLINE Real value_of(Key key) {
    RealBits real;
    real.bits = is_same<T, u8> ? key : is_integer<T> || key >= SIGN ? key ^ SIGN : 0 - key;
    return real.value;
}

// ---- Entries

constexpr bool PACKED = sizeof(Key) + sizeof(Index) == 8;

struct alignas(8) Entry {
    Index position;
    Key key;
};

// Stable order.
INLINE bool operator<(Entry a, Entry b) {
    if constexpr (PACKED) return (u64(a.key) << 32 | a.position) < (u64(b.key) << 32 | b.position);
    else return a.key < b.key || (a.key == b.key && a.position < b.position);
}

// An array of entries. Those that fit 8 bytes lie whole at `keys`; wider ones are split, to spare the padding.
struct Entries {
    Key* keys;
    Index* positions;

    INLINE Entry get(u64 i) const {
        if (KEYS_ONLY) return {0, keys[i]};
        return PACKED ? ((const Entry*)keys)[i] : Entry{positions[i], keys[i]};
    }
    INLINE void set(u64 i, Entry entry) const {
        if (KEYS_ONLY) keys[i] = entry.key;
        else if (PACKED) ((Entry*)keys)[i] = entry;
        else keys[i] = entry.key, positions[i] = entry.position;
    }
};

template <int COUNT> struct alignas(8) EntryArray {
    Key keys[COUNT];
    Index positions[COUNT];

    INLINE Entry get(u32 i) { return Entries{keys, positions}.get(i); }
    INLINE void set(u32 i, Entry entry) { Entries{keys, positions}.set(i, entry); }
};

// ---- Slices

template <class X> INLINE X& element(X* first, Index position, Index step) {
    return *(X*)((const char*)first + u64(position) * step);
}

INLINE Key flip(const JobParams& job) { return job.descending ? LAST_KEY : 0; }

INLINE Slice slice_of(const JobParams& job, u64 number) {
    u64 offset[3];
    job.outer.locate(number, offset);
    const i64* groups = GROUPED ? job.origin.groups + number * (job.length >> job.group_bits) : nullptr;
    return {job.origin.x + offset[0], job.origin.values + offset[1], job.origin.indices + offset[2], groups};
}

// What lies past the end of a slice sorts last.
INLINE Entry load(const JobParams& job, const Slice& slice, Index position) {
    if (GROUPED) {
        Index group = Index(slice.groups[min(position, job.length - 1) >> job.group_bits] - 1);
        Index within = position & ((1 << job.group_bits) - 1);
        position = position < job.length ? group << job.group_bits | within : job.whole_length;
    }
    // Loading in any case lets a thread's loads overlap.
    Key key = key_of(element(slice.x, min(position, job.whole_length - 1), job.x_step)) ^ flip(job);
    return {position, position < job.whole_length ? key : LAST_KEY};
}

// Writes the entry of this rank, if it is picked. The key gives the value, unless several values share it.
INLINE void emit(const JobParams& job, const Slice& slice, Index rank, Entry entry) {
    Index place = rank - job.first;
    if (place >= job.picks) return;
    Key key = entry.key ^ flip(job);
    bool is_shared = is_complex<T> || (is_float<T> && (key == SIGN || key == LAST_KEY));
    T value = is_shared && !KEYS_ONLY ? element(slice.x, entry.position, job.x_step) : cast<T>(value_of(key));
    element(slice.values, place, job.value_step) = value;
    if (!KEYS_ONLY) element(slice.indices, place, job.index_step) = entry.position + 1;
}

// ---- Sums across a block

constexpr int WARPS = THREADS / WARP;

// The sum over the threads before this one, among the first 256. Every thread must call it.
template <class Count> INLINE Count sum_before(Count own, Count (&warp_sums)[8]) {
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    Count sum = own;
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        Count earlier = shuffle_up(sum, distance);
        if (lane >= distance) sum += earlier;
    }
    if (lane == WARP - 1 && warp < 8) warp_sums[warp] = sum;
    __syncthreads();
#pragma unroll
    for (int w = 0; w < (WARPS < 8 ? WARPS : 8) - 1; w++) sum += w < warp ? warp_sums[w] : 0;
    return sum - own;
}
