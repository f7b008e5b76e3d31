-- `torch.Generator`, a stream of random numbers of its own.
local class_system = require 'rcutorch.class'
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'

local function new() return native.new_generator() end

---@class torch.Generator
local Generator = class_system.define('torch.Generator', { constructor = new, factory = new })

---@param file torch.File
function Generator:write(file) file:writeByte(torch.getRNGState(self):storage()) end

---@param file torch.File
function Generator:read(file)
   local state = torch.getRNGState(self)
   file:readByte(state:storage())
   torch.setRNGState(self, state)
end

torch._gen = native.default_generator()
