-- Convolutions whose kernels are kept in another order than the native one takes, and tables of connections.
local check = require 'nn.check'
local native = require 'nn.native'
local shared = require 'nn.convolution.shared'

---@class nn.Arrangement
---@field form 'plain'|'transposed'
---@field geometry nn.Geometry
---@field spread fun(layer: table, input: Tensor): Tensor, Tensor? gives the native weight and bias
---@field collect fun(layer: table, of_weight: Tensor, of_bias?: Tensor): Tensor, Tensor? puts their gradients in order

---@param class table
---@param how nn.Arrangement
local function add_passes(class, how)
   function class:updateOutput(input)
      local weight, bias = how.spread(self, input)
      return native.convolution(self.output, input, weight, bias, how.form, 'exact', how.geometry(self))
   end

   function class:updateGradInput(input, gradOutput)
      return self.gradInput and native.convolution_grad_input(self.gradInput, input, gradOutput,
         (how.spread(self, input)), how.form, 'exact', how.geometry(self))
   end

   function class:accGradParameters(input, gradOutput, scale)
      local weight, bias = how.spread(self, input)
      local of_weight, of_bias = weight:clone():zero(), bias and bias:clone():zero()
      native.convolution_accumulate(input, gradOutput, weight, of_weight, scale or 1, of_bias,
         how.form, 'exact', how.geometry(self))
      shared.accumulate(self, 1, how.collect(self, of_weight, of_bias))
   end
end

---@param x Tensor
---@param rows integer
---@param columns integer
---@return Tensor swapped a copy in which rows × columns × anything has become columns × rows × anything
local function swapped(x, rows, columns) return x:contiguous():view(rows, columns, -1):transpose(1, 2):contiguous() end

---Gives each input plane `nOutputPlane` filters of its own, whose outputs lie together.
---@class nn.SpatialDepthWiseConvolution: nn.Module
local DepthWise = torch.class('nn.SpatialDepthWiseConvolution', 'nn.Module')
shared.add_upkeep(DepthWise, shared.fan_in)
DepthWise.__tostring__ = shared.describe

---@param nInputPlane integer
---@param nOutputPlane integer for each input plane
---@param kW integer
---@param kH integer
---@param dW? integer the stride; each is 1 by default
---@param dH? integer
---@param padW? integer 0 by default
---@param padH? integer `padW` by default
function DepthWise:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   shared.start_spatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   shared.add_parameters(self, { nOutputPlane, nInputPlane * kH * kW }, nOutputPlane, nInputPlane)
end

add_passes(DepthWise, {
   form = 'plain',
   geometry = function(layer) return layer.nInputPlane, select(2, shared.spatial(layer)) end,
   spread = function(layer)
      local each, planes = layer.nOutputPlane, layer.nInputPlane
      local weight = swapped(layer.weight, each, planes):view(each * planes, 1, layer.kH, layer.kW)
      return weight, layer.bias and swapped(layer.bias, each, planes)
   end,
   collect = function(layer, of_weight, of_bias)
      local each, planes = layer.nOutputPlane, layer.nInputPlane
      return swapped(of_weight, planes, each), of_bias and swapped(of_bias, planes, each)
   end,
})

---Tables of connections, with a row {input plane, output plane} for each kernel.
nn.tables = {}

---@param outputs integer
---@param each integer the number of sources
---@param sources_of fun(output: integer): Tensor|integer
---@return Tensor
local function connect(outputs, each, sources_of)
   local rows = torch.Tensor(check.integer(outputs, 'the number of outputs', 1), each, 2)
   for output = 1, outputs do
      rows[{ output, {}, 1 }], rows[{ output, {}, 2 }] = sources_of(output), output
   end
   return rows:view(-1, 2)
end

---Every input to every output.
---@param inputs integer
---@param outputs integer
---@return Tensor
function nn.tables.full(inputs, outputs)
   local all = torch.range(1, check.integer(inputs, 'the number of inputs', 1))
   return connect(outputs, inputs, function() return all end)
end

---Each input to its own output.
---@param planes integer
---@return Tensor
function nn.tables.oneToOne(planes) return connect(planes, 1, function(plane) return plane end) end

---Each output to `count` different inputs, which are dealt from shuffled packs.
---@param inputs integer
---@param outputs integer
---@param count integer
---@return Tensor
function nn.tables.random(inputs, outputs, count)
   check.integer(inputs, 'the number of inputs', check.integer(count, 'the number of connections', 1))
   local hands, pack = math.floor(inputs / count), torch.randperm(inputs)
   return connect(outputs, count, function(output)
      local hand = pack:narrow(1, (output - 1) % hands * count + 1, count)
      if output % hands == 0 then pack = torch.randperm(inputs) end
      return hand
   end)
end

---@param layer table
---@param connections Tensor
---@param kW integer
---@param kH integer
---@param dW? integer
---@param dH? integer
local function start_map(layer, connections, kW, kH, dW, dH)
   check.tensor(connections, 'the table of connections', 2)
   check.that(connections:size(2) == 2 and connections:min() >= 1, 'each connection must be two planes, counted from 1')
   local inputs, outputs = unpack(connections:max(1):view(2):totable())
   shared.start(layer, { 'kW', 'kH' },
      { nInputPlane = inputs, nOutputPlane = outputs, kW = kW, kH = kH, dW = dW or 1, dH = dH or 1 })
   layer.connTable = connections
   shared.add_parameters(layer, { connections:size(1), kH, kW }, layer.nOutputPlane)
end

---Draws each kernel and bias within a bound that suits the connections of its output.
---@param layer table
---@param deviation? number
---@param Draws any the class of tensors that Torch7 drew the kernels in
local function reset_map(layer, deviation, Draws)
   local outputs, fans = layer.connTable:select(2, 2):totable(), {}
   for _, output in ipairs(outputs) do fans[output] = (fans[output] or 0) + layer.kW * layer.kH end
   local function draw(Tensor, target, output)
      local bound = deviation and deviation * math.sqrt(3) or 1 / math.sqrt(fans[output] or 1)
      target:copy(Tensor.new(target:nElement()):uniform(-bound, bound))
   end
   for row, output in ipairs(outputs) do draw(Draws, layer.weight[row], output) end
   for output = 1, layer.bias and layer.bias:size(1) or 0 do
      draw(deviation and Draws or torch.DoubleTensor, layer.bias:narrow(1, output, 1), output)
   end
   return layer
end

---The kernels go into a filter that joins all planes, and is 0 elsewhere.
---@param form 'plain'|'transposed'
---@return nn.Arrangement
local function mapped(form)
   local row_column = form == 'plain' and 2 or 1

   local function places(layer, filter)
      local planes = torch.type(filter):find 'Cuda' and layer.connTable:cudaLong() or layer.connTable:long()
      return (planes:select(2, row_column) - 1):mul(filter:size(2)):add(planes:select(2, 3 - row_column))
   end

   local function kernels(filter) return filter:view(-1, filter:size(3), filter:size(4)) end

   return {
      form = form,
      geometry = shared.spatial,
      spread = function(layer, input)
         -- A table need not use the last planes of the input.
         local rank = check.tensor(input, 'input', 3, 4)
         local sizes = { math.max(layer.nInputPlane, input:size(rank - 2)), layer.nOutputPlane }
         local filter = layer.weight.new(sizes[row_column], sizes[3 - row_column], layer.kH, layer.kW):zero()
         kernels(filter):indexAdd(1, places(layer, filter), layer.weight)
         return filter, layer.bias
      end,
      collect = function(layer, of_filter, of_bias)
         return kernels(of_filter):index(1, places(layer, of_filter)), of_bias
      end,
   }
end

---A convolution with one kernel for each row of a table of connections, such as `nn.tables` makes.
---@class nn.SpatialConvolutionMap: nn.Module
local Map = torch.class('nn.SpatialConvolutionMap', 'nn.Module')
add_passes(Map, mapped 'plain')

---@param connections Tensor rows of {input plane, output plane}
---@param kW integer
---@param kH integer
---@param dW? integer the stride; each is 1 by default
---@param dH? integer
function Map:__init(connections, kW, kH, dW, dH) start_map(self, connections, kW, kH, dW, dH) end

function Map:reset(deviation) return reset_map(self, deviation, self.weight) end

---Shrinks the parameters by this fraction.
---@param decay number
function Map:decayParameters(decay)
   for _, parameter in ipairs(self:parameters() or {}) do parameter:mul(1 - decay) end
end

---The transpose of `nn.SpatialConvolutionMap`.
---@class nn.SpatialFullConvolutionMap: nn.Module
local FullMap = torch.class('nn.SpatialFullConvolutionMap', 'nn.Module')
add_passes(FullMap, mapped 'transposed')

---@param connections Tensor rows of {input plane, output plane}
---@param kW integer
---@param kH integer
---@param dW? integer the stride; each is 1 by default
---@param dH? integer
function FullMap:__init(connections, kW, kH, dW, dH) start_map(self, connections, kW, kH, dW, dH) end

function FullMap:reset(deviation) return reset_map(self, deviation, torch.DoubleTensor) end
