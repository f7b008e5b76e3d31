local add_passes = require 'nn.resampling.passes'
local check = require 'nn.check'

local Module = torch.getmetatable 'nn.Module'

---@param layer table
---@param names string[]
---@param ... integer? by default, each is the first
local function construct(layer, names, ...)
   Module.__init(layer)
   -- Torch7 dropped fractions, but for zeros it added up those of two sides.
   local whole = torch.isTypeOf(layer, 'nn.SpatialZeroPadding') and check.integer or check.size
   for i, name in ipairs(names) do layer[name] = whole(select(i, ...) or (...), name) end
end

local SIDES = { 'pad_l', 'pad_r', 'pad_t', 'pad_b' }
local FACES = { 'pleft', 'pright', 'ptop', 'pbottom', 'pfront', 'pback' }

---@param class table
---@param rule string
local function define_spatial(class, rule)
   add_passes(class, function(layer) return rule, layer.pad_t, layer.pad_b, layer.pad_l, layer.pad_r end)

   function class:__tostring__()
      return ('%s(l=%d, r=%d, t=%d, b=%d)'):format(torch.type(self), self.pad_l, self.pad_r, self.pad_t, self.pad_b)
   end
end

---Puts zeros around each plane of `[batch x] planes x height x width`. A negative padding crops.
---@class nn.SpatialZeroPadding: nn.Module
local Zero = torch.class('nn.SpatialZeroPadding', 'nn.Module')

---@param left integer
---@param right? integer each is `left` by default
---@param top? integer
---@param bottom? integer
function Zero:__init(left, right, top, bottom) construct(self, SIDES, left, right, top, bottom) end

define_spatial(Zero, 'zeros')

---As `nn.SpatialZeroPadding`, with the plane mirrored in its edges. The padding must be less than the plane's size.
---@class nn.SpatialReflectionPadding: nn.Module
local Reflection = torch.class('nn.SpatialReflectionPadding', 'nn.Module')

---@param left integer
---@param right? integer
---@param top? integer
---@param bottom? integer
function Reflection:__init(left, right, top, bottom) construct(self, SIDES, left, right, top, bottom) end

define_spatial(Reflection, 'reflect')

---As `nn.SpatialZeroPadding`, with the edges repeated.
---@class nn.SpatialReplicationPadding: nn.Module
local Replication = torch.class('nn.SpatialReplicationPadding', 'nn.Module')

---@param left integer
---@param right? integer
---@param top? integer
---@param bottom? integer
function Replication:__init(left, right, top, bottom) construct(self, SIDES, left, right, top, bottom) end

define_spatial(Replication, 'replicate')

---As `nn.SpatialReplicationPadding`, for `[batch x] planes x depth x height x width`.
---@class nn.VolumetricReplicationPadding: nn.Module
local Volumetric = torch.class('nn.VolumetricReplicationPadding', 'nn.Module')

---@param left integer
---@param right? integer each is `left` by default
---@param top? integer
---@param bottom? integer
---@param front? integer
---@param back? integer
function Volumetric:__init(left, right, top, bottom, front, back)
   construct(self, FACES, left, right, top, bottom, front, back)
end

add_passes(Volumetric, function(layer)
   return 'replicate', layer.pfront, layer.pback, layer.ptop, layer.pbottom, layer.pleft, layer.pright
end)

function Volumetric:__tostring__()
   local parts = {}
   for i, name in ipairs(FACES) do parts[i] = name:sub(2) .. '=' .. self[name] end
   return ('%s(%s)'):format(torch.type(self), table.concat(parts, ', '))
end
