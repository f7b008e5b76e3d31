-- When gradients leave a backward pass. A `send` that doubles them stands for the other processes.
local support = require 'spec.support'
local overlap = require 'rcutorch.distributed.overlap'
require 'nngraph'

local function twin(layer) return layer:clone('weight', 'bias', 'gradWeight', 'gradBias') end

local function chain(...)
   local net = nn.Sequential()
   for _, layer in ipairs { ... } do net:add(layer) end
   return net
end

local function square() return nn.Linear(4, 4) end

local function graph()
   local x = nn.Identity()()
   return nn.gModule({ x }, { nn.CAddTable() { square()(x), square()(x) } })
end

local NETWORKS = {
   ['a lone layer'] = square,
   ['a graph'] = graph,
   ['nested chains and branches'] = function()
      local branches = nn.ConcatTable():add(chain(square(), nn.Tanh())):add(nn.Identity())
      local residual = chain(branches, nn.CAddTable(), chain())
      return chain(square(), residual, graph(), nn.BatchNormalization(4), square():noBias())
   end,
   ['layers that share'] = function()
      local shared = square()
      return chain(square(), shared, nn.Tanh(), square(), square(), square(), chain(twin(shared)))
   end,
   ['two classes'] = function()
      local there = nn.Copy('torch.DoubleTensor', 'torch.FloatTensor')
      local back = nn.Copy('torch.FloatTensor', 'torch.DoubleTensor')
      return chain(square(), there, square():float(), back, square()), true
   end,
}

describe('an overlapped backward pass', function()
   for name, build in pairs(NETWORKS) do
      it('sends each gradient once, and whole, of ' .. name, function()
         for _, is_flat in ipairs { false, true } do
            torch.manualSeed(1)
            local net, is_mixed = build()
            if is_flat and not is_mixed then net:getParameters() end
            net:zeroGradParameters()
            local plain, x, gradOutput = net:clone(), torch.randn(3, 4), torch.randn(3, 4)
            plain:forward(x)
            net:forward(x)
            local gradInput = overlap(net, x, gradOutput, 0.5, function(vectors)
               for _, vector in ipairs(vectors) do vector:mul(2) end
            end)
            support.assert_equal(plain:backward(x, gradOutput, 0.5):totable(), gradInput)
            assert.equal(net.gradInput, gradInput)
            local expected, actual = select(2, plain:parameters()), select(2, net:parameters())
            for i, gradient in ipairs(expected) do assert.is_true((gradient * 2):equal(actual[i])) end
         end
      end)
   end

   it('sends parcels of 25 MiB while earlier layers wait, and ever smaller ones at the end', function()
      local net, events = nn.Sequential(), {}
      for number, mebibytes in ipairs { 1, 1, 3, 20, 10, 10, 10 } do
         local layer = nn.Module()
         layer.weight = torch.ByteTensor(mebibytes * 2 ^ 20)
         layer.gradWeight = torch.ByteTensor(mebibytes * 2 ^ 20)
         function layer.backward() table.insert(events, number) end
         net:add(layer)
      end
      net:getParameters()
      overlap(net, torch.Tensor(), torch.Tensor(), 1, function(vectors)
         table.insert(events, ('%dx%d'):format(#vectors, vectors[1]:nElement() / 2 ^ 20))
      end)
      assert.equal('7 6 5 1x30 4 1x20 3 1x3 2 1x1 1 1x1', table.concat(events, ' '))
   end)

   it('follows a network that changes between passes', function()
      local net = chain(square())
      for _, change in ipairs {
         function() end, net.getParameters, function() net:insert(nn.Tanh(), 1) end, function() net:add(square()) end,
         net.float, net.remove,
      } do
         change(net)
         local x, sent = net:get(net:size()).weight.new(3, 4):fill(1), 0
         net:forward(x)
         overlap(net, x, x, 1, function(vectors)
            for _, vector in ipairs(vectors) do sent = sent + vector:fill(7):nElement() end
         end)
         for _, gradient in ipairs(select(2, net:parameters())) do
            assert.is_true(gradient:eq(7):all())
            sent = sent - gradient:nElement()
         end
         assert.equal(0, sent)
      end
   end)

   it('names the layer that fails', function()
      local net = chain(square(), square())
      net:forward(torch.ones(3, 4))
      support.assert_error('In 2 module of nn.Sequential', overlap, net, torch.ones(3, 4), torch.ones(3, 5), 1, error)
   end)
end)
