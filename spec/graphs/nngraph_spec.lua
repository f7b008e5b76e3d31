local files = require 'spec.support.files'
local layers = require 'spec.support.layers'
local support = require 'spec.support'
require 'nngraph'

local T = torch.DoubleTensor
local path = files.scratch(before_each, after_each)

local function times(factor) return nn.MulConstant(factor) end

-- {x, {h, c}} to {w x h + h c, h}.
local function cell()
   local x, state = -nn.Identity(), -nn.Identity()
   local h, c = state:split(2)
   local weighted = (x - layers.with(nn.CMul(2), { weight = { 2, 3 } })):annotate { name = 'weighted' }
   local sum = { { weighted, h } - nn.CMulTable(), nn.CMulTable() { h, c } } - nn.CAddTable()
   return nn.gModule({ x, state }, { sum, h })
end
local INPUT, OUTPUT = { T { 1, 2 }, { T { 3, 4 }, T { 5, 6 } } }, { T { 21, 48 }, T { 3, 4 } }

describe('nn.gModule', function()
   it('runs forks, joins and splits', function() layers.check(cell(), INPUT, OUTPUT) end)

   it('sums gradients that are tables, as their nesting changes', function()
      local x = -nn.Identity()
      local net = nn.gModule({ x }, { x - nn.Identity(), x - nn.Identity() })
      for _, input in ipairs { { T { 1 }, { T { 2 }, T { 3 } } }, { T { 4, 5 } }, T { 6 }, { { T { 7 } } } } do
         local doubled = nn.utils.recursiveAdd(layers.cast(input, support.class 'Double'), input)
         layers.assert_close(doubled, net:backward(input, net:forward(input)), 0, 'gradInput')
      end
   end)

   it('takes a single zero for a gradient of any size, and sums those of indices', function()
      local net = cell()
      net:forward(INPUT)
      support.assert_equal({ 7, 12 }, net:backward(INPUT, { T { 1, 1 }, T { 0 } })[2][1])
      local x, indices = -nn.Identity(), torch.LongTensor { 2, 1 }
      net = nn.gModule({ x }, { nn.CAddTable() { x - nn.LookupTable(2, 1), x - nn.LookupTable(2, 1) } })
      net:zeroGradParameters()
      net:forward(indices)
      net:backward(indices, T { { 3 }, { 4 } })
      support.assert_equal({ 4, 3, 4, 3 }, select(2, net:getParameters()))
   end)

   it("lists its layers in Torch7's order, which is that of getParameters", function()
      local a, b = -times(1), -times(2)
      local c, d = a - times(3), b - times(4)
      local net, order = nn.gModule({ a, b }, { d - times(5), { c - times(6), d } - times(7), a - times(8) }), {}
      for i, layer in ipairs(net.modules) do order[i] = layer.constant_scalar end
      assert.same({ 2, 4, 5, 1, 3, 6, 7, 8 }, order)
   end)

   it('takes its own output as its input', function()
      local a, b = -nn.Identity(), -nn.Identity()
      local swap = nn.gModule({ a, b }, { b, a })
      local output = swap:forward(swap:forward { 1, 2 })
      assert.same({ 1, 2 }, output)
      output[3] = 'added by the script'
      assert.same({ 4, 3 }, swap:forward { 3, 4 })
   end)

   it('follows edits of its nodes and methods', function()
      local x = -times(2)
      local y = x - times(3)
      local net = nn.gModule({ x }, { y })
      assert.equal(6, net:forward(T { 1 })[1])
      y.data.module = times(5)
      function x.data.module.updateOutput(_, input) return input + 1 end
      assert.equal(10, net:forward(T { 1 })[1])
      assert.equal(7, net:runForwardFunction(function(layer, input) return input + layer.constant_scalar end, 0))
   end)

   it('replaces, maps and shares its layers', function()
      local net = cell()
      local twin, count = net:clone('weight'), 0
      net:map(twin, function(own, theirs) count = count + (torch.type(own) == torch.type(theirs) and 1 or 0) end)
      assert.equal(6, count)
      net:findModules('nn.CMul')[1].weight:fill(1)
      twin:replace(function(layer) return torch.type(layer) == 'nn.CAddTable' and nn.CSubTable() or layer end)
      assert.equal(1, #twin:findModules 'nn.CSubTable')
      support.assert_equal({ -12, -16 }, twin:forward(INPUT)[1])
   end)

   it('steps its parameters in backwardUpdate', function()
      local net = cell()
      net:forward(INPUT)
      net:backwardUpdate(INPUT, { T { 1, 1 }, T { 0, 0 } }, 0.5)
      support.assert_equal({ 0.5, -1 }, net:findModules('nn.CMul')[1].weight)
   end)

   it("converts and clears what it holds, and leaves the script's tables alone", function()
      local net, input = cell(), layers.cast(INPUT, support.class 'Double')
      net:backward(input, net:forward(input))
      assert.equal('torch.FloatTensor', torch.type(net:float().gradInput[2][1]))
      for _, node in ipairs(net:clearState().forwardnodes) do
         assert.is_nil(node.data.input or node.data.gradOutput or node.data.gradOutputBuffer)
      end
      assert.equal('torch.DoubleTensor', torch.type(input[2][1]))
      layers.assert_close(INPUT, input, 0, 'input')
   end)

   it('goes without the gradient of its input', function()
      local x = -nn.Linear(1, 1)
      x.data.module.gradInput = nil
      local net = nn.gModule({ x }, { x - times(3) })
      net:forward(T { 2 })
      assert.is_nil(net:backward(T { 2 }, T { 1 }))
      assert.equal(6, x.data.module.gradWeight[1][1])
   end)

   it('may be thousands of nodes long, also in a file', function()
      local x = -nn.Identity()
      local y = x
      for _ = 1, 3000 do y = y - nn.Identity() end
      local net = nn.gModule({ x }, { nn.CAddTable() { x, y } }):clone()
      assert.same({ 2, 6 }, { net:forward(T { 1 })[1], net:backward(T { 1 }, T { 3 })[1] })
      local last = net.outnode.children[1]
      assert.is_true(last.children[2].data.reverseMap[last])
   end)

   it('loads a checkpoint from before it listed its layers', function()
      local net = cell()
      net.modules = nil
      for _, node in ipairs(net.forwardnodes) do node.data.annotations, node.data.reverseMap = nil, nil end
      layers.check(torch.deserialize(torch.serialize(net)), INPUT, OUTPUT)
   end)

   it('says which node failed, and where it was declared', function()
      local net = cell()
      local function refused(pattern, method, ...) assert.matches(pattern, select(2, pcall(net[method], net, ...))) end
      refused('backward must follow a forward', 'backward', INPUT, OUTPUT)
      refused('^In node weighted of nn.gModule, declared at %b[]:15:\nIn updateOutput of nn.CMul', 'forward',
         { T(3), INPUT[2] })
      refused('split%(2%) cannot split 1 outputs', 'forward', { T(2), { T(2) } })
      refused('split%(2%) cannot split torch.DoubleTensor', 'forward', { T(2), T(2) })
      refused('Got 1 inputs instead of 2', 'forward', { T(2) })
      refused('expecting table of 2 inputs', 'forward', T(2))
      net:forward(INPUT)
      refused('Got 1 gradOutputs instead of 2', 'backward', INPUT, { T(2) })
      refused('cannot add the gradients', 'backward', INPUT, { T { 1, 2 }, T { 1 } })
      support.assert_equal({ 0, 0 }, net:findModules('nn.CMul')[1].gradWeight)
   end)

   it('refuses bad wiring, and takes the same nodes once that is mended', function()
      local a, b = -nn.Identity(), -nn.Identity()
      local first, second = b:split(2)
      local sum = nn.CAddTable() { a, first }
      for text, lists in pairs {
         ['1 of split(2) outputs'] = { { a, b }, { sum } }, ['has no inputs'] = { { b }, { sum, second } },
         ['inputs[3] does not connect'] = { { a, b, -nn.Tanh() }, { sum, second } },
         ['does not connect to gmodule output'] = { { a }, { a } }, ['listed twice'] = { { a, a }, { sum } },
         ['should have no inputs'] = { { sum }, { sum } }, ['the same input twice'] = { { a, b }, { sum, sum } },
         ['outputs[1] is nil'] = { { a }, { nil, a } }, ['is an nn.Module'] = { { nn.Tanh() }, { a } },
         ['must be a table of nodes'] = { a, { a } }, ['at least one'] = { {}, { a } },
      } do
         support.assert_error(text, nn.gModule, unpack(lists))
      end
      support.assert_equal({ 4 }, nn.gModule({ a, b }, { sum, second }):forward({ T { 1 }, { T { 3 }, T { 0 } } })[1])
      support.assert_error('is nil', nn.Tanh(), nil)
      support.assert_error('empty table', nn.Tanh(), {})
      support.assert_error('multiple inputs', nn.Tanh(), a, b)
      support.assert_error('of type torch.DoubleTensor', nn.Tanh(), T(1))
   end)
end)

describe('nngraph', function()
   it('nests nodes, and splits a table of one', function()
      local a, b = -nn.Identity(), -nn.Identity()
      local net = nn.gModule({ a, b }, { nngraph.nest { { { a } }, b:split(1) } })
      layers.check(net, { T { 1 }, { T { 2 } } }, { { { T { 1 } } }, T { 2 } })
   end)

   it('lends its helpers for nested tensors', function()
      local nesting = require 'nngraph.nesting'
      local copy = nesting.cloneNested(INPUT)
      nesting.fillNested(copy, 1)
      nesting.addNestedTo(copy, INPUT)
      layers.assert_close({ T { 2, 3 }, { T { 4, 5 }, T { 6, 7 } } }, copy, 0, 'sum')
   end)

   it('makes a layer of a criterion', function()
      local x = -nn.Identity()
      local target = x - times(0) - nn.AddConstant(1)
      layers.check(nn.gModule({ x }, { nn.MSECriterion() { x, target } }), T { 2, 4 }, { 5 })
      local loss, input = nn.ModuleFromCriterion(nn.ClassNLLCriterion()), { T { { -1, -2 } }, torch.LongTensor { 2 } }
      support.assert_equal({ 2 }, loss:forward(input))
      layers.assert_close({ T { { 0, -3 } }, T { 0 } }, loss:backward(input, T { 3 }), 0, 'gradInput')
   end)

   it('draws names, values that are not finite, and the layers alone', function()
      local start = -times(1 / 0)
      local finish = (start - nn.Identity() - nn.Tanh()):annotate { description = 'squash' }
      nngraph.annotateNodes()
      local net = nn.gModule({ start }, { finish })
      net:forward(T { 1 })
      assert.equal('desc = squash\nmodule = nn.Tanh\ninput = {torch.DoubleTensor [1]} with NaN or inf', finish:label())
      assert.matches('label="start (', net.fg:todot(), 1, true)
      local source = nngraph.simple_print.todot(net.fg)
      assert.matches('\nn%d%[label="finish.*\nn%d %-> n%d;\n}', source)
      assert.not_matches('Identity', source)
   end)

   it('marks the node that fails, on request', function()
      local net = cell()
      net.name = path 'failure'
      local stderr = io.stderr
      finally(function()
         rawset(io, 'stderr', stderr)
         nngraph.setDebug(false)
      end)
      rawset(io, 'stderr', { write = function() end })
      nngraph.setDebug(true)
      support.assert_error('nn.CMul', net.forward, net, { T(3), INPUT[2] })
      assert.matches('%[fillcolor=red label="weighted', files.read(path 'failure.dot'))
   end)
end)
