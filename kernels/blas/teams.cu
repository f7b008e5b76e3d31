// Products in which little is read twice: of a vector and a matrix, of small matrices, or with short sums.
// A team of threads shares the sum of each output, and combines its parts in a fixed order.
//
// Expects: MAX_THREADS in a block; UNROLL, the loads that a thread keeps in flight; LOAD_LANES, the elements in each;
// and ALONG_DEPTH. If that is true, loads and teams run along the sum; if not, along a row of the result.
// If the right factor IS_STREAMED, each of its whole packs is read once.
// With HAS_TOTALS each row has one more output, as if the right factor had a column of ones, which goes to `totals`.
// With a RESULT_PACK, pointwise steps follow, and find each output there.
#include "blas/shared.cuh"

constexpr int DEPTH_LANES = ALONG_DEPTH ? LOAD_LANES : 1, ROW_LANES = ALONG_DEPTH ? 1 : LOAD_LANES;

#ifdef RESULT_PACK
constexpr int LANES = ROW_LANES;
#include "pointwise/attached.cuh"
#endif

// ROW_LANES neighbours in a row of the result make one output.
using Output = Pack<T, ROW_LANES>;
using Sums = Pack<Sum, ROW_LANES>;

INLINE void add(Sums& sums, const Sums& more) {
#pragma unroll
    for (int lane = 0; lane < ROW_LANES; lane++) sums.at[lane] = sums.at[lane] + more.at[lane];
}

// What is streamed should push nothing else out of the cache. Other blocks will soon want the rest of its line.
INLINE Pack<T, LOAD_LANES> load_terms(const T* first) {
    using Terms = Pack<T, LOAD_LANES>;
#if __CUDA_ARCH__ >= 750
    if constexpr (IS_STREAMED) {
        union { u32 word[4]; Terms terms; } loaded;
        u32* word = loaded.word;
        asm volatile("ld.global.cs.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3]) : "l"(__cvta_generic_to_global(first)));
        return loaded.terms;
    }
#endif
    return *(const Terms*)first;
}

// One member's share of an output's sum.
INLINE Sums share(const Params& p, const T* left, const T* right, bool is_total, u32 member, u32 team) {
    const Index left_step = p.left.stride[COLUMN], right_step = p.right.stride[ROW];
    const Index stride = team * DEPTH_LANES;
    Sums sums = {};
    for (Index first = member * DEPTH_LANES; first < p.depth; first += UNROLL * stride) {
        Pack<T, DEPTH_LANES> factors[UNROLL] = {};
        Pack<T, LOAD_LANES> terms[UNROLL] = {};
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            Index step = first + u * stride;
            if (step < p.depth) {
                if (!is_total) terms[u] = load_terms(right + step * right_step);
                factors[u] = *(const Pack<T, DEPTH_LANES>*)(left + step * left_step);
            }
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
#pragma unroll
            for (int lane = 0; lane < LOAD_LANES; lane++) {
                Sum& sum = sums.at[lane % ROW_LANES];
                const Sum term = is_total ? cast<Sum>(1) : cast<Sum>(terms[u].at[lane]);
                sum = multiply_add(cast<Sum>(factors[u].at[lane % DEPTH_LANES]), term, sum);
            }
        }
    }
    return sums;
}

// Leaves the team's total with its first member. Members are `apart` threads apart.
INLINE void combine(Sums& sums, u32 member, u32 team, u32 apart) {
    __shared__ Sums parts[MAX_THREADS];
    const u32 extent = team * apart;
    for (u32 distance = apart; distance < extent && distance < WARP; distance *= 2) {
        add(sums, shuffle_xor(sums, distance));
    }
    if (team == 1 || extent <= WARP) return;
    parts[threadIdx.x] = sums;
    __syncthreads();
    if (member != 0) return;
    const u32 next_warp = apart > WARP ? apart : WARP;
    for (u32 distance = next_warp; distance < extent; distance += next_warp) add(sums, parts[threadIdx.x + distance]);
}

// Left to aim for a full multiprocessor, the compiler would save registers by waiting for each load in turn.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1) blas_teams(const Params p) {
    await_earlier_work();
    const u32 team = 1u << p.teams.team_bits, slots = 1u << p.teams.slot_bits;
    const u32 member = ALONG_DEPTH ? threadIdx.x & (team - 1) : threadIdx.x >> p.teams.slot_bits;
    const u32 slot = ALONG_DEPTH ? threadIdx.x >> p.teams.team_bits : threadIdx.x & (slots - 1);
    Index batch = Index(blockIdx.x) * slots + slot;
    const bool exists = batch < p.teams.outputs, stores = exists && member == 0;
    const Index column = p.across.take_remainder(batch) * ROW_LANES, row = p.down.take_remainder(batch);

    // Asked for first, so that it arrives while the sum is made.
    Output output = {};
    const bool is_total = HAS_TOTALS && column == p.columns;
    if (stores && is_total) output.at[0] = p.teams.totals[row];
    else if (stores && has_addend(p)) output = *(const Output*)at(p.addend, batch, row, column);
#ifdef RESULT_PACK
    Item item;
    if (stores) begin_item(p.after, item, row, column);
#endif
    Sums sums = {};
    if (exists) sums = share(p, at(p.left, batch, row, 0), at(p.right, batch, 0, column), is_total, member, team);
    combine(sums, member, team, ALONG_DEPTH ? 1 : slots);
    if (!stores) return;
    if (is_total) {
        p.teams.totals[row] = cast<T>(cast<Sum>(output.at[0]) + Sum(p.alpha) * sums.at[0]);
        return;
    }
#pragma unroll
    for (int lane = 0; lane < ROW_LANES; lane++) {
        const Sum sum = sums.at[lane];
        output.at[lane] = has_addend(p) ? finish(p, sum, output.at[lane]) : finish(p, sum);
    }
    *(Output*)at(p.result, batch, row, column) = output;
#ifdef RESULT_PACK
    item.RESULT_PACK = output;
    finish_item(p.after, item, row, column);
#endif
}
