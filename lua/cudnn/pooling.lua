-- nn's pooling under cudnn's names and fields.
local native = require 'nn.native'
local passes = require 'nn.pooling.passes'
local twin = require 'cudnn.twin'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'

---@param name string
---@param rank integer
local function define_parent(name, rank)
   local class = twin(name, 'nn.Module')

   ---@param ... integer the kernel's sizes, the strides and the padding, in nn's order
   function class:__init(...)
      Module.__init(self)
      passes.set_windows(self, rank, ...)
      -- Torch7 needs this in a checkpoint.
      self.iSize = torch.LongStorage(rank + 2):fill(0)
   end

   function class:clearState() return Module.clearState(utils.clear(self, 'indices', '_gradOutput')) end

   passes.add_rounding(class)
end

---@class cudnn._Pooling: nn.Module
---@field ceil fun(self): self counts the windows that hang over the end too
---@field floor fun(self): self leaves them out, which is the default
define_parent('_Pooling', 2)
define_parent('_Pooling3D', 3)

---@param class table
---@param axes fun(layer: table): string, ...
local function define_max(class, axes)
   passes.add(class, function(layer) return 'max', axes(layer) end)

   function class:updateOutput(input)
      if self.train ~= false then
         return (native.pool(self.output, passes.indices(self, input), input, 'max', axes(self)))
      end
      -- A backward pass, if one comes, finds them again.
      self.indices = nil
      return native.pool(self.output, input, 'max', axes(self))
   end
end

---As `nn.SpatialMaxPooling`, with the same arguments.
---@class cudnn.SpatialMaxPooling: cudnn._Pooling
local SpatialMax = torch.class('cudnn.SpatialMaxPooling', 'cudnn._Pooling')
define_max(SpatialMax, passes.spatial)
SpatialMax.__tostring__ = passes.title

---As `nn.VolumetricMaxPooling`, with the same arguments.
---@class cudnn.VolumetricMaxPooling: cudnn._Pooling
local VolumetricMax = torch.class('cudnn.VolumetricMaxPooling', 'cudnn._Pooling3D')
define_max(VolumetricMax, passes.volumetric)

---As `nn.SpatialAveragePooling`, but the strides are the kernel's sizes by default.
---@class cudnn.SpatialAveragePooling: cudnn._Pooling
local SpatialAverage = torch.class('cudnn.SpatialAveragePooling', 'cudnn._Pooling')
passes.add(SpatialAverage, function(layer)
   return layer.divide == false and 'sum' or passes.mean(layer), passes.spatial(layer)
end)
SpatialAverage.__tostring__ = passes.title

---As `nn.VolumetricAveragePooling`, with the arguments of `nn.VolumetricMaxPooling`.
---@class cudnn.VolumetricAveragePooling: cudnn._Pooling
local VolumetricAverage = torch.class('cudnn.VolumetricAveragePooling', 'cudnn._Pooling3D')
passes.add(VolumetricAverage, function(layer) return passes.mean(layer), passes.volumetric(layer) end)
