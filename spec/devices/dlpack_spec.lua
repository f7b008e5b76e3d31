local ffi = require 'ffi'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local stand_in = require 'spec.support.stand_in'
local support = require 'spec.support'

ffi.cdef [[
typedef struct {
   void* data; int32_t device_type, device_id, ndim; uint8_t code, bits; uint16_t lanes;
   int64_t *shape, *strides; uint64_t byte_offset;
} SpecDLTensor;
typedef struct { uint32_t major, minor; void* context; void (*deleter)(void*); uint64_t flags; SpecDLTensor tensor; }
   SpecDLVersioned;
]]

local function export(x, options) return ffi.cast('SpecDLVersioned*', rcutorch.todlpack(x, options)) end

local function python(...)
   local line = 'PATH="build/python/bin:$PATH" PYTHONPATH=. exec python3 -B "$@"'
   return shell.run { 'env', 'LUA_CPATH=' .. package.cpath, 'sh', '-c', line, 'python', ... }
end

describe('DLPack', function()
   it('shares memory with NumPy in one process', function()
      assert.same({ 'round_trips\nodd_arrays\nrefusals\nowners\nafter_closing\n', 0 },
         { python 'spec/support/with_numpy.py' })
      assert.same({ '[ 0.  1.  4.  9. 16.] [ 0.  1.  5. 14. 30.]\n', 0 }, { python 'examples/dlpack.py' })
   end)

   support.each_class('all', function(class)
      it('describes a view of a ' .. class.name .. ', and takes it back', function()
         local x = support.random(support.rng(1), class, { 4, 6 }):narrow(2, 2, 3):t()
         local managed = export(x)
         local tensor, is_on_card = managed.tensor, class.cuda and support.gpu
         local code = class.complex and 5 or class.type == 'BFloat16' and 4 or class.float and 2 or class.unsigned and 1
         assert.same({ 1, is_on_card and 2 or 1, 0, 2, code or 0, 8 * x:elementSize(), 1 }, {
            managed.major, tensor.device_type, tensor.device_id, tensor.ndim, tensor.code, tensor.bits, tensor.lanes,
         })
         assert.same({ 3, 4 }, { tonumber(tensor.shape[0]), tonumber(tensor.shape[1]) })
         assert.same({ 1, 6 }, { tonumber(tensor.strides[0]), tonumber(tensor.strides[1]) })
         local legacy = rcutorch.fromdlpack(rcutorch.todlpack(x, { legacy = true }), { legacy = true })
         for _, back in ipairs { rcutorch.fromdlpack(managed), legacy } do
            assert.equal(is_on_card and class.name or class.host.name, back:type())
            assert.is_true(back:data() == x:data())
            support.assert_equal(x, back)
         end
      end)
   end)

   it('lends the results of work that was waiting to be fused, on any stream', function()
      cutorch.reserveStreams(2, true)
      finally(cutorch.setDefaultStream)
      cutorch.setStream(2)
      local consumer = rcutorch.dlpackstream()
      assert.equal(support.gpu, consumer ~= nil)
      cutorch.setStream(1)
      local x = torch.CudaTensor(1000):fill(1)
      cutorch._sleep(2e7)
      local managed = export(x:add(2):mul(3), { stream = consumer })
      cutorch.setStream(2)
      assert.equal(9000, rcutorch.fromdlpack(managed):sum())
   end)

   it("lends a convolution's output in the order that its strides say", function()
      local layer = require('nn').SpatialConvolution(8, 16, 3, 3):cudaHalf()
      local input, was_last = torch.CudaHalfTensor(2, 8, 6, 6):uniform(), rcutorch.getChannelsLast()
      finally(function() rcutorch.setChannelsLast(was_last) end)
      rcutorch.setChannelsLast(true)
      local expected = layer:forward(input):half()
      local borrowed = rcutorch.fromdlpack(rcutorch.todlpack(layer:forward(input)))
      support.assert_equal(expected, borrowed)
      -- The next pass writes into memory that is lent by now.
      expected = layer:forward(input:neg()):half()
      support.assert_equal(expected, borrowed)
   end)

   it("holds the borrower's stream up, and waits for the card before memory goes back", function()
      assert.same({ '1 0', '2', '0 0', '1' }, stand_in.run [[
         local x, seen = torch.CudaTensor(10):zero(), {}
         local function more(name)
            local before = seen[name] or 0
            seen[name] = driver.calls(name)
            return seen[name] - before
         end
         more 'cuStreamWaitEvent' more 'cuCtxSynchronize'
         for _, stream in ipairs { 1, -1 } do
            local borrowed = rcutorch.fromdlpack(rcutorch.todlpack(x, { stream = stream }))
            say(more 'cuStreamWaitEvent', more 'cuCtxSynchronize')
            borrowed:free()
            say(more 'cuCtxSynchronize')
         end
      ]])
   end)

   it('marks a mask as bool', function()
      local managed = export(torch.ByteTensor { 1, 0 }, { bool = true })
      assert.equal(6, managed.tensor.code)
      assert.same({ 1, 0 }, rcutorch.fromdlpack(managed):totable())
      support.assert_error('only Bytes', rcutorch.todlpack, torch.Tensor(1), { bool = true })
   end)

   it('follows a byte offset, and null strides', function()
      local managed = export(torch.range(1, 8):view(2, 4))
      managed.tensor.strides, managed.tensor.byte_offset, managed.tensor.shape[1] = nil, 16, 3
      assert.same({ { 3, 4, 5 }, { 6, 7, 8 } }, rcutorch.fromdlpack(managed):totable())
   end)

   it('refuses what it cannot hold, and leaves that to the caller', function()
      local managed = export(torch.range(1, 4))
      local function refuses(cause, owner, field, value)
         local before = owner[field]
         owner[field] = value
         support.assert_error(cause, rcutorch.fromdlpack, managed)
         owner[field] = before
      end
      refuses('version 1', managed, 'major', 2)
      refuses('has the type 10', managed.tensor, 'device_type', 10)
      refuses('4 lanes', managed.tensor, 'lanes', 4)
      refuses('not -1', managed.tensor, 'ndim', -1)
      refuses('is negative', managed.tensor.shape, 0, -4)
      refuses('no such memory', managed.tensor.shape, 0, 2 ^ 44)
      refuses('not aligned', managed.tensor, 'byte_offset', 1)
      refuses('nothing at 0x0', managed.tensor, 'shape', nil)
      support.assert_error("leave the option 'legacy' out", rcutorch.fromdlpack, managed, { legacy = true })
      assert.equal(10, rcutorch.fromdlpack(managed):sum())

      support.assert_error('nothing at 0x8', rcutorch.fromdlpack, 8)
      support.assert_error('pointer expected, got torch.DoubleTensor', rcutorch.fromdlpack, torch.Tensor(1))
      support.assert_error("not a CUDA stream's handle", rcutorch.todlpack, torch.Tensor(1), { stream = 0 })
      support.assert_error("expected 'stream', 'legacy' or 'bool'", rcutorch.todlpack, torch.Tensor(1), { copy = true })
   end)
end)
