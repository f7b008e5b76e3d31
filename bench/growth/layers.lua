-- A pass forward and backward through each family of layers, for growth.lua. Each grows where its method might suffer.
require 'cudnn'
require 'nngraph'

---@type bench.Growth[]
local cases = {}

---@param name string
---@param make fun(n: integer): any, any, any? the layer and its input, or a criterion, its input and its target
local function case(name, make)
   local function prepare(scale)
      local layer, input, target = make(scale)
      if target then return function() return layer:forward(input, target), layer:backward(input, target) end end
      return function() layer:backward(input, layer:forward(input)) end
   end
   table.insert(cases, { name = 'layers/' .. name, prepare = prepare })
end

local rand = torch.rand

---@param count integer
---@param most integer
---@return Tensor
local function classes(count, most) return torch.LongTensor(count):random(most) end

---@param count integer
---@param make fun(number: integer): any
---@return any[]
local function list(count, make)
   local items = {}
   for number = 1, count do items[number] = make(number) end
   return items
end

---@param container table
---@param count integer
---@return table container with that many small layers
local function filled(container, count)
   for _ = 1, count do container:add(nn.Linear(4, 4)) end
   return container
end

---@param count integer
---@return Tensor[]
local function small_inputs(count) return list(count, function() return rand(2, 4) end) end

-- These take pictures, which grow in height.
for _, row in ipairs {
   { 'SpatialConvolution', 8, 8, 3, 3 }, { 'SpatialFullConvolution', 8, 8, 3, 3, 2, 2 },
   { 'SpatialDilatedConvolution', 8, 8, 3, 3, 1, 1, 0, 0, 2, 2 }, { 'SpatialDepthWiseConvolution', 8, 1, 3, 3 },
   { 'SpatialMaxPooling', 3, 3, 2, 2 }, { 'SpatialAveragePooling', 3, 3, 2, 2 }, { 'SpatialLPPooling', 8, 2, 2, 2 },
   { 'SpatialAdaptiveMaxPooling', 7, 7 }, { 'SpatialAdaptiveAveragePooling', 7, 7 },
   { 'SpatialSubSampling', 8, 2, 2, 2, 2 }, { 'SpatialFractionalMaxPooling', 2, 2, 0.7, 0.7 },
   { 'SpatialUpSamplingNearest', 2 }, { 'SpatialUpSamplingBilinear', 2 }, { 'PixelShuffle', 2 },
   { 'SpatialReflectionPadding', 2, 2, 2, 2 }, { 'SpatialReplicationPadding', 2, 2, 2, 2 },
   { 'SpatialBatchNormalization', 8 }, { 'SpatialCrossMapLRN', 5 }, { 'SpatialContrastiveNormalization', 8 },
   { 'SpatialSoftMax' }, { 'Tanh' }, { 'PReLU', 8 }, { 'Dropout' }, { 'Transpose', { 2, 4 } }, { 'Max', 3 },
   { 'CMul', 1, 8, 1, 1 },
} do
   case(row[1], function(n) return nn[row[1]](unpack(row, 2)), rand(2, 8, 128 * n, 128) end)
end

case('SpatialConvolutionLocal', function(n)
   return nn.SpatialConvolutionLocal(4, 4, 32, 32 * n, 3, 3), rand(4, 4, 32 * n, 32)
end)
case('VolumetricConvolution', function(n)
   return nn.VolumetricConvolution(4, 4, 3, 3, 3, 1, 1, 1, 1, 1, 1), rand(4, 32 * n, 32, 32)
end)
case('TemporalConvolution', function(n) return nn.TemporalConvolution(32, 32, 5), rand(2, 2000 * n, 32) end)
case('Linear', function(n) return nn.Linear(512, 1000 * n), rand(32, 512) end)
case('Bilinear', function(n) return nn.Bilinear(32, 32, 16), { rand(1000 * n, 32), rand(1000 * n, 32) } end)
case('MM', function(n) return nn.MM(), { rand(200 * n, 32, 32), rand(200 * n, 32, 32) } end)
case('LogSoftMax', function(n) return nn.LogSoftMax(), rand(32, 10000 * n) end)
case('Normalize', function(n) return nn.Normalize(2), rand(32, 10000 * n) end)
case('Euclidean', function(n) return nn.Euclidean(32, 32), rand(500 * n, 32) end)
case('CosineDistance', function(n) return nn.CosineDistance(), { rand(5000 * n, 64), rand(5000 * n, 64) } end)
case('LookupTable', function(n) return nn.LookupTable(5000 * n, 64, 0, 1), classes(5000 * n, 5000 * n) end)
case('SparseLinear', function(n)
   local function entries() return classes(20, 1000 * n):float():cat(rand(20), 2) end
   return nn.SparseLinear(1000 * n, 16), list(200 * n, entries)
end)
case('IndexLinear', function(n)
   local keys = list(200 * n, function() return classes(20, 1000 * n) end)
   return nn.IndexLinear(1000 * n, 16), { keys, list(200 * n, function() return rand(20) end) }
end)
case('LSTM', function(n) return cudnn.LSTM(32, 32, 2):float(), rand(100 * n, 8, 32) end)

case('Sequential', function(n) return filled(nn.Sequential(), 1000 * n), rand(2, 4) end)
case('Concat', function(n) return filled(nn.Concat(2), 1000 * n), rand(2, 4) end)
case('ConcatTable', function(n) return filled(nn.ConcatTable(), 1000 * n), rand(2, 4) end)
case('ParallelTable', function(n) return filled(nn.ParallelTable(), 1000 * n), small_inputs(1000 * n) end)
case('MapTable', function(n) return nn.MapTable(nn.Linear(4, 4)), small_inputs(300 * n) end)
case('JoinTable', function(n) return nn.JoinTable(1), small_inputs(2000 * n) end)
case('CAddTable', function(n) return nn.CAddTable(), small_inputs(2000 * n) end)
case('CMulTable', function(n) return nn.CMulTable(), small_inputs(300 * n) end)
case('FlattenTable', function(n) return nn.FlattenTable(), list(1000 * n, function() return small_inputs(2) end) end)
case('SplitTable', function(n) return nn.SplitTable(1), rand(2000 * n, 4) end)

case('ClassNLLCriterion', function(n) return nn.ClassNLLCriterion(), rand(10000 * n, 32), classes(10000 * n, 32) end)
case('CrossEntropyCriterion', function(n)
   return nn.CrossEntropyCriterion(), rand(32, 10000 * n), classes(32, 10000 * n)
end)
case('MSECriterion', function(n) return nn.MSECriterion(), rand(500000 * n), rand(500000 * n) end)
case('MultiMarginCriterion', function(n)
   return nn.MultiMarginCriterion(), rand(32, 5000 * n), classes(32, 5000 * n)
end)
case('MultiLabelMarginCriterion', function(n)
   local targets = torch.LongTensor(32, 300 * n):zero()
   targets:narrow(2, 1, 3):copy(torch.range(1, 3):view(1, 3):expand(32, 3))
   return nn.MultiLabelMarginCriterion(), rand(32, 300 * n), targets
end)

---For building and handling a large network.
---@param name string
---@param job fun(n: integer)
local function handling(name, job)
   table.insert(cases, { name = 'layers/' .. name, prepare = function(scale) return function() job(scale) end end })
end

handling('nngraph, built and run', function(n)
   local input = nn.Identity()()
   local node = input
   for _ = 1, 200 * n do node = nn.CAddTable() { nn.Tanh()(node), input } end
   local net, x = nn.gModule({ input }, { node }), rand(2, 4)
   net:backward(x, net:forward(x))
end)
handling('getParameters', function(n) filled(nn.Sequential(), 500 * n):getParameters() end)
handling('clone and convert', function(n) filled(nn.Sequential(), 500 * n):clone('weight'):double():clearState() end)
handling('print and list', function(n)
   local net = filled(nn.Sequential(), 1000 * n)
   assert(tostring(net) and net:listModules() and net:findModules 'nn.Linear')
end)

return cases
