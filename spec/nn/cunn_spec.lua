local child = require 'spec.support.child'
local layers = require 'spec.support.layers'
local support = require 'spec.support'

require 'cunn'

local C = torch.CudaTensor

local function linear() return layers.with(nn.Linear(2, 1), { weight = { 1, 2 }, bias = { 3 } }):cuda() end

local function on_three(source)
   local several = cutorch.getDeviceCount() > 2 and '' or 'RCUTORCH_DEVICE=host RCUTORCH_HOST_DEVICES=3'
   return child.run([[
      require 'cunn'
      local function linear()
         local layer = nn.Linear(2, 1)
         layer:getParameters():copy(torch.range(1, 3))
         return layer:cuda()
      end
      local function rows(count) return torch.range(1, 2 * count):view(count, 2):cuda() end
      local function show(x) say(x:getDevice() .. ':', unpack(x:double():view(-1):totable())) end
   ]] .. source, several)
end

describe('nn.DataParallelTable', function()
   for _, flatten in ipairs { 'false', 'true' } do
      it('splits batches of any size and sums the gradients, with flattenParams ' .. flatten, function()
         local expected = { '1: 8 14 20 26', '1: 1 2 1 2 1 2 1 2', '1: 16 20 4', '1: 17 22 5', '1: -1 -1 -1', '1' }
         assert.same(expected, on_three([[
            local net = nn.Sequential():add(nn.DataParallelTable(1, ]] .. flatten .. [[):add(linear(), { 1, 2, 3 }))
            local parameters, gradients = net:getParameters()
            show(net:forward(rows(4)))
            show(net:backward(rows(4), torch.CudaTensor(4):fill(1)))
            show(gradients)
            net:forward(rows(1))
            net:backward(rows(1), torch.CudaTensor { 1 })
            show(gradients)
            parameters:zero()[3] = -1
            show(net:forward(rows(3)))
            say(cutorch.getDevice())
         ]]))
      end)
   end

   it('starts its copies with no gradient, counts a shared one once, and takes tables', function()
      assert.same({ '2: 16 28', '2: 108 112', 'false false' }, on_three [[
         local first = linear()
         first.gradWeight:fill(100)
         local twins = nn.ParallelTable():add(first):add(first:clone('weight', 'bias', 'gradWeight', 'gradBias'))
         local net = nn.Sequential():add(twins):add(nn.CAddTable()):cuda()
         local parallel, x = nn.DataParallelTable(1):add(net, { 2, 3 }):threads(error), { rows(2), rows(2) }
         show(parallel:forward(x))
         parallel:backward(x, torch.CudaTensor { 1, 1 })
         show(first.gradWeight)
         parallel:evaluate()
         say(unpack(parallel.impl:exec(function(copy) return copy.train end)))
      ]])
   end)

   it('loads, as nn.GPU does, on fewer devices than it was saved on', function()
      local path = os.tmpname()
      on_three(([[
         local parallel = nn.DataParallelTable(1, true):add(linear(), { 3, 2 })
         parallel:forward(rows(2))
         torch.save(%q, { parallel, nn.GPU(linear(), 3, 2) })
      ]]):format(path))
      for _, net in ipairs(torch.load(path)) do
         support.assert_equal({ 8, 14 }, net:forward(C { { 1, 2 }, { 3, 4 } }))
      end
      os.remove(path)
   end)

   it('loads each layout of checkpoint', function()
      local class = torch.getmetatable 'nn.DataParallelTable'
      local write, version = class.write, class.__version
      finally(function() class.write, class.__version = write, version end)
      local threads = torch.factory 'nn.DataParallelTable.Threads' ()
      for old, fields in ipairs {
         { modules = { linear(), linear() } },
         { modules = { linear() }, flattenParams = true, usenccl = true },
         { modules = { linear() }, typeStr = 'torch.CudaTensor', impl = threads },
      } do
         fields.dimension, fields.gpuAssignments, fields.output, fields.gradInput = 1, { 40, 41 }, C(), C()
         class.__version = old
         function class.write(_, file)
            if old > 1 then file:writeObject(fields.gpuAssignments) end
            file:writeObject(fields)
         end
         local loaded = torch.deserialize(torch.serialize(nn.DataParallelTable(1)))
         support.assert_equal({ 8 }, loaded:forward(C { { 1, 2 } }))
         support.assert_equal({ 2, 4 }, loaded:backward(C { { 1, 2 } }, C { 2 }))
      end
   end)

   it('keeps indices exact for a network of halves', function()
      local lookup = nn.LookupTable(2049, 1)
      lookup.weight:zero()[2049] = 5
      local parallel = nn.DataParallelTable(1):add(lookup, 1):cudaHalf()
      support.assert_equal({ 5 }, parallel:forward(torch.LongTensor { 2049 }))
   end)

   it('refuses what it cannot do', function()
      local parallel = nn.DataParallelTable(1)
      support.assert_error('there is no GPU 99', parallel.add, parallel, linear(), { 1, 99 })
      parallel:add(linear(), 1):forward(C { { 1, 2 } })
      support.assert_error('size mismatch', parallel.backward, parallel, C { { 1, 2 } }, C { 1, 2 })
      support.assert_error('only Cuda classes', parallel.float, parallel)
   end)
end)

describe('nn.GPU', function()
   it('runs its layer on one device, and brings each tensor where it belongs', function()
      assert.same({ '3: 8 14', '1: 1 2 1 2', '2: 4 6', '3: -3 -4', '1' }, on_three [[
         local net = nn.GPU(linear(), 2, 3)
         show(net:forward(rows(2)))
         show(net:backward(rows(2), torch.CudaTensor { 1, 1 }))
         show(net:get(1).gradWeight)
         net:updateParameters(1)
         show(net:clone():clearState():setDevice(3):get(1).weight)
         say(cutorch.getDevice())
      ]])
   end)
end)
