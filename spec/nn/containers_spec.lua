local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

-- Multiplies by a learnt factor.
local function times(factor) return layers.with(nn.Mul(), { weight = { factor } }) end

local function filled(container, ...)
   for _, layer in ipairs { ... } do container:add(layer) end
   return container
end

local X = T { { 1, 2 }, { 3, 4 } }

describe('containers', function()
   for name, case in pairs {
      Sequential = { filled(nn.Sequential(), times(2), nn.Sum(2), times(3)), X, { 18, 42 } },
      Concat = { filled(nn.Concat(2), times(2), nn.Narrow(2, 1)), X, { { 2, 4, 1 }, { 6, 8, 3 } } },
      ['Concat of a table'] = {
         filled(nn.Concat(1), nn.CAddTable(), nn.SelectTable(2)), { X[1], X[2] }, { 4, 6, 3, 4 },
      },
      DepthConcat = {
         filled(nn.DepthConcat(1), times(1), nn.Sum(2, nil, false, false)), T { { 1, 2, 3, 4 } },
         { { 1, 2, 3, 4 }, { 0, 10, 0, 0 } },
      },
      ConcatTable = { filled(nn.ConcatTable(), times(2), nn.Sum(1), times(-1)), X, { X * 2, T { 4, 6 }, -X } },
      ['ConcatTable of nested tables'] = {
         filled(nn.ConcatTable(), nn.SelectTable(2), nn.Identity()), { X[1], { X[2] } },
         { { X[2] }, { X[1], { X[2] } } },
      },
      ParallelTable = { filled(nn.ParallelTable(), times(2), nn.Sum(1)), { X, X }, { X * 2, T { 4, 6 } } },
      Parallel = { filled(nn.Parallel(2, 1), times(2), nn.Sum(1)), X, { 2, 6, 6 } },
      MapTable = { nn.MapTable(times(2)), { X, X[1], X[2] }, { X * 2, X[1] * 2, X[2] * 2 } },
      Decorator = { nn.Decorator(times(2)), X, X * 2 },
      Bottle = {
         nn.Bottle(layers.with(nn.Linear(2, 1), { weight = { 1, 10 }, bias = { 0 } })), torch.range(1, 8):view(2, 2, 2),
         { { { 21 }, { 43 } }, { { 65 }, { 87 } } },
      },
      ['Bottle that drops a dimension'] = {
         nn.Bottle(nn.Sum(2), 2, 1), torch.range(1, 8):view(2, 1, 2, 2), { { { 3, 7 } }, { { 11, 15 } } },
      },
      NaN = { nn.NaN(times(2), 'watcher'), X, X * 2 },
      Profile = { nn.Profile(times(2), 1e6), X, X * 2 },
      GPU = { nn.GPU(times(2), 1), X, X * 2 },
      DontCast = { nn.DontCast(times(2), true), X, X * 2 },
   } do
      it(name .. ' computes its output and gradients', function() layers.check(unpack(case)) end)
   end

   it('accumulate nothing when a later branch refuses its gradient', function()
      local net = filled(nn.ConcatTable(), times(2), times(3))
      layers.assert_refuses('In 2 module', net, X, { X, T { 1 } })
      layers.assert_refuses('an item for each of 2', net, X, { X })
      layers.assert_refuses('In 2 module', filled(nn.ParallelTable(), times(2), times(3)), { X, X }, { X, T { 1 } })
   end)

   it('refuse parts that do not fit', function()
      layers.assert_refuses('inconsistent tensor sizes', filled(nn.Concat(1), times(1), nn.Narrow(2, 1)), X)
      layers.assert_refuses('2 slices for 1 modules', filled(nn.Parallel(1, 1), times(1)), X)
      layers.assert_refuses('an item for each of 2', filled(nn.ParallelTable(), times(1), times(1)), { X })
      support.assert_error('expects a module, not nil', nn.Sequential.add, nn.Sequential(), nil)
      support.assert_error('expects a module, not number', nn.Container.add, nn.Container(), 3)
   end)

   it('other than a sequence pass over a missing part', function()
      assert.equal(1, nn.Container():add(nil):add(times(2)):size())
   end)

   it('sum the gradients of branches that share one storage for them, or give none', function()
      local net = filled(nn.ConcatTable(), times(2), times(3), times(4))
      net:get(2).gradInput, net:get(3).gradInput = net:get(1).gradInput, nil
      support.assert_equal({ 13 }, net:backward(T { 1 }, net:forward(T { 1 })))
   end)

   it('call the methods that a script has put on their layers', function()
      local layer, calls = times(2), {}
      for _, method in ipairs { 'updateOutput', 'backward', 'updateGradInput', 'accGradParameters' } do
         layer[method] = function(...)
            table.insert(calls, method)
            return nn.Mul[method](...)
         end
      end
      local net = filled(nn.Sequential(), filled(nn.Concat(1), layer))
      net:backward(X, net:forward(X))
      assert.same({ 'updateOutput', 'backward', 'updateGradInput', 'accGradParameters' }, calls)
   end)

   it('pass a direct update down', function()
      for _, net in ipairs {
         filled(nn.Sequential(), times(2)), filled(nn.Concat(1), times(2)), filled(nn.Parallel(1, 1), times(2)),
         nn.Bottle(times(2), 1), nn.GPU(times(2), 1), nn.DontCast(times(2), true),
      } do
         local x = T { { 3, 1 } }
         net:backwardUpdate(x, net:forward(x):clone():fill(1), 0.25)
         support.assert_equal({ 1 }, net:get(1).weight, torch.type(net))
      end
   end)

   it('print as trees', function()
      local net = filled(nn.Sequential(), filled(nn.ConcatTable(), nn.Decorator(nn.View(2, 3)), nn.Linear(1, 2, false)))
      assert.equal([[
nn.Sequential {
  [input -> (1) -> output]
  (1): nn.ConcatTable {
    input
      |`-> (1): nn.Decorator @ nn.View(2, 3)
       `-> (2): nn.Linear(1 -> 2) without bias
       ... -> output
  }
}]], tostring(net))
   end)
end)

describe('nn.Sequential', function()
   it('has a length that follows its layers, and is not saved', function()
      local net = filled(nn.Sequential(), times(2), times(3))
      net:insert(times(5), 1)
      assert.equal(3, #net)
      assert.equal(3, #net:clone():float())
      net:remove(2)
      support.assert_equal({ 15 }, net:forward(T { 1 }))
      table.remove(net.modules)
      assert.same({ 1, 1 }, { net:size(), #net })
      local path = os.tmpname()
      torch.save(path, net)
      assert.is_nil(require('rcutorch').loadt7(path)[1])
      os.remove(path)
      support.assert_error('index out of range', net.remove, net, 2)
      support.assert_error('contiguous', net.insert, net, times(1), 3)
   end)

   it('passes everything through when it is empty', function()
      assert.equal(X, nn.Sequential():forward(X))
      assert.equal(X, nn.Sequential():backward(X, X))
   end)
end)

describe('nn.MapTable', function()
   it('updates shared parameters once', function()
      local net, x = nn.MapTable(times(2)), { T { 1 }, T { 2 } }
      net:backward(x, net:forward(x))
      net:updateParameters(0.5)
      support.assert_equal({ -3 }, net:get(2).weight)
      assert.equal(1, net:clearState():size())
   end)

   it('keeps clones with parameters of their own when it is cleared', function()
      local net = nn.MapTable(times(2), false)
      net:resize(2)
      net:get(2).weight:fill(7)
      support.assert_equal({ 7 }, net:clearState():forward { T { 1 }, T { 1 } } [2])
   end)
end)

describe('decorators', function()
   it('keep a class', function()
      local net = nn.DontCast(times(2), true):float()
      assert.equal('torch.FloatTensor', net:forward(X:float()):type())
      assert.equal('torch.DoubleTensor', net:get(1).weight:type())
   end)

   it('say where a NaN came from', function()
      layers.assert_refuses('NaN found in input', nn.NaN(times(2), 1), T { 0 / 0 })
      layers.assert_refuses('NaN found in parameters', nn.NaN(times(0 / 0), 1), T { 1 })
      layers.assert_refuses('NaN found in output', nn.NaN(times(0), 1), T { 1 / 0 })
      layers.assert_refuses('NaN found in gradOutput', nn.NaN(times(2), 1), T { 1 }, T { 0 / 0 })
      support.assert_equal({ 1 / 0, -1 / 0 }, nn.NaN(times(2), 1):forward(T { 1 / 0, -1 / 0 }))
   end)

   it('report times', function()
      local printed = stub(_G, 'print')
      local net = nn.Profile(times(2), 2, 'mine')
      for _ = 1, 3 do net:forward(X) end
      printed:revert()
      assert.stub(printed).was.called(1)
      assert.matches('^mine took [%d.]+ seconds for 2 forward passes$', printed.calls[1].vals[1])
   end)
end)
