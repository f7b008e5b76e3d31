-- The native convolution against its definition. The numbers are small and whole, so that every sum is exact.
local definition = require 'spec.support.convolution'
local layers = require 'spec.support.layers'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

require 'nn'
local native = require 'nn.native'

local function axis(image, kernel, stride, padding, dilation)
   stride, padding, dilation = stride or 1, padding or 0, dilation or 1
   local room = image + 2 * padding - (kernel - 1) * dilation - 1
   return {
      image = image, kernel = kernel, stride = stride, padding = padding, dilation = dilation,
      response = math.floor(room / stride) + 1, extra = room % stride,
   }
end

local function random_case(rng)
   local axes = {}
   for i = 1, rng(3) do
      local kernel, padding, dilation = rng(3), rng { 0, 0, 1, 3 }, rng { 1, 1, 2 }
      axes[i] = axis(math.max(1, (kernel - 1) * dilation + 1 - 2 * padding + rng(0, 5)), kernel, rng(3), padding,
         dilation)
   end
   return { samples = rng(3), groups = rng { 1, 1, 2, 3 }, inputs = rng(3), outputs = rng(4), axes = axes }
end

local function sizes(case, first, second, field)
   local list = { first, second }
   for i, each in ipairs(case.axes) do list[2 + i] = each[field] end
   return list
end

local function whole(rng, list) return support.random(rng, support.class 'Char', list, -1, 1):double() end

local function planes_last(x)
   for dim = 2, x:dim() - 1 do x = x:transpose(dim, dim + 1) end
   return x
end

local function check(rng, case, form, classes, search)
   local given = {
      whole(rng, sizes(case, case.samples, case.groups * case.inputs, 'image')),
      whole(rng, sizes(case, case.groups * case.outputs, case.inputs, 'kernel')),
      whole(rng, sizes(case, case.samples, case.groups * case.outputs, 'response')),
   }
   local wanted = { definition.passes(case, support.flat(given[1]), support.flat(given[2]), support.flat(given[3])) }
   local geometry = { form, search or 'exact', case.groups }
   for _, each in ipairs(case.axes) do
      for _, field in ipairs { 'kernel', 'stride', 'padding', 'dilation' } do table.insert(geometry, each[field]) end
      table.insert(geometry, form == 'transposed' and each.extra or 0)
   end
   local label = table.concat(geometry, ' ') .. ' on ' .. support.geometry(given[1]) .. ' of '
   for i, x in ipairs(given) do
      wanted[i] = torch.DoubleTensor(wanted[i]):viewAs(x)
      if form == 'frames' then given[i], wanted[i] = planes_last(x), planes_last(wanted[i]) end
   end
   local input, output = 1, 3
   if form == 'transposed' then input, output = 3, 1 end
   for _, class in ipairs(classes) do
      local function cast(x)
         x = class.Tensor(x:size()):copy(x)
         return rng(2) == 1 and support.scramble(rng, x) or x
      end
      local x, weight, gradOutput = cast(given[input]), cast(given[2]), cast(given[output])
      local results = { cast(given[1]):fill(0 / 0), cast(given[2]), cast(given[3]):fill(0 / 0) }
      native.convolution(results[output], x, weight, nil, unpack(geometry))
      native.convolution_grad_input(results[input], x, gradOutput, weight, unpack(geometry))
      native.convolution_accumulate(x, gradOutput, weight, results[2], -2, nil, unpack(geometry))
      -- Only the searches of cudnn, and host classes with many planes, may choose a transform that rounds.
      local tolerance = search and 1e-2 or case.tolerances and case.tolerances[class.name] or 0
      support.assert_close(wanted[1], results[1], tolerance, label .. class.name .. ', image')
      support.assert_close(given[2] - wanted[2] * 2, results[2], tolerance, label .. class.name .. ', filter')
      support.assert_close(wanted[3], results[3], tolerance, label .. class.name .. ', response')
   end
end

describe('the native convolution', function()
   for number, form in ipairs { 'plain', 'transposed', 'frames' } do
      it('keeps to its definition in the ' .. form .. ' form, at any strides and alignment', function()
         local rng = support.rng(number)
         for _ = 1, 12 do check(rng, random_case(rng), form, support.classes 'float') end
      end)
   end

   for _, search in ipairs { 'repeatable', 'likeliest', 'roomy', 'timed' } do
      it('keeps to it with the ' .. search .. ' plan', function()
         local case =
            { samples = 2, groups = 1, inputs = 8, outputs = 8, axes = { axis(9, 3, 1, 1), axis(8, 3, 1, 1) } }
         check(support.rng(4), case, 'plain', { support.class 'Cuda', support.class 'CudaHalf' }, search)
      end)
   end

   it('keeps to it channels-last, where few planes meet many', function()
      local rng, before = support.rng(6), rcutorch.getChannelsLast()
      finally(function() rcutorch.setChannelsLast(before) end)
      rcutorch.setChannelsLast(true)
      for round = 1, 16 do
         local case, few, many = random_case(rng), rng(4), rng { 16, 17 }
         case.groups, case.inputs, case.outputs = 1, few, many
         if round % 2 == 0 then
            case.inputs, case.outputs = many, few
            for i, each in ipairs(case.axes) do
               case.axes[i] = axis(each.image, each.kernel, 1, each.padding, each.dilation)
            end
         end
         check(rng, case, rng { 'plain', 'transposed' }, { support.class 'Cuda' })
      end
   end)

   it('keeps to it where each plane has filters of its own', function()
      local rng = support.rng(7)
      for _ = 1, 12 do
         local case = random_case(rng)
         case.groups, case.inputs = rng(2, 5), 1
         check(rng, case, rng { 'plain', 'transposed' }, support.classes 'Float Double')
      end
      local large = { samples = 3, groups = 2, inputs = 1, outputs = 2, axes = { axis(70, 3, 1, 1), axis(66, 2) } }
      check(rng, large, 'plain', support.classes 'Double')
   end)

   local LARGE = {
      ['many tiles and bands'] = { samples = 3, inputs = 2, outputs = 3, axes = { axis(90, 5, 1, 2), axis(70, 3) } },
      ['windows that reach past a tile'] = { samples = 1, inputs = 1, outputs = 2,
         axes = { axis(14, 4), axis(1500, 2) } },
      ['many planes'] = { samples = 2, inputs = 70, outputs = 400, axes = { axis(5, 3, 2, 1), axis(4, 2) } },
   }
   for name, case in pairs(LARGE) do
      it('keeps to it with ' .. name, function()
         case.groups = 1
         check(support.rng(5), case, 'plain', support.classes 'Float')
      end)
   end

   it("keeps to it within rounding where the host takes Winograd's way", function()
      local rng = support.rng(6)
      for _, form in ipairs { 'plain', 'transposed', 'frames', 'plain' } do
         local kernel = rng { 3, 3, 5 }
         check(rng, {
            samples = rng(2, 3), groups = rng(2), inputs = rng(12, 20), outputs = rng(12, 20),
            axes = { axis(rng(8, 12), kernel, 1, rng(0, 3)), axis(rng(8, 12), kernel, 1, rng(0, 3)) },
            tolerances = { ['torch.FloatTensor'] = 2e-4, ['torch.DoubleTensor'] = 1e-12 },
         }, form, { support.class 'Float', support.class 'Double' })
      end
   end)

   it('lets an infinity reach only the windows that hold it', function()
      local layer, x = nn.SpatialConvolution(16, 16, 3, 3):noBias():float(), torch.FloatTensor(2, 16, 20, 20):fill(1)
      layer.weight:fill(1)
      x[{ 2, 5, 10, 7 }] = math.huge
      local wanted = torch.FloatTensor(2, 16, 18, 18):fill(144)
      wanted[{ 2, {}, { 8, 10 }, { 5, 7 } }] = math.huge
      assert.is_true(layer:forward(x):equal(wanted))
   end)

   it('gives the same bits on any number of threads', function()
      local threads, x = torch.getnumthreads(), torch.randn(4, 4, 40, 40)
      local layer = nn.Sequential():add(nn.SpatialConvolution(4, 16, 3, 3)):add(nn.SpatialConvolution(16, 20, 3, 3))
      finally(function() torch.setnumthreads(threads) end)
      local function run(count)
         torch.setnumthreads(count)
         local copy = layer:clone():float()
         local gradInput = copy:backward(x:float(), copy:forward(x:float()))
         return torch.cat { gradInput:view(-1), (select(2, copy:getParameters())) }
      end
      assert.is_true(run(1):equal(run(3)))
   end)

   it('keeps every bit of single precision in the layers of nn', function()
      local layer, value = nn.SpatialConvolution(64, 64, 1, 1):noBias():cuda(), 1 + 2 ^ -20
      layer.weight:copy(torch.eye(64))
      local x = torch.CudaTensor(4, 64, 16, 16):fill(value)
      assert.is_false(rcutorch.getTF32())
      assert.is_true(layer:forward(x):equal(x) and layer:updateGradInput(x, x):equal(x))
   end)

   it("takes no transform that rounds in the layers of nn, at the sizes that invite cuDNN's", function()
      local shapes = { { 512, 7, 3 }, { 128, 16, 5 }, { 32, 32, 11 }, { 64, 28, 3 } }
      for _, shape in ipairs(support.gpu and shapes or { { 8, 7, 3 } }) do
         local planes, side, kernel = unpack(shape)
         local layer = nn.SpatialConvolution(planes, planes, kernel, kernel, 1, 1, (kernel - 1) / 2):noBias():cuda()
         layer.weight:uniform(-3, 3):round()
         local x, exact = torch.CudaTensor(64, planes, side, side):uniform(-3, 3):round(), layer:clone():cudaDouble()
         layers.pass(layer, x, x)
         layers.pass(exact, x:cudaDouble(), x:cudaDouble())
         for _, field in ipairs { 'output', 'gradInput', 'gradWeight' } do
            assert.equal(0, (layer[field]:cudaDouble() - exact[field]):abs():max(), field)
         end
      end
   end)

   support.each_class('Half', function(class)
      it('sums ' .. class.name .. ' in single precision', function()
         -- In halves, a sum of ones would stop at 2048.
         local layer, x = nn.SpatialConvolution(1, 1, 1, 1):type(class.name), class.Tensor(4, 1, 32, 32):fill(1)
         layer:accGradParameters(x, x)
         support.assert_equal({ 4096, 4096 }, { layer.gradWeight:sum(), layer.gradBias:sum() })
         layer = nn.SpatialConvolution(4096, 1, 1, 1):noBias():type(class.name)
         layer.weight:fill(1)
         support.assert_equal({ 4096 }, layer:forward(x:view(4096, 1, 1)))
      end)
   end)
end)
