// For kernels whose `Kernel::AWAITS_EARLIER_WORK` is set. From Hopper on, these may start while the kernel before
// them is still draining, which takes about a fifth off the cost of a launch.
#pragma once

// Every thread must call this before it touches memory, and before it can return.
__device__ __forceinline__ void await_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
