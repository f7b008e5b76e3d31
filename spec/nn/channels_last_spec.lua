-- Host tensors are never tagged, so they say what a script must see. Values are small whole numbers, and sums exact.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'
local native = require 'rcutorch.native'
require 'cudnn'

local function chain(...)
   local net = nn.Sequential()
   for _, layer in ipairs { ... } do net:add(layer) end
   return net
end

local function whole_numbers(rng, class, sizes)
   return support.random(rng, support.class 'Int', sizes, -4, 4):type(class)
end

-- Copies `x` into `result` by a convolution, which leaves a tag.
local function convolved(x, result)
   local planes = x:size(x:dim() - 2)
   local layer = nn.SpatialConvolution(planes, planes, 1, 1):noBias():type(x:type())
   layer.weight:copy(torch.eye(planes))
   layer.output = result or layer.output
   return layer:forward(x)
end

local function reorderings(work, ...)
   local before = native.reorderings()
   work(...)
   return native.reorderings() - before
end

-- Each takes a generator and a batch, and gives a view of it.
local VIEWS = {
   function(_, x) return x end,
   function(_, x) return x end,
   function(rng, x) return x[rng(x:size(1))] end,
   function(rng, x)
      local dim = rng(4)
      local start = rng(x:size(dim))
      return x:narrow(dim, start, rng(x:size(dim) - start + 1))
   end,
   function(rng, x) return x:select(2, rng(x:size(2))) end,
   function(rng, x) return x:transpose(rng(2), rng(3, 4)) end,
   function(_, x) return x:view(x:size(1), -1) end,
   function(_, x) return x:view(x:size(1), x:size(2), -1) end,
   function(_, x) return x:view(1, -1, x:size(3), x:size(4)) end,
   function(_, x) return x:unfold(4, 2, 1) end,
   function(_, x) return x:narrow(3, 1, 1):expandAs(x) end,
   function(_, x) return x.new(x:storage().new(x:storage(), x:storageOffset() + 1, x:nElement() - 1)) end,
}

-- Each takes a generator and two batches of one shape, which may overlap. What it returns is compared.
local CALLS = {
   function(rng, x) convolved(whole_numbers(rng, x:type(), x:size():totable()), x) end,
   function(rng, x) convolved(whole_numbers(rng, x:type(), x[1]:size():totable()), x[x:size(1)]) end,
   function(_, x, y) convolved(y, x) end,
   function(rng, x) return rng(VIEWS)(rng, x) end,
   function(rng, x) return rng(VIEWS)(rng, x):clone() end,
   function(rng, x) return rng(VIEWS)(rng, x):sum(1) end,
   function(rng, x) rng(VIEWS)(rng, x):fill(rng(5)) end,
   function(rng, x) rng(VIEWS)(rng, x):neg() end,
   function(rng, x) x:copy(whole_numbers(rng, 'torch.FloatTensor', { x:nElement() })) end,
   function(_, x, y) x:copy(y) end,
   function(_, x, y) x:view(-1):copy(y) end,
   function(_, x, y) x:add(y):clamp(-9, 9) end,
   function(_, x, y) return torch.cmul(x, y:gt(0):typeAs(x)) end,
   function(rng, x, y)
      local view, seed = VIEWS[rng(9)], rng(1000)
      view(support.rng(seed), x):cmax(view(support.rng(seed), y))
   end,
   function(rng, x, y) return torch.cat({ x, y, x }, rng(4)) end,
   function(rng, x, y) x:cat({ y:narrow(2, 2, y:size(2) - 1), y:narrow(2, rng(2), 1) }, 2) end,
   function(rng, x) x:storage()[x:storageOffset() + rng(x:nElement()) - 1] = 7 end,
   function(rng, x) x:storage():resize(x:storage():size() + rng(200)) end,
   function(_, x) return torch.deserialize(torch.serialize(x)):clone() end,
   function(_, x) return x:index(2, torch.LongTensor { 2, 1 }) end,
}

-- Batches of a few shapes, here and there in one storage, as layers that share it would make them.
local function shared_storage_program(seed, class)
   local rng, seen = support.rng(seed), {}
   local storage = whole_numbers(rng, class, { 300 }):storage()
   local shapes = { { 3, 4, 2, 3 }, { 2, 3, 3, 2 }, { 1, 4, 2, 3 }, { 2, 2, 2, 2 } }
   for _ = 1, 30 do
      local sizes = torch.LongStorage(rng(shapes))
      local function batch() return torch.getconstructortable(class)(storage, rng { 1, 1, 1, 25, 73, 80 }, sizes) end
      local result = (rng(3) == 1 and CALLS[1] or rng(CALLS))(rng, batch(), batch())
      seen[#seen + 1] = result and support.flat(result:float())
   end
   seen[#seen + 1] = support.flat(torch.getconstructortable(class)(storage, 1, 300):float())
   return seen
end

describe('channels-last', function()
   local before, rng
   before_each(function()
      before, rng = rcutorch.getChannelsLast(), support.rng(1)
      rcutorch.setChannelsLast(true)
   end)
   after_each(function() rcutorch.setChannelsLast(before) end)

   local function picture(...) return whole_numbers(rng, 'torch.CudaTensor', { ... }) end

   it('shows a script row-major tensors, whatever it does to a storage', function()
      for seed = 1, support.gpu and 8 or 60 do
         local class = seed % 4 == 0 and 'torch.CudaHalfTensor' or 'torch.CudaTensor'
         assert.same(shared_storage_program(seed, 'torch.FloatTensor'), shared_storage_program(seed, class), seed)
      end
   end)

   it('restores once for a reader that does not know it, and not at all when it is off', function()
      local x = picture(2, 3, 4, 5)
      local y = convolved(x)
      assert.equal('2x3x4x5 by 60,20,5,1 at 1', support.geometry(y))
      assert.equal(0, reorderings(function() support.assert_equal(x:float(), (y * 1):clone():float()) end))
      assert.equal(1, reorderings(function() support.assert_equal(x:sum(2), y:sum(2)) end))
      assert.equal(0, reorderings(y.sum, y, 2))
      rcutorch.setChannelsLast(false)
      assert.equal(0, reorderings(function() convolved(x):sum(2) end))
   end)

   it('restores a large batch a part at a time', function()
      local x = torch.CudaTensor():range(1, 3 * 2 ^ 21):view(3, 2, 1024, 1024)
      local y = convolved(x)
      assert.equal(1, reorderings(function() assert.equal(2 ^ 20 + 1, y[{ 1, 2, 1, 1 }]) end))
      assert.is_true(y:view(-1):equal(x:view(-1)))
   end)

   it('makes a Gram matrix from the planes as they lie', function()
      local x = picture(2, 4, 3, 5)
      local function gram(batch) return torch.bmm(batch:view(2, 4, 15), batch:view(2, 4, 15):transpose(2, 3)) end
      local y, wanted = convolved(x), gram(x:float())
      assert.equal(0, reorderings(function() support.assert_equal(wanted, gram(y)) end))
   end)

   it('moves nothing for a whole overwrite, or for the samples that a smaller one leaves', function()
      local x = picture(4, 3, 2, 2)
      local y = convolved(x)
      assert.equal(0, reorderings(function() y:narrow(1, 1, 2):view(-1):fill(1) end))
      support.assert_equal(x:narrow(1, 3, 2), y:narrow(1, 3, 2))
      convolved(x, y)
      assert.equal(0, reorderings(function() y:copy(x:float()):sum(2) end))
   end)

   it('keeps a storage row-major from the time that its address is known', function()
      local x = picture(2, 3, 4, 5)
      local y = convolved(x)
      local address = tonumber(require('ffi').cast('intptr_t', y:data()))
      local alias = torch.CudaTensor(torch.CudaStorage(y:nElement(), address))
      support.assert_equal(x:view(-1), alias)
      convolved(x * 2, y)
      support.assert_equal(x:view(-1) * 2, alias)
   end)

   it('is restored for another Lua state', function()
      local x = picture(2, 3, 4, 5)
      local y, got = convolved(x), nil
      local threads = require 'threads'
      threads.serialization 'threads.sharedserialize'
      local pool = threads.Threads(1, function() require 'cutorch' end)
      pool:addjob(function() return y:float() end, function(result) got = result end)
      pool:terminate()
      threads.serialization 'threads.serialize'
      support.assert_equal(x:float(), got)
   end)

   it('is restored within a fused function', function()
      local x = picture(2, 3, 4, 5)
      local twice = rcutorch.fuse(function(a, b) return a + b end)
      support.assert_equal(x * 2, twice(convolved(x), x))
   end)

   it('lets other streams read what one has restored', function()
      cutorch.reserveStreams(2, true)
      local x = picture(2, 3, 4, 5)
      local y, copies = convolved(x), {}
      cutorch.synchronize()
      for stream = 1, 2 do
         cutorch.setStream(stream)
         if stream == 1 then cutorch._sleep(2e7) end
         copies[stream] = y:view(-1):cumsum()
      end
      cutorch.setStream(0)
      cutorch.synchronize()
      for stream = 1, 2 do support.assert_equal(x:view(-1):cumsum(), copies[stream]) end
   end)

   it('notices every change to a filter, and reorders it only then', function()
      local layer, x = nn.SpatialConvolution(4, 4, 3, 3):cuda(), convolved(picture(2, 4, 5, 5))
      local flat = layer:getParameters()
      flat:copy(picture(flat:nElement()))
      for _, change in ipairs {
         function() flat:add(1) end,
         function() layer.weight[1][2][3][1] = 5 end,
         function() layer.weight:copy(layer.weight:float():neg()) end,
         function() layer.weight:indexFill(2, torch.LongTensor { 2 }, 3) end,
         function() layer.weight:copy(convolved(picture(4, 4, 3, 3))) end,
      } do
         layer:forward(x)
         assert.equal(0, reorderings(layer.forward, layer, x))
         change()
         support.assert_equal(layer:clone():float():forward(x:float()), layer:forward(x):float())
      end
   end)

   for name, make in pairs {
      max = function() return nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1) end,
      ['dilated max'] = function() return nn.SpatialDilatedMaxPooling(2, 2, 1, 1, 0, 0, 2, 2) end,
      ['global max'] = function() return nn.SpatialAdaptiveMaxPooling(1, 1) end,
      mean = function() return nn.SpatialAveragePooling(3, 2, 2, 1, 1, 0):ceil() end,
      ['global mean'] = function() return nn.SpatialAveragePooling(5, 6) end,
      nearest = function() return nn.SpatialUpSamplingNearest(2) end,
      bilinear = function() return nn.SpatialUpSamplingBilinear(2) end,
      ['cross-map'] = function() return nn.SpatialCrossMapLRN(3, 0.5) end,
      reflection = function() return nn.SpatialReflectionPadding(1, 2, 2, 0) end,
   } do
      it('is kept by ' .. name .. ' windows', function()
         for _, case in ipairs { { 'Cuda', 2, 8 }, { 'Cuda', 2, 3 }, { 'CudaHalf', 2, 16 }, { 'Cuda', 6 } } do
            local class, sizes = support.class(case[1]), { unpack(case, 2) }
            sizes[#sizes + 1], sizes[#sizes + 2] = 6, 5
            local x = whole_numbers(rng, 'torch.FloatTensor', sizes)
            local host, card = make():float(), make():type(class.name)
            local gradient = whole_numbers(rng, 'torch.FloatTensor', host:forward(x):size():totable())
            local tagged = { convolved(x:type(class.name)), convolved(gradient:type(class.name)) }
            assert.equal(0, reorderings(function() card:backward(tagged[1], card:forward(tagged[1]) and tagged[2]) end))
            support.assert_close(host.output, card.output:float(), 4 * class.tolerance)
            support.assert_close(host:backward(x, gradient), card.gradInput:float(), 4 * class.tolerance)
            if host.indices then support.assert_equal(host.indices, card.indices:long()) end
            card:backward(tagged[1], gradient:type(class.name))
            support.assert_close(host.gradInput, card.gradInput:float(), 4 * class.tolerance)
         end
      end)
   end

   it('reorders only the batch and the filters in a training step', function()
      local function unit(inputs, outputs, size)
         local convolution = cudnn.SpatialConvolution(inputs, outputs, size, size, 1, 1, (size - 1) / 2, (size - 1) / 2)
         return chain(convolution, cudnn.SpatialBatchNormalization(outputs), nn.ReLU(true))
      end
      local net = chain(
         unit(3, 8, 3), nn.SpatialMaxPooling(2, 2),
         nn.ConcatTable():add(chain(unit(8, 4, 1), unit(4, 8, 3))):add(nn.Identity()), nn.CAddTable(true),
         nn.ConcatTable():add(unit(8, 4, 1)):add(nn.Identity()), nn.JoinTable(2),
         cudnn.SpatialFullConvolution(12, 4, 4, 4, 2, 2, 1, 1), nn.LeakyReLU(0.2, true),
         nn.SpatialAveragePooling(8, 8), nn.View(4), nn.Linear(4, 2)):cuda()
      local weights, gradient = net:getParameters()
      local x, target = picture(2, 3, 8, 8), picture(2, 2)
      local function step()
         net:backward(x, net:forward(x) - target)
         weights:add(-1e-3, gradient)
      end
      step()
      -- The batch for the output and for the filter's gradient, and the three filters that are wider than a point.
      assert.equal(2 + 3, reorderings(step))
   end)
end)
