local check = require 'nn.check'
local native = require 'nn.native'
local passes = require 'nn.pooling.passes'

local Module = torch.getmetatable 'nn.Module'

---The axes in the input's order: the letter in fields such as `kT`, and the word in those such as `itime`.
local AXES = { { 'T', 'time' }, { 'H', 'height' }, { 'W', 'width' } }

---Positions in the volume, from indices that hold a byte for the tap along each axis.
---@param pooling nn.VolumetricMaxPooling
---@param indices Tensor
---@return Tensor
local function positions_of_taps(pooling, indices)
   local positions = indices:clone():zero()
   for i, axis in ipairs(AXES) do
      local dim, sizes = indices:dim() - 3 + i, torch.LongStorage(indices:dim()):fill(1)
      sizes[dim] = indices:size(dim)
      local starts = indices.new():range(0, sizes[dim] - 1):mul(pooling['d' .. axis[1]])
      local taps = torch.rshift(indices, 8 * (i - 1)):bitand(255):csub(pooling['pad' .. axis[1]] or 0)
      positions:mul(pooling['i' .. axis[2]]):add(taps):add(starts:view(sizes))
   end
   return positions:add(1)
end

---@param class table
---@param rank integer
---@return fun(layer: table, pooling: nn.Module) construct
local function define(class, rank)
   local axes = { unpack(AXES, 4 - rank) }

   function class:setParams()
      self.indices = self.pooling.indices
      for _, axis in ipairs(axes) do
         self['o' .. axis[2]] = self.pooling['i' .. axis[2]]
         for _, prefix in ipairs(rank == 3 and { 'd', 'pad' } or {}) do
            self[prefix .. axis[1]] = self.pooling[prefix .. axis[1]]
         end
      end
   end

   ---@param layer table
   ---@param input Tensor
   ---@return Tensor indices
   ---@return Storage sizes of the output
   ---@return boolean number_taps whether the indices are not yet positions
   local function places(layer, input)
      layer:setParams()
      local last = check.tensor(check.class(input, 'input', layer.output), 'input', rank + 1, rank + 2)
      local indices, sizes = layer.indices, input:size()
      check.that(indices and layer.owidth and indices:isSize(sizes), 'the pooling has not just given a %s', input)
      for i, axis in ipairs(axes) do sizes[last - rank + i] = layer['o' .. axis[2]] end
      return passes.longs(indices, input), sizes, rank == 3 and passes.numbers_taps(layer.pooling)
   end

   ---@param x Tensor
   ---@return Tensor rows one for each plane
   local function by_plane(x)
      local planes = x:dim() == rank + 2 and x:size(1) * x:size(2) or x:size(1)
      return x:contiguous():view(planes, -1)
   end

   function class:updateOutput(input)
      local indices, sizes, number_taps = places(self, input)
      local output = self.output:resize(sizes)
      if number_taps then
         return native.pool_grad_input(output, output, input, indices, 'max by tap', passes.volumetric(self.pooling))
      end
      local positions = by_plane(indices)
      output:zero():view(positions:size(1), -1):scatter(2, positions, by_plane(input))
      return output
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      local indices, sizes, number_taps = places(self, input)
      local planes = by_plane(check.shaped(gradOutput, 'gradOutput', input, sizes))
      local positions = by_plane(number_taps and positions_of_taps(self.pooling, indices) or indices)
      self.gradInput:resizeAs(input):viewAs(positions):gather(planes, 2, positions)
      return self.gradInput
   end

   function class:empty() return self:clearState() end

   function class:__tostring__() return torch.type(self) .. ' associated to ' .. tostring(self.pooling) end

   return function(layer, pooling)
      local wanted = rank == 2 and 'nn.SpatialMaxPooling' or 'nn.VolumetricMaxPooling'
      check.that(torch.type(pooling) == wanted, 'Argument must be a %s module', wanted)
      for _, axis in ipairs(axes) do
         check.that(pooling['k' .. axis[1]] == pooling['d' .. axis[1]], "the pooling's kernel must equal its stride")
      end
      Module.__init(layer)
      layer.pooling = pooling
   end
end

---Puts each element where a pooling last found its maximum, with zeros elsewhere.
---@class nn.SpatialMaxUnpooling: nn.Module
local Spatial = torch.class('nn.SpatialMaxUnpooling', 'nn.Module')
local construct_spatial = define(Spatial, 2)

---@param pooling nn.SpatialMaxPooling whose windows lie side by side
function Spatial:__init(pooling) construct_spatial(self, pooling) end

---As `nn.SpatialMaxUnpooling`, for volumes.
---@class nn.VolumetricMaxUnpooling: nn.Module
local Volumetric = torch.class('nn.VolumetricMaxUnpooling', 'nn.Module')
local construct_volumetric = define(Volumetric, 3)

---@param pooling nn.VolumetricMaxPooling whose windows lie side by side
function Volumetric:__init(pooling) construct_volumetric(self, pooling) end
