-- `torch.Generator`, a stream of random numbers of its own, and the state of alias sampling.
local class_system = require 'rcutorch.class'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

local function new() return native.new_generator() end

---@class torch.Generator
local Generator = class_system.define('torch.Generator', { constructor = new, factory = new })

---@param file File
function Generator:write(file) file:writeByte(torch.getRNGState(self):storage()) end

---@param file File
function Generator:read(file)
   local state = torch.getRNGState(self)
   file:readByte(state:storage())
   torch.setRNGState(self, state)
end

---Prepares to draw many categories from one vector of weights, with `torch.multinomialAlias`.
---@param weights Tensor
---@param state? Tensor[] to fill instead of a new table
---@return Tensor[] state each slot's alias, and the chance of keeping its own category instead
function torch.multinomialAliasSetup(weights, state)
   state = type(state) == 'table' and state or {}
   state[1], state[2] = native.multinomialAliasSetup(weights)
   return state
end

-- `torch._gen` is kept out of the table, so that assigning it is seen.
local default, hooks = native.default_generator(), getmetatable(torch)
local find = hooks.__index

function hooks.__index(_, name) return name == '_gen' and default or find(torch, name) end

function hooks.__newindex(_, name, value)
   if name ~= '_gen' then return rawset(torch, name, value) end
   native.set_default_generator(value)
   default = value
end
