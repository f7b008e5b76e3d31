-- What layers share a kernel, and that they still give what doubles give on the host.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'
require 'nn'

local T, D = torch.CudaTensor, torch.DoubleTensor

-- The work that `f` launches, by name, each with its number of calls.
local function kernels(f)
   local calls = {}
   for _, row in ipairs(rcutorch.profile(f, { quiet = true })) do calls[row.name] = row.calls end
   return calls
end

-- Values that halves hold exactly.
local function random(...) return D(...):uniform(-2, 3):half():double() end

local function chain(...)
   local net = nn.Sequential()
   for _, layer in ipairs { ... } do net:add(layer) end
   return net
end

local function residual(body)
   return chain(nn.ConcatTable():add(body):add(nn.Identity()), nn.CAddTable(true), nn.ReLU(true))
end

local function assert_near(expected, actual, tolerance, label)
   local distance = actual:double():dist(expected) / math.max(expected:norm(), 1e-3)
   assert(distance <= tolerance, ('%s is off by %g'):format(label, distance))
end

local FIELDS = { 'output', 'gradInput', 'gradWeight', 'running_mean', 'running_var', 'save_mean', 'save_std' }

-- Every field of every layer, after two steps.
local function assert_agrees(model, x, class, tolerance, fields)
   local gradient = random(model:half():double():clone():forward(x):size())
   local function run(name)
      local net, input = model:clone():type(name), x:type(name)
      for _ = 1, 2 do
         net:forward(input)
         net:backward(input, gradient:type(name), 0.5)
      end
      return net:listModules()
   end
   local expected, actual = run 'torch.DoubleTensor', run(class)
   for i, layer in ipairs(expected) do
      for _, field in ipairs(fields or FIELDS) do
         if torch.isTensor(layer[field]) and layer[field]:dim() > 0 then
            local label = ('%s of %s %d in %s'):format(field, torch.type(layer), i, class)
            assert_near(layer[field], actual[i][field], tolerance, label)
         end
      end
   end
end

local TOLERANCES = { ['torch.CudaTensor'] = 2e-4, ['torch.CudaDoubleTensor'] = 1e-10, ['torch.CudaHalfTensor'] = 2e-2 }

describe('fusion in layers', function()
   local was_on, was_last = rcutorch.getFusion(), rcutorch.getChannelsLast()
   before_each(function()
      torch.manualSeed(1)
      rcutorch.setFusion(true, 1)
      rcutorch.setChannelsLast(true)
   end)
   after_each(function()
      rcutorch.setFusion(was_on)
      rcutorch.setChannelsLast(was_last)
   end)

   it('makes one kernel of normalising, a residual sum and a rectifier', function()
      for _, x in ipairs { T(6, 4):uniform(), T(2, 4, 3, 3):uniform() } do
         local net = residual(nn[x:dim() == 2 and 'BatchNormalization' or 'SpatialBatchNormalization'](4)):cuda()
         net:evaluate()
         net:forward(x)
         assert.same({ ['normalise+add+threshold'] = 1 }, kernels(function() net:forward(x) end))
      end
   end)

   it('runs the steps that make its operands within the sums of batch normalisation', function()
      local net, x, gradient = residual(nn.BatchNormalization(4)):cuda(), T(6, 4):uniform(), T(6, 4):uniform()
      net:forward(x)
      net:backward(x, gradient)
      assert.same({ batch_norm = 1, ['normalise+add+threshold'] = 1 }, kernels(function() net:forward(x:add(1)) end))
      assert.same({ batch_norm_gradient = 1, ['copy+add'] = 1 }, kernels(function() net:backward(x, gradient) end))
   end)

   it('launches them first if they touch anything else of its', function()
      local layer, x = nn.BatchNormalization(2, 0, 0.5):cuda(), T { { 1, 2 }, { 3, 8 } }
      layer:forward(x)
      local statistics = T(2, 2):zero()
      layer.running_mean = statistics[1]
      statistics:copy(x:mul(2))
      layer:forward(x)
      support.assert_equal({ 3, 7, 6, 16 }, statistics)
      local wide = T { { 1, 2 }, { 3, 8 }, { 5, 10 } }
      wide:sub(1, 2):neg()
      layer:forward(wide:sub(2, 3))
      support.assert_equal({ 1, 1 }, layer.save_mean)
   end)

   -- Between them: every width of pack, strips that are partly empty, narrow ones, and many blocks to a strip.
   local SHAPES = { { 3, 1 }, { 70, 6 }, { 300, 72 }, { 1100, 37 }, { 9000, 16 } }
   if support.gpu then table.insert(SHAPES, { 90000, 36 }) end
   for _, sizes in ipairs(SHAPES) do
      it('normalises ' .. table.concat(sizes, 'x') .. ' between other steps', function()
         for class, tolerance in pairs(TOLERANCES) do
            local first = class == 'torch.CudaTensor' and nn.Add(sizes[2]) or nn.MulConstant(2)
            local model = chain(first, nn.BatchNormalization(sizes[2]), nn.Tanh())
            assert_agrees(model, random(unpack(sizes)), class, tolerance)
         end
      end)
   end

   it('gives batch normalisation the same bits with its steps attached or apart', function()
      local model = chain(nn.Add(24), nn.BatchNormalization(24), nn.ReLU(true)):cuda()
      local x, gradient = T(3000, 24):uniform(), T(3000, 24):uniform()
      local function run(is_fused)
         rcutorch.setFusion(is_fused, 1)
         local net, given = model:clone(), gradient:clone()
         net:forward(x)
         net:backward(x, given)
         return torch.cat({ net.output, net.gradInput }, 1)
      end
      assert.is_true(run(false):equal(run(true)))
   end)

   it('normalises planes that lie last, with or without a weight or a bias', function()
      for _, missing in ipairs { {}, { 'weight', 'bias' }, { 'weight' }, { 'bias' } } do
         for _, is_training in ipairs { true, false } do
            local norm = nn.SpatialBatchNormalization(8)
            norm.bias:uniform()
            for _, field in ipairs(missing) do norm[field] = nil end
            local body = chain(nn.SpatialConvolution(8, 8, 3, 3, 1, 1, 1, 1), norm)
            local model = chain(nn.SpatialConvolution(3, 8, 1, 1), residual(body), nn.SpatialConvolution(8, 8, 1, 1))
            norm.train = is_training
            assert_agrees(model, random(3, 3, 5, 6), 'torch.CudaTensor', 2e-4)
         end
      end
   end)

   it('keeps the variance of a column beside a large mean, outliers at its ends, or none', function()
      local x = D(20000, 4):uniform(-1, 1)
      x:select(2, 1):add(10000)
      x[{ 1, 2 }], x[{ 20000, 3 }] = 5000, 5000
      x = x:float():double()
      x:select(2, 4):fill(0.125 + 2 ^ -20)
      local layer = nn.BatchNormalization(4, 0, 1, false):cuda()
      local output = layer:forward(x:cuda())
      support.assert_close({ 1, 1, 1 }, layer.running_var:double():cdiv(x:var(1)):sub(1, 3), 1e-3)
      support.assert_equal({ 0, 0 }, { layer.running_var[4], output:select(2, 4):norm() })
   end)

   it('normalises halves by a mean that no half holds, without a weight', function()
      local layer = nn.BatchNormalization(1, 0, 1, false):type 'torch.CudaHalfTensor'
      local input = torch.CudaHalfTensor { { 1024 }, { 1025 } }
      support.assert_equal({ -1, 1 }, layer:forward(input))
      support.assert_equal({ 1024.5, 2 }, { layer.save_mean[1], layer.save_std[1] })
      support.assert_equal({ 0, 0 }, layer:backward(input, torch.CudaHalfTensor { { 1 }, { 3 } }))
   end)

   it('normalises halves by a mean that no half holds, in both directions', function()
      for _, class in ipairs { 'torch.CudaHalfTensor', 'torch.HalfTensor' } do
         for _, sizes in ipairs { { 2, 1 }, { 1, 1, 1, 2 } } do
            local layer = (#sizes == 2 and nn.BatchNormalization or nn.SpatialBatchNormalization)(1, 0, 1):type(class)
            local function batch(values) return torch.Tensor(values):type(class):view(unpack(sizes)) end
            local input = batch { 1024, 1025 }
            layer.weight:fill(1)
            support.assert_equal({ -1, 1 }, layer:forward(input))
            support.assert_equal({ 1024.5, 2 }, { layer.save_mean[1], layer.save_std[1] })
            support.assert_equal({ 0, 0 }, layer:backward(input, batch { 1, 3 }))
            support.assert_equal({ 2, 4 }, { layer.gradWeight[1], layer.gradBias[1] })
            local copy = layer:clone()
            assert.equal(class, copy.save_mean:type())
            assert.equal(class, copy:backward(input, batch { 1, 3 }):type())
            copy.running_var:fill(0.25)
            copy:evaluate()
            support.assert_equal({ 0, 2 }, copy:forward(input))
         end
      end
   end)

   it('gives a fully connected layer both gradients, at every size', function()
      local cases = { { 1, 5, 3 }, { 7, 1, 3 }, { 7, 3, 1 }, { 50, 16, 24 }, { 9, 7, 5 }, { 130, 256, 260 } }
      for _, sizes in ipairs(cases) do
         for class, tolerance in pairs(TOLERANCES) do
            local model = chain(nn.Linear(sizes[2], sizes[3]), nn.Tanh())
            assert_agrees(model, random(sizes[1], sizes[2]), class, tolerance, { 'output', 'gradWeight', 'gradBias' })
         end
      end
   end)

   it("adds a large layer's bias in the kernel of its activation and dropout", function()
      local net, x = chain(nn.Linear(256, 260), nn.ReLU(true), nn.Dropout(0.5)):cuda(), T(130, 256):uniform()
      net:forward(x)
      local calls = kernels(function() net:forward(x) end)
      assert.same({ linear = 1, draw_noise = 1, ['add+threshold+product'] = 1 }, calls)
      support.assert_equal(torch.cmul(net:get(2).output, net:get(3).noise), net.output)
   end)

   it('draws, scales and applies the noise of dropout in one kernel', function()
      local layer, x = nn.Dropout(0.25):cuda(), T(6, 4):uniform()
      layer:forward(x)
      assert.same({ ['draw_noise+product'] = 1 }, kernels(function() layer:forward(x) end))
   end)

   it('draws the same numbers with steps attached or apart', function()
      for _, class in ipairs(support.classes 'float') do
         for _, count in ipairs(class.cuda and { 4, 4099, 9000 } or {}) do
            local function results(is_fused)
               rcutorch.setFusion(is_fused, 1)
               cutorch.manualSeed(7)
               local x, noise = class.Tensor(count):normal():abs(), class.Tensor(count + 2):zero()
               local kept = torch.cmul(x, noise:narrow(1, 1, count):bernoulli(0.5))
               return { x, kept, noise:clone(), x:clone():add(noise:narrow(1, 2, count):uniform():mul(3)), noise }
            end
            local apart = results(false)
            for i, attached in ipairs(results(true)) do support.assert_equal(apart[i], attached, class.name) end
         end
      end
   end)

   it('draws after the steps that use the old numbers', function()
      local x = T(4):fill(5)
      local y = x * 2
      x:uniform()
      support.assert_equal({ 10, 10, 10, 10 }, y)
      assert.is_true(x:max() < 1)
   end)
end)
