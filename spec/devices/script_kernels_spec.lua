local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local T = torch.CudaTensor

local SCALE = [[
extern "C" __global__ void scale(float* y, const int* x, double by, long long n, bool negate) {
   long long i = blockIdx.x * blockDim.x + threadIdx.x;
   if (i < n) y[i] = (negate ? -by : by) * x[i];
}]]

describe("scripts' own CUDA C", function()
   it('is refused on host classes', function()
      support.assert_error('only on Cuda tensors', torch.FloatTensor.apply1, torch.FloatTensor(2), 'x = 1')
   end)

   if not support.gpu then
      it('says that it needs a GPU', function()
         support.assert_error('needs a GPU', T.apply1, T(2), 'x = 1')
         support.assert_error('needs a GPU', rcutorch.kernel, SCALE, 'scale')
      end)
      return
   end

   it('runs a statement on any strides and types', function()
      local x = T { { 1, -2 }, { -3, 4 } }
      support.assert_equal({ 1, 0, 0, 4 }, x:clone():apply1 'x = x < 0 ? 0 : x  // a comment')
      x:t():apply2(torch.CudaIntTensor { 10, 20, 30, 40 }, 'if (x > 3) return;\nx += y;')
      support.assert_equal({ 11, 28, 17, 4 }, x)
      local halves = torch.CudaHalfTensor(2)
      support.assert_equal({ 5, 13 }, halves:apply3(T { 3, 5 }, T { 4, 12 }, 'x = sqrtf(y * y + z * z)'))
   end)

   it("raises NVRTC's message at the call", function()
      local x = T { 1 }
      support.assert_error('no_such_name', x.apply1, x, 'x = no_such_name')
      support.assert_error('no_such_name', rcutorch.kernel, '__global__ void f() { no_such_name(); }', 'f')
      support.assert_error('sizes do not match', x.apply2, x, T(2), 'x = y')
      support.assert_equal({ 1 }, x)
   end)

   it('launches a kernel with its numbers converted, after the work before it', function()
      local scale, y = rcutorch.kernel(SCALE, 'scale'), T(5):zero()
      scale({ grid = 2, block = { 3, 1 } }, y, torch.CudaIntTensor { 1, 2, 3, 4, 5 }:add(1), 0.5, 4, true)
      support.assert_equal({ -1, -1.5, -2, -2.5, 0 }, y)
   end)

   it('gives a kernel shared memory', function()
      local x = T { 1, 2, 3 }
      rcutorch.kernel([[extern "C" __global__ void reverse(float* x) {
         extern __shared__ float held[];
         held[threadIdx.x] = x[threadIdx.x];
         __syncthreads();
         x[threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
      }]], 'reverse')({ block = 3, shared = 12 }, x)
      support.assert_equal({ 3, 2, 1 }, x)
   end)

   it('checks arguments against the parameters', function()
      local scale, y, x = rcutorch.kernel(SCALE, 'scale'), T(4), torch.CudaIntTensor(4)
      support.assert_error('takes 5 arguments, but 2', scale, {}, y, x)
      support.assert_error('argument 2 of scale must be a Cuda tensor of Ints', scale, {}, y, y, 1, 4, false)
      support.assert_error('argument 3 of scale must be a number', scale, {}, y, x, y, 4, false)
      support.assert_error('Cuda tensor expected', scale, {}, y:float(), x, 1, 4, false)
      support.assert_error('contiguous', scale, {}, y:view(2, 2):t(), x, 1, 4, false)
      support.assert_error('grid, block and shared', scale, { blocks = 1 }, y, x, 1, 4, false)
      support.assert_error('block [5000, 1, 1]', scale, { block = 5000 }, y, x, 1, 4, false)
      support.assert_error('extern "C"', rcutorch.kernel, '__global__ void mangled(int) {}', 'mangled')
      support.assert_error('not the name of a C function', rcutorch.kernel, SCALE, 'scale; int x')
   end)
end)
