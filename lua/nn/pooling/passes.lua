-- What the pooling classes of nn and cudnn are made of. Their fields name an axis by a letter: `kW`, `dH`, `padT`.
local check = require 'nn.check'
local native = require 'nn.native'
local utils = require 'nn.utils'

local passes = {}

---The order of the axes in constructors and titles.
---@type table<integer, string[]>
local LETTERS = { { 'W' }, { 'W', 'H' }, { 'T', 'W', 'H' } }

---Sets fields such as `kW` and `kH` from a constructor's arguments.
---@param layer nn.Module
---@param prefix string
---@param rank integer
---@param default integer|string? a number, or the prefix of the fields to copy
---@param ... integer?
function passes.set(layer, prefix, rank, default, ...)
   for i, letter in ipairs(LETTERS[rank]) do
      local value = select(i, ...) or type(default) == 'string' and layer[default .. letter] or default
      layer[prefix .. letter] = check.size(value, prefix .. letter, prefix == 'pad' and 0 or 1)
   end
end

---Sets sizes, strides and paddings from arguments in that order. Windows lie side by side by default.
---@param layer table
---@param rank integer
---@param ... integer?
function passes.set_windows(layer, rank, ...)
   local given = { ... }
   passes.set(layer, 'k', rank, nil, unpack(given, 1, rank))
   passes.set(layer, 'd', rank, 'k', unpack(given, rank + 1, 2 * rank))
   passes.set(layer, 'pad', rank, 0, unpack(given, 2 * rank + 1, 3 * rank))
   layer.ceil_mode = false
end

---The placement and numbers of `native.pool`, for two axes.
---@param layer table
---@return string placement
---@return integer ...
function passes.spatial(layer)
   return layer.ceil_mode and 'ceil' or 'floor',
      layer.kH, layer.dH, layer.padH or 0, layer.dilationH or 1,
      layer.kW, layer.dW, layer.padW or 0, layer.dilationW or 1
end

---As `spatial`, for three.
---@param layer table
---@return string placement
---@return integer ...
function passes.volumetric(layer)
   return layer.ceil_mode and 'ceil' or 'floor',
      layer.kT, layer.dT, layer.padT or 0, layer.dilationT or 1, select(2, passes.spatial(layer))
end

---@param layer table
---@return string combine of `native.pool`
function passes.mean(layer) return layer.count_include_pad == false and 'mean' or 'padded mean' end

---Whether a volumetric layer's `indices` hold a byte for the tap along each axis, and not positions in the volume.
---@param layer table
---@return boolean
function passes.numbers_taps(layer) return math.max(layer.kT, layer.kH, layer.kW) <= 256 end

---@param input Tensor
---@return string class of the indices that go with it
local function longs_for(input)
   return torch.type(input):find '^torch%.Cuda' and 'torch.CudaLongTensor' or 'torch.LongTensor'
end

---Indices as Longs on the input's side. A layer's `type` converts them with everything else.
---@param indices Tensor
---@param input Tensor
---@return Tensor
function passes.longs(indices, input) return indices:type(longs_for(input)) end

---The layer's `indices`, ready to be set.
---@param layer table
---@param input Tensor
---@return Tensor
function passes.indices(layer, input)
   local class = longs_for(input)
   if torch.typename(layer.indices) ~= class then layer.indices = torch.LongTensor():type(class) end
   return layer.indices
end

---Gives a class both passes of a pooling.
---@param class table
---@param windows fun(layer: table): string, string, ... the last arguments of `native.pool`
function passes.add(class, windows)
   function class:updateOutput(input) return native.pool(self.output, input, windows(self)) end

   function class:updateGradInput(input, gradOutput)
      return self.gradInput and native.pool_grad_input(self.gradInput, input, gradOutput, self.indices, windows(self))
   end

   function class:empty() return self:clearState() end
end

---As `add`, for a maximum, which keeps `indices` for its backward pass.
---@param class table
---@param windows fun(layer: table): string, string, ...
---@param ... string the fields that keep the input's last sizes, for unpooling
function passes.add_max(class, windows, ...)
   local names = { ... }
   passes.add(class, windows)

   function class:updateOutput(input)
      native.pool(self.output, passes.indices(self, input), input, windows(self))
      for i, name in ipairs(names) do self[name] = input:size(input:dim() - #names + i) end
      return self.output
   end

   function class:clearState() return nn.Module.clearState(utils.clear(self, 'indices')) end
end

---Gives a class `ceil` and `floor`, which choose how the size of the output is rounded, and return the layer.
---@param class table
function passes.add_rounding(class)
   for name, rounds_up in pairs { ceil = true, floor = false } do
      class[name] = function(self)
         self.ceil_mode = rounds_up
         return self
      end
   end
end

---Such as `nn.SpatialMaxPooling(3x3, 2,2, 1,1)`.
---@param layer table
---@return string
function passes.title(layer)
   local function list(prefix, separator)
      local values = {}
      for i, letter in ipairs(LETTERS[layer.kT and 3 or 2]) do values[i] = layer[prefix .. letter] or 0 end
      return table.concat(values, separator)
   end
   local parts = { list('k', 'x'), list('d', ',') }
   if list('pad', ','):find '[1-9]' then table.insert(parts, list('pad', ',')) end
   if layer.dilationW then table.insert(parts, list('dilation', ',')) end
   return ('%s(%s)'):format(torch.type(layer), table.concat(parts, ', '))
end

return passes
