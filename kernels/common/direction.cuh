// For kernels that `Stream::launch_either_way` starts, whose blocks may take their parts in any order.
#pragma once

// The block's part of the work.
INLINE u32 block_number(bool is_backwards) { return is_backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x; }
