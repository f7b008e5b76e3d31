// Sets or copies a few bytes, eight to a thread. In a graph this is quicker than the driver's own nodes for it.

extern "C" __global__ void common_bytes(const Params p) {
    const u32 word = blockIdx.x * blockDim.x + threadIdx.x, start = 8 * word;
    if (start >= p.bytes) return;
    const u32 count = p.bytes - start < 8 ? p.bytes - start : 8;

    u64 bits = p.words[p.is_carried ? word : 0];
    if (p.source && count == 8 && is_aligned<u64>(p.source)) {
        bits = reinterpret_cast<const u64*>(p.source)[word];
    } else if (p.source) {
        for (u32 i = 0; i < count; i++) bits |= u64(p.source[start + i]) << 8 * i;
    }

    if (count == 8 && is_aligned<u64>(p.target)) {
        reinterpret_cast<u64*>(p.target)[word] = bits;
    } else {
        for (u32 i = 0; i < count; i++) p.target[start + i] = u8(bits >> 8 * i);
    }
}
