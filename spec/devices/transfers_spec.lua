local ffi = require 'ffi'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local support = require 'spec.support'
local assert_equal, assert_error = support.assert_equal, support.assert_error

local DELAY = 4e7

-- Bytes that repeat with a prime period, so that a misplaced chunk shows.
local function pattern(count)
   local period = {}
   for i = 1, 251 do period[i] = string.char(i) end
   return table.concat(period):rep(math.ceil(count / 251)):sub(1, count)
end

local function vector_of(text) return torch.ByteTensor(torch.ByteStorage():string(text)) end

describe('transfers', function()
   for _, count in ipairs { 1, 2 ^ 22 - 1, 2 ^ 22, 2 ^ 22 + 1, 40 * 2 ^ 20 + 77 } do
      it(('carry %d bytes there and back from odd addresses, and touch no others'):format(count), function()
         local text = pattern(count)
         local source, landing = vector_of('<' .. text), vector_of(('-'):rep(count + 4))
         local device = torch.CudaByteTensor(count + 5):narrow(1, 6, count)
         cutorch._sleep(DELAY / 10)
         device:copy(source:narrow(1, 2, count))
         ffi.fill(source:data(), count + 1)
         landing:narrow(1, 4, count):copy(device)
         assert.is_true('---' .. text .. '-' == landing:storage():string())
      end)
   end

   it('stream a file to the device and back', function()
      shell.in_folder(function(folder)
         local path, copy = folder .. '/a.npy', folder .. '/b.npy'
         rcutorch.savenpy(path, vector_of(pattern(9 * 2 ^ 20 + 3)))
         local loaded = rcutorch.loadnpy(path, { device = 'cuda' })
         assert.equal('torch.CudaByteTensor', loaded:type())
         rcutorch.savenpy(copy, loaded)
         assert.is_true(shell.read(path) == shell.read(copy))
      end)
   end)
end)

describe('pinned tensors', function()
   after_each(cutorch.synchronize)

   it('take sizes as numbers, a LongStorage or a table, in every type', function()
      for _, class in ipairs(support.classes 'all') do
         local x = cutorch['createCudaHost' .. class.type .. 'Tensor'](2, 3)
         assert.equal(class.host.name, x:type())
         assert.same({ 2, 3 }, x:size():totable())
      end
      assert.same({ 4, 5 }, cutorch.createCudaHostTensor(torch.LongStorage { 4, 5 }):size():totable())
      assert.same({ 4, 5 }, cutorch.createCudaHostTensor({ 4, 5 }):size():totable())
      assert.equal(0, cutorch.createCudaHostTensor():storage():size())
      assert_error('negative', cutorch.createCudaHostTensor, -1)
      assert_error('out of memory', cutorch.createCudaHostTensor, 2 ^ 50)
   end)

   it('come from the allocator too', function()
      local allocator = cutorch.CudaHostAllocator
      assert.equal('torch.Allocator', torch.type(allocator))
      assert.equal(5, torch.FloatStorage(allocator, 5):size())
      assert_equal({ 1, 2 }, torch.IntStorage(allocator, { 1, 2 }))
      assert_error('host allocator', torch.CudaStorage, allocator, 5)
      assert_error('a size or a table expected', torch.FloatStorage, allocator, 'file', true)
   end)

   it('may be overwritten as soon as copy returns', function()
      local pinned, x = cutorch.createCudaHostTensor(3):fill(1), torch.CudaTensor(3)
      cutorch._sleep(DELAY)
      x:copy(pinned)
      pinned:fill(2)
      assert_equal({ 1, 1, 1 }, x)
   end)

   it('copy asynchronously both ways, also to a strided tensor of a wider type', function()
      local pinned, x = cutorch.createCudaHostTensor(2, 2):copy(torch.range(1, 4)), torch.CudaDoubleTensor(2, 2)
      x:t():copyAsync(pinned)
      assert.equal(pinned, pinned:copyAsync(x:mul(2)))
      cutorch.synchronize()
      assert_equal({ 2, 6, 4, 8 }, pinned)
      assert_equal({ 2, 6, 4, 8 }, torch.IntTensor(4):copyAsync(x))
      assert_error('sizes do not match', x.copyAsync, x, pinned[1])
   end)

   it('are not handed out again while a copy reads them', function()
      local pinned, x = cutorch.createCudaHostTensor(5000):fill(1), torch.CudaTensor(5000)
      cutorch._sleep(DELAY)
      x:copyAsync(pinned)
      pinned:free()
      cutorch.createCudaHostTensor(5000):fill(2)
      assert.equal(1, x[5000])
   end)

   if not support.gpu then return end

   it('stay pinned when they grow, and are cached until emptyCache', function()
      collectgarbage()
      rcutorch.emptyCache()
      local before, x = rcutorch.memoryStats().pinned, cutorch.createCudaHostTensor()
      x:resize(1)[1] = 7
      assert.equal(7, x:resize(2 ^ 20)[1])
      local address = x:data()
      x:free()
      assert.is_true(rcutorch.memoryStats().pinned >= before + 2 ^ 22)
      x = cutorch.createCudaHostTensor(2 ^ 20)
      assert.is_true(address == x:data())
      x:free()
      rcutorch.emptyCache()
      assert.equal(before, rcutorch.memoryStats().pinned)
   end)

   it('let the host go on before the copy has happened', function()
      local pinned, x = cutorch.createCudaHostTensor(1):fill(0), torch.CudaTensor { 5 }
      cutorch._sleep(10 * DELAY)
      assert.equal(0, pinned:copyAsync(x)[1])
      cutorch.synchronize()
      assert.equal(5, pinned[1])
   end)
end)

describe('textures', function()
   local texture_of = torch.CudaTensor.getTextureObject

   it('are only over contiguous CudaTensors', function()
      assert_error('contiguous', texture_of, torch.CudaTensor(2, 2):t())
      assert_error('empty', texture_of, torch.CudaTensor())
      assert_error('a CudaTensor expected', texture_of, torch.FloatTensor(2))
      assert_error(support.gpu and 'must start a multiple' or 'need a GPU', texture_of, torch.CudaTensor(9):sub(2, 9))
   end)

   if not support.gpu then return end

   it("show a tensor's data to a kernel", function()
      local reverse = rcutorch.kernel([[
         extern "C" __global__ void reverse(float* y, unsigned long long texture) {
            y[threadIdx.x] = tex1Dfetch<float>(texture, blockDim.x - 1 - threadIdx.x);
         }]], 'reverse')
      local x, y = torch.CudaTensor { 1, 2, 3 }, torch.CudaTensor(3)
      local texture = x:getTextureObject()
      assert.equal(texture, x:getTextureObject())
      x:mul(2)
      reverse({ grid = 1, block = 3 }, y, texture)
      x:free()
      assert_equal({ 6, 4, 2 }, y)
   end)
end)
