local child = require 'spec.support.child'
local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor

describe('nn', function()
   it('loads only when it is required', function()
      assert.same({ 'nil true nil' }, child.run [[
         local before = nn
         say(before, require 'nn' == nn and require 'nn.Linear' == nn.Linear, nn.LSTM)
      ]])
   end)

   it('draws the initial weights that Torch7 drew', function()
      for make, expected in pairs {
         ['Linear(3, 2)'] = { -0.4892370443, -0.0512861310, -0.0020546766 },
         ['Bilinear(2, 3, 2)'] = { -0.5991905609, -0.5844330388, -0.4603922848 },
         ['CMul(2, 3)'] = { -0.3459428316, 0.3904673596, -0.1476466600 },
         ['CAdd(2, 3)'] = { -0.3459428316, 0.3904673596, -0.1476466600 },
         ['Add(3)'] = { -0.4892370443, 0.3232223841, -0.4808563772 },
         ['Mul()'] = { -0.8473834177, -0.8473834177, -0.8473834177 },
         ['Cosine(3, 2)'] = { -0.5991905609, 0.6763093055, -0.2557315167 },
         ['Euclidean(3, 2)'] = { -0.4892370443, 0.5522042356, -0.2088039090 },
         ['WeightedEuclidean(3, 2)'] = { -0.4892370443, 1.0000000000, 5.7911960910 },
         ['Kmeans(2, 3)'] = { -0.8473834177, 0.9564457922, -0.3616589792 },
         ['LinearWeightNorm(3, 2)'] = { -0.4892370443, -0.0512861310, 1.2582027157 },
         ['WeightNorm(nn.Linear(3, 2))'] = { 0.6939651076, 0.0000000000, 0.7894611461 },
         ['SparseLinear(3, 2)'] = { -0.4892370443, -0.0000000513, -0.2088037023 },
         ['PartialLinear(3, 2)'] = { 0.6372305949, 0.0000000000, -1.2466107700 },
         ['Maxout(3, 2, 2)'] = { -0.4892370443, -0.0931009517, -0.9631624646 },
      } do
         torch.manualSeed(7)
         local flat = assert(loadstring('return nn.' .. make))():getParameters()
         support.assert_close(expected, { flat[1], flat[-1], flat:sum() }, 1e-9, make)
      end
   end)

   it('draws them too where the seed comes before the package', function()
      assert.same({ '-0.706945' }, child.run [[
         torch.manualSeed(1)
         say(('%.6f'):format(require('nn').Linear(2, 2).weight[1][1]))
      ]])
   end)

   it('names the classes that do not agree', function()
      local message = select(2, pcall(nn.Tanh().forward, nn.Tanh(), torch.FloatTensor(2)))
      assert.matches('must be of one class.*DoubleTensor.*FloatTensor[^\n]*$', message)
   end)

   it('runs softmax through THNN, and says what it lacks', function()
      local x, y, gradInput = T { 0, math.log(3) }, T(), T()
      x.THNN.SoftMax_updateOutput(x:cdata(), y:cdata())
      support.assert_close({ 0.25, 0.75 }, y, 1e-12)
      x.THNN.LogSoftMax_updateOutput(x:cdata(), y:cdata())
      local gradOutput = T { 1, 0 }
      x.THNN.LogSoftMax_updateGradInput(x:cdata(), gradOutput:cdata(), gradInput:cdata(), y:cdata())
      support.assert_close({ 0.75, -0.75 }, gradInput, 1e-12)
      assert.is_nil(require('nn.THNN').optionalTensor(nil))
      support.assert_error('THNN.Abs_updateOutput is not provided', function() return x.THNN.Abs_updateOutput end)
   end)
end)

describe('an error in a layer', function()
   it('names its place, the layer and the shapes', function()
      local net = nn.Sequential():add(nn.Identity()):add(nn.ConcatTable():add(nn.Linear(2, 3)))
      local _, message = pcall(net.forward, net, T(4, 5):zero())
      assert.matches('In 2 module of nn.Sequential:\nIn 1 module of nn.ConcatTable:\nIn updateOutput of '
         .. 'nn.Linear(2 -> 3) of torch.DoubleTensor, given torch.DoubleTensor [4 x 5]:\n', message, 1, true)
   end)

   it("does so for a script's own layers, and leaves other values as they are", function()
      local layer, token = nn.Module(), {}
      function layer.updateGradInput() error('mine', 0) end
      support.assert_error('given {torch.DoubleTensor [2], 1} and 3:\nmine', layer.backward, layer, { T(2), 1 }, 3)
      function layer.updateOutput() error(token) end
      assert.equal(token, select(2, pcall(nn.Module.forward, nn.Sequential():add(layer))))
   end)
end)

describe('parameters', function()
   local function twins()
      local first = layers.with(nn.Linear(2, 1), { weight = { 1, 2 }, bias = { 3 } })
      return nn.ParallelTable():add(first):add(first:clone('weight', 'bias', 'gradWeight', 'gradBias'))
   end

   support.each_class('float', function(class)
      it('stay shared through a cast to ' .. class.name .. ' and flattening', function()
         local net = twins():type(class.name)
         local flat, gradients = net:getParameters()
         support.assert_equal({ 1, 2, 3 }, flat)
         flat:mul(2)
         local x = { class.Tensor { 1, 0 }, class.Tensor { 0, 1 } }
         support.assert_equal({ 8, 10 }, { net:forward(x)[1][1], net.output[2][1] })
         net:backward(x, { class.Tensor { 1 }, class.Tensor { 4 } })
         support.assert_equal({ 1, 4, 5 }, gradients)
      end)
   end)

   it('are flattened without the holes of their storages, in any order of strides', function()
      local store = torch.range(1, 12)
      local a, b, c = store:sub(9, 12):view(2, 2):t(), store:sub(2, 4), store:sub(3, 5)
      local flat = nn.Module.flatten { a, T { 20 }, b, c }
      support.assert_equal({ 2, 3, 4, 5, 9, 10, 11, 12, 20 }, flat)
      flat:neg()
      support.assert_equal({ -9, -11, -10, -12, -3, -4, -5 }, { a:totable(), c:totable() })
      local matrix = torch.range(1, 4):view(2, 2)
      support.assert_equal({ 1, 2, 3, 4 }, nn.Module.flatten { matrix:select(2, 2), matrix:select(2, 1) })
   end)

   it('stay where they are when they cannot be flattened', function()
      local column = torch.range(1, 4):view(2, 2):select(2, 1)
      support.assert_error('not compact', nn.Module.flatten, { column })
      support.assert_error('must be a torch.DoubleTensor', nn.Module.flatten, { T(1), torch.FloatTensor(1) })
      local layer = nn.Linear(2, 2)
      local net, storage = nn.Sequential():add(layer):add(layer:clone('weight')), layer.weight:storage()
      support.assert_error('sharing parameters and gradParameters', net.getParameters, net)
      assert.equal(storage, layer.weight:storage())
   end)

   it('take one step whether they are shared or not, by either route', function()
      for _, shared in ipairs { false, true } do
         local layer = layers.with(nn.CMul(2), { weight = { 1, 2 } })
         layer.shared = shared
         layer:backwardUpdate(T { 3, 4 }, T { 1, 2 }, 0.5)
         support.assert_equal({ -0.5, -2 }, layer.weight)
         layer:zeroGradParameters()
         layer:backward(T { 3, 4 }, T { 1, 2 })
         layer:updateParameters(1)
         support.assert_equal({ -3.5, -10 }, layer.weight)
      end
   end)

   it('keep their gradients apart after a step that failed', function()
      local layer = nn.Linear(2, 1)
      assert.is_false(pcall(layer.accUpdateGradParameters, layer, T(3):zero(), T { 1 }, 1))
      support.assert_equal({ 0, 0 }, layer.gradWeight)
   end)
end)

describe('a module', function()
   it('clones deeply, and shares the named fields even in layers that it only holds', function()
      local outer = nn.Module()
      outer.inner = layers.with(nn.Linear(1, 1), { weight = { 1 }, bias = { 2 } })
      local clone = outer:clone 'weight'
      outer.inner.weight:fill(5)
      outer.inner.bias:fill(6)
      support.assert_equal({ 7 }, clone.inner:forward(T { 1 }))
   end)

   it('lists, finds, visits and replaces the layers inside it', function()
      local inner = nn.Sequential():add(nn.Linear(1, 1)):add(nn.Identity())
      local net = nn.Sequential():add(nn.Identity()):add(inner)
      assert.equal(5, #net:listModules())
      local found, containers = net:findModules 'nn.Identity'
      assert.is_true(found[2] == inner:get(2) and containers[1] == net and containers[2] == inner)
      net:evaluate()
      net:apply(function(layer) assert.is_false(layer.train) end)
      net:replace(function(layer) return torch.type(layer) == 'nn.Identity' and nn.Contiguous() or layer end)
      assert.equal(2, #net:findModules 'nn.Contiguous')
   end)

   it("leaves the caller's tensors and tables alone when it is cleared or converted", function()
      local x = { T { 1 }, T { 2 } }
      for _, layer in ipairs { nn.Identity(), nn.SelectTable(1), nn.NarrowTable(1, 2), nn.FlattenTable() } do
         layer:forward(x)
         layer:clearState():forward(x)
         layer:float()
      end
      assert.equal('torch.DoubleTensor', torch.type(x[1]))
      support.assert_equal({ 1, 2 }, { x[1][1], x[2][1] })
   end)

   it('refuses a class that is none', function()
      support.assert_error('torch.Floaty is not a class of tensors', nn.Module.type, nn.Linear(1, 1), 'torch.Floaty')
   end)

   it("loads the functions of Torch7's Copy and of its old sharing as our own behaviour", function()
      local copy, linear, path = nn.Copy(), layers.with(nn.Linear(1, 1), { weight = { 1 }, bias = { 0 } }), os.tmpname()
      copy.passes, copy.updateOutput, copy.updateGradInput = nil, function() end, function() end
      linear.accUpdateGradParameters = function() end
      torch.save(path, nn.Sequential():add(copy):add(linear))
      local net = torch.load(path)
      os.remove(path)
      support.assert_equal({ 2 }, net:forward(T { 2 }))
      net:backwardUpdate(T { 2 }, T { 1 }, 1)
      support.assert_equal({ -1 }, net:get(2).weight)
      assert.is_function(rawget(linear:clone(), 'accUpdateGradParameters'))
   end)
end)

describe('nn.utils', function()
   it('works through nested tables', function()
      local source = { T { 1, 2 }, { T { 3 } } }
      local target = nn.utils.recursiveCopy({ T(), T(), T() }, source)
      nn.utils.recursiveAdd(target, 2, source)
      layers.assert_close({ T { 3, 6 }, { T { 9 } } }, target, 0, 'sum')
      local sevens = nn.utils.recursiveFill(nn.utils.recursiveResizeAs(nil, source), 7)
      layers.assert_close({ T { 7, 7 }, { T { 7 } } }, sevens, 0, 'sevens')
      assert.equal('torch.FloatTensor', nn.utils.recursiveType(source, 'torch.FloatTensor')[2][1]:type())
      support.assert_error('expecting nested tensors', nn.utils.recursiveFill, { 'x' }, 0)
   end)

   it('makes views', function()
      local x = torch.range(1, 6):view(2, 3)
      support.assert_equal(x:view(2, 1, 3), nn.utils.addSingletonDimension(x, 2))
      support.assert_equal({ 1, 4, 2, 5, 3, 6 }, nn.utils.contiguousView(nil, x:t(), 6))
      support.assert_error('invalid dimension', nn.utils.addSingletonDimension, x, 4)
   end)
end)
