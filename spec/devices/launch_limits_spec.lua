-- Kernels are compiled by the real NVRTC, and the stand-in driver checks each launch against a card's limits.
-- sm_75 is the oldest card and has the least shared memory; sm_120 has sm_90's features with less than half of its.
local stand_in = require 'spec.support.stand_in'

-- The kernels do not run, and untouched memory costs nothing, so sizes may be large.
local PRELUDE = [[
   local F, D, H, Z = torch.CudaTensor, torch.CudaDoubleTensor, torch.CudaHalfTensor, torch.ZCudaDoubleTensor
   local B, L = torch.CudaByteTensor, torch.CudaLongTensor
   -- Past the 65535 blocks that a grid may have along y and z.
   local MANY = 70000
]]

-- By the folder in kernels/: calls at the extremes of its plans, which between them launch all of its kernels.
local FAMILIES = {
   pointwise = [[
      B(2 ^ 32 + 5):add(1)
      Z(MANY, 3, 5):transpose(1, 3):exp()
      Z(300, 300):addcmul(Z(300, 300):t(), Z(300, 300):t())
      F(MANY, 64, 64):copy(F(MANY, 64, 64):transpose(2, 3))
      rcutorch.fuse(function()
         local sum = D(200, 200)
         for _ = 1, 40 do sum:add(D(200, 200):t()) end
      end)()
   ]],
   reduce = [[
      for _, x in ipairs { D(MANY, 3000), D(3, 2 ^ 24), Z(MANY, 40) } do x:sum(1) x:sum(2) x:cumsum(1) x:cumsum(2) end
      local x = D(3000, 3000)
      x:logsumexp(1) x:logsumexp(2)
      x:var(1) x:max(2) x:sum()
      for _, length in ipairs { 100, 8192, 2 ^ 20 } do torch.softmax(D(4, length), 2) end
      require('nn').SoftMax():cudaDouble()(x, x) nn.LogSoftMax():cudaHalf()(H(2, 2 ^ 20), H(2, 2 ^ 20))
      nn.LayerNormalization(3000):cudaDouble():backward(x, x)
      torch.histc(F(2 ^ 20), 100, 0, 1) torch.histc(F(2 ^ 20), 2 ^ 20, 0, 1) torch.bhistc(F(MANY, 9), 5, 0, 1)
   ]],
   sort = [[
      for _, Tensor in ipairs { F, D } do
         for _, length in ipairs { 512, 4096, 8192, 16384, 2 ^ 20 } do Tensor(2, length):sort(2) end
      end
      F(MANY, 600):sort(2) Z(2 ^ 16):sort(1) D(2 ^ 27, 4):select(2, 1):sort(1)
      D(4, 2 ^ 20):topk(10, 2) F(2 ^ 20):unique() D(2 ^ 20):median(1) D(MANY, 512):mode(2)
   ]],
   index = [[
      for _, length in ipairs { 16384, 16385, 24576 } do
         F(300, length):gather(2, L(300, length)) F(300, length):scatter(2, L(300, length), F(300, length))
      end
      Z(MANY, 9):index(1, L(MANY)) F(MANY, 9):indexAdd(1, L(MANY), F(MANY, 9))
   ]],
   remap = [[
      B(2 ^ 32 + 5):flip() Z(MANY, 3, 5):roll({ 1, 2 }, { 1, 3 }) H(MANY, 9):pad(3) D(MANY, 9):t():pad(1, 'edge')
   ]],
   bins = [[
      D(MANY):searchsorted(D(2 ^ 28)) L(2 ^ 28):bincount() L(MANY):bincount(D(MANY))
   ]],
   jacobi = [[
      F(MANY, 3, 3):pinv() D(9, 60, 60):pinv() Z(2, 1900):pinv() D(MANY, 3, 3):det() D(2, 90, 90):det()
   ]],
   mask = [[
      local mask = B(2 ^ 28)
      mask:nonzero() D(2 ^ 28):maskedSelect(mask) D(2 ^ 28):maskedCopy(mask, D(2 ^ 28))
   ]],
   cat = [[
      local packed, strided = {}, {}
      for i = 1, 1000 do packed[i], strided[i] = F(5, 3), D(2, 3, 4, 5):permute(4, 2, 3, 1) end
      torch.cat(packed, 2) torch.cat(strided, 1) torch.cat(F(MANY, 300), F(MANY, 300), 2)
   ]],
   blas = [[
      torch.mm(L(300, 200), L(200, 100)) torch.bmm(L(MANY, 40, 40), L(MANY, 40, 40))
      torch.mv(L(3, 2 ^ 20), L(2 ^ 20)) torch.mv(Z(MANY, 100), Z(100)) torch.mm(H(MANY, 300), H(300, 301))
   ]],
   convolution = [[
      torch.conv2(D(3000, 3000), D(5, 5)) torch.conv2(Z(101, 101), Z(100, 100))
      torch.conv2(F(3, 9, 9), F(MANY, 3, 2, 2), 'F') torch.conv3(F(20, 20, 20), F(3, 3, 3))
      require('cudnn').SpatialConvolution(16, 3, 3, 3):cuda():forward(F(MANY, 16, 4, 4))
      for _, x in ipairs { D(2, MANY, 6, 6), D(MANY, 2, 6, 6) } do
         nn.SpatialDepthWiseConvolution(x:size(2), 1, 5, 5, 1, 1, 2, 2):cudaDouble():accGradParameters(x, x)
      end
   ]],
   construct = [[
      F():range(1, 2 ^ 24) torch.tril(D(MANY, 9)) torch.cross(D(MANY, 3), D(MANY, 3), 2)
      F():match(F(MANY, 9), F(9, 9))
   ]],
   window = [[
      local nn = require 'nn'
      for _, layer in ipairs { nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1), nn.SpatialUpSamplingBilinear(2) } do
         local x = D(MANY, 4, 9, 9)
         layer:cudaDouble():backward(x, layer:forward(x))
         local planes_last = require('cudnn').SpatialConvolution(16, 4, 1, 1):cuda():forward(F(MANY, 16, 9, 9))
         x = torch.cat(planes_last, planes_last, 2):cudaHalf()
         layer:cudaHalf():backward(x, layer:forward(x))
      end
   ]],
   batch_norm = [[
      require 'nn'
      for _, x in ipairs { D(3, MANY, 1, 1), D(MANY, 3, 1, 1), D(1, 1, 9000, 9000), H(64, 300, 56, 56) } do
         local layer = nn.SpatialBatchNormalization(x:size(2)):type(x:type())
         layer(x, x) layer:evaluate() layer(x, x)
      end
   ]],
   response_norm = [[
      local x = D(MANY, 9, 20, 20)
      require('nn').SpatialCrossMapLRN(5):cudaDouble()(x, x)
   ]],
   likelihood = [[
      require('nn').ClassNLLCriterion():cudaDouble():backward(D(2 ^ 22, 9), L(2 ^ 22))
      nn.MultiMarginCriterion():cudaDouble():backward(D(MANY, 900), L(MANY))
      nn.MultiLabelMarginCriterion():cudaDouble():backward(D(MANY, 9000), L(MANY, 9000))
   ]],
   embedding = [[
      require('nn').LookupTable(3, 300):cudaDouble():backward(L(MANY), D(MANY, 300))
   ]],
   random = [[
      D(2 ^ 28):normal() H(MANY, 9):t():uniform() torch.multinomial(F(MANY, 100), 50, true)
   ]],
}

local function entries(family)
   local names = {}
   for file in paths.files('kernels/' .. family, '%.cu$') do names[#names + 1] = family .. '_' .. file:sub(1, -4) end
   return table.concat(names, ' ')
end

for card, shared_bytes in pairs { [75] = 64 * 1024, [120] = 99 * 1024 } do
   local machine = { cards = tostring(card), real_compiler = true, answer = 2 ^ 20 }

   describe('on sm_' .. card, function()
      for family, calls in pairs(FAMILIES) do
         it(('the %s kernels keep within the limits'):format(family), function()
            local unlaunched = stand_in.run(PRELUDE .. calls .. ([[
               cutorch.synchronize()
               for entry in (%q):gmatch '%%S+' do
                  if driver.calls(entry) == 0 then say(entry) end
               end
            ]]):format(entries(family)), machine)
            assert.same({}, unlaunched)
         end)
      end

      it('a launch past a limit would be caught', function()
         local said = stand_in.run(([[
            local kernel = rcutorch.kernel([=[
               __device__ int out;
               extern "C" __global__ void __launch_bounds__(256) bounded() {
                  __shared__ int own[1000];
                  own[threadIdx.x] = out, __syncthreads(), out = own[out];
               }
            ]=], 'bounded')
            local room = %d - 4000
            kernel { grid = { 2 ^ 31 - 1, 65535 }, block = 256, shared = room }
            for _, past in ipairs { { shared = room + 1 }, { block = 257 }, { grid = { 1, 65536 } } } do
               pcall(kernel, past)
            end
         ]]):format(shared_bytes), { cards = machine.cards, real_compiler = true, expects_complaints = true })
         assert.same({
            ('check_launch: bounded has 4000 + %d bytes of shared memory'):format(shared_bytes - 3999),
            'check_launch: bounded has a block of 257 x 1 x 1',
            'check_launch: bounded has a grid of 1 x 65536 x 1',
         }, said)
      end)
   end)
end

-- Cards gained an instruction to round with sm_80, and those to add atomically with sm_90.
for _, card in ipairs { 75, 80, 90, 120 } do
   it(('bfloat16 rounds and adds on sm_%d'):format(card), function()
      assert.same({ 'true' }, stand_in.run([[
         local B, rows = torch.CudaBFloat16Tensor, torch.CudaLongTensor(300)
         torch.CudaDoubleTensor(999):cudaBFloat16():tanh()
         for _, width in ipairs { 1, 6, 64 } do B(20, width):indexAdd(1, rows, B(300, width)) end
         cutorch.synchronize()
         say(driver.calls 'index_direct' >= 3)
      ]], { cards = tostring(card), real_compiler = true }))
   end)
end
