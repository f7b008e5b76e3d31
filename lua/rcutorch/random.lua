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

torch._gen = native.default_generator()
