-- What the convolutions of nn and cudnn have in common.
local check = require 'nn.check'
local learning = require 'nn.learning'
local native = require 'nn.native'
local utils = require 'nn.utils'

local shared = {}

---Gives the groups and, for each axis, the kernel's size, stride, padding, dilation and adjustment.
---@alias nn.Geometry fun(layer: table, target?: Tensor): ...

---@param layer table
---@param axis 'T'|'H'|'W'
---@param padding number
---@param target Tensor whose size a transposed output is to have
---@param dim integer the axis in `target`, as 0 for its last dimension
---@return number
local function adjustment(layer, axis, padding, target, dim)
   return (target:size(target:dim() - dim) + 2 * padding - layer['k' .. axis]) % layer['d' .. axis]
end

---@type nn.Geometry
function shared.spatial(layer, target)
   -- The first layers had no padding, and the next had one for both axes.
   if layer.padding and not layer.adjW then
      layer.padH, layer.padW, layer.padding = layer.padding, layer.padding, nil
   end
   local padH, padW = layer.padH or 0, layer.padW or 0
   local adjH, adjW = layer.adjH or 0, layer.adjW or 0
   if target then
      check.tensor(target, 'the second input', 2, math.huge)
      adjH, adjW = adjustment(layer, 'H', padH, target, 1), adjustment(layer, 'W', padW, target, 0)
   end
   return layer.groups or 1,
      layer.kH, layer.dH, padH, layer.dilationH or 1, adjH,
      layer.kW, layer.dW, padW, layer.dilationW or 1, adjW
end

---@type nn.Geometry
function shared.volumetric(layer, target)
   local padT, adjT = layer.padT or 0, layer.adjT or 0
   if target then
      check.tensor(target, 'the second input', 3, math.huge)
      adjT = adjustment(layer, 'T', padT, target, 2)
   end
   return layer.groups or 1,
      layer.kT, layer.dT, padT, layer.dilationT or 1, adjT, select(2, shared.spatial(layer, target))
end

---@param form string
---@param input nn.Activity
---@return Tensor input
---@return Tensor? target
local function unwrap(form, input)
   if form ~= 'transposed' or type(input) ~= 'table' then return input end
   check.list(input, 'input', 2)
   return input[1], input[2]
end

---@return string
local function exact() return 'exact' end

---Gives a class its three passes.
---@param class table
---@param form 'plain'|'transposed'|'frames'
---@param geometry nn.Geometry
---@param search? fun(layer: table, mode: string): string how cuDNN's plan is chosen; by default, as for nn
function shared.add_passes(class, form, geometry, search)
   search = search or exact

   function class:updateOutput(input)
      local x, target = unwrap(form, input)
      return native.convolution(self.output, x, self.weight, self.bias,
         form, search(self, 'fmode'), geometry(self, target))
   end

   function class:updateGradInput(input, gradOutput)
      local result, x, target = self.gradInput, unwrap(form, input)
      if not result then return end
      if type(result) == 'table' then result = result[1] or self.weight.new() end
      native.convolution_grad_input(result, x, gradOutput, self.weight,
         form, search(self, 'bdmode'), geometry(self, target))
      if not target then
         self.gradInput = result
      else
         local strides = torch.LongStorage(target:dim()):fill(0)
         self.gradInput = { result, target.new(target.new(1):zero():storage(), 1, target:size(), strides) }
      end
      return self.gradInput
   end

   function class:accGradParameters(input, gradOutput, scale)
      local x, target = unwrap(form, input)
      native.convolution_accumulate(x, gradOutput, self.weight, self.gradWeight, scale or 1,
         self.bias and self.gradBias, form, search(self, 'bwmode'), geometry(self, target))
   end
end

---Adds multiples of gradients that were worked out apart, to those of the layer's that it has.
---@param layer table
---@param scale number
---@param of_weight Tensor
---@param of_bias? Tensor
function shared.accumulate(layer, scale, of_weight, of_bias)
   local gradWeight = layer.gradWeight and check.count(layer.gradWeight, 'gradWeight', of_weight)
   local gradBias = of_bias and layer.gradBias and check.count(layer.gradBias, 'gradBias', of_bias)
   if gradWeight then gradWeight:add(scale, of_weight) end
   if of_bias and gradBias then gradBias:add(scale, of_bias) end
end

---@param layer table
---@return table layer without the unfolded inputs that Torch7 kept and saved, which are often most of a checkpoint
local function empty_buffers(layer) return utils.clear(layer, 'finput', 'fgradInput', '_input', '_gradOutput') end

---Gives a class `reset`, `noBias`, `clearState` and `read`.
---@param class table
---@param fan_in fun(layer: table): number the inputs of an output, as Torch7 counted them
function shared.add_upkeep(class, fan_in)
   function class:reset(deviation)
      learning.draw(deviation, fan_in(self), self.weight, self.bias)
      return self
   end

   ---Removes the bias.
   ---@return self
   function class:noBias()
      self.bias, self.gradBias = nil, nil
      return self
   end

   function class:clearState() return nn.Module.clearState(empty_buffers(self)) end

   function class:read(file)
      nn.Module.read(self, file)
      empty_buffers(self)
   end
end

---@param layer table
---@return number
function shared.fan_in(layer) return (layer.kT or 1) * layer.kW * layer.kH * layer.nInputPlane end

---Starts a layer with these fields, which are sizes and steps.
---@param layer table
---@param required string[] the names of those that have no default, and must be at least 1
---@param fields table<string, number>
function shared.start(layer, required, fields)
   nn.Module.__init(layer)
   for _, name in ipairs(required) do
      local value = tonumber(fields[name])
      check.that(value and value >= 1, '%s must be a number of at least 1, not %s', name, fields[name])
   end
   for name, value in pairs(fields) do layer[name] = value end
end

---Gives a layer its parameters and their gradients, and draws them.
---@param layer table
---@param weight_sizes number[]
---@param ... number the sizes of the bias
function shared.add_parameters(layer, weight_sizes, ...)
   layer.weight, layer.gradWeight = torch.Tensor(unpack(weight_sizes)), torch.zeros(unpack(weight_sizes))
   layer.bias, layer.gradBias = torch.Tensor(...), torch.zeros(...)
   layer:reset()
end

---Starts a layer that slides over pictures.
---@param layer table
---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer
---@param kH integer
---@param dW? integer
---@param dH? integer
---@param padW? integer
---@param padH? integer
function shared.start_spatial(layer, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   shared.start(layer, { 'nInputPlane', 'nOutputPlane', 'kW', 'kH' }, {
      nInputPlane = nInputPlane, nOutputPlane = nOutputPlane, kW = kW, kH = kH,
      dW = dW or 1, dH = dH or 1, padW = padW or 0, padH = padH or padW or 0,
   })
end

---@param layer table
---@param prefix string
---@param axes string
---@param default integer
---@param separator? string
---@return string numbers of the fields that are named by the prefix and each axis
---@return boolean has_others whether any differs from the default
local function listed(layer, prefix, axes, default, separator)
   local numbers, has_others = {}, false
   for axis in axes:gmatch '.' do
      local value = prefix == 'pad' and layer.padding or layer[prefix .. axis] or default
      numbers[#numbers + 1], has_others = ('%d'):format(value), has_others or value ~= default
   end
   return table.concat(numbers, separator or ','), has_others
end

---As in `nn.SpatialConvolution(3 -> 8, 5x5, 1,1, 2,2)`, which leaves out the steps that are defaults.
---@param layer table
---@return string
function shared.describe(layer)
   local axes = layer.kT and 'TWH' or 'WH'
   local parts = { ('%d -> %d'):format(layer.nInputPlane, layer.nOutputPlane) }
   local strides, is_strided = listed(layer, 'd', axes, 1)
   local paddings, is_padded = listed(layer, 'pad', axes, 0)
   local adjustments, is_adjusted = listed(layer, 'adj', axes, 0)
   if layer.iW then parts[2] = listed(layer, 'i', axes, 0, 'x') end
   parts[#parts + 1] = listed(layer, 'k', axes, 0, 'x')
   parts[#parts + 1] = (is_strided or is_padded) and strides or nil
   parts[#parts + 1] = is_padded and paddings or nil
   parts[#parts + 1] = is_adjusted and adjustments or nil
   parts[#parts + 1] = layer.dilationW and listed(layer, 'dilation', axes, 1)
   return ('%s(%s)%s'):format(torch.type(layer), table.concat(parts, ', '), layer.bias and '' or ' without bias')
end

return shared
