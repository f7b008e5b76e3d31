-- The objects of tds are cdata, for which every LuaJIT honours `#`, `pairs` and `ipairs`. Behind each is a native one.
local Common = require 'rcutorch.common'
local ffi = require 'ffi'
local native = require 'rcutorch.native'

local handles = {}

---@type table<any, userdata>
local natives = setmetatable({}, { __mode = 'k' })

---One handle stands for each object, so that tables and files can tell which are the same.
---@type table<integer, any>
local by_address = setmetatable({}, { __mode = 'v' })

---@type table<string, ffi.ctype*>
local types = {}

---What native functions take in place of a value.
---@param value any
---@return any
function handles.unwrap(value) return type(value) == 'cdata' and natives[value] or value end

---The reverse.
---@param value any
---@return any
function handles.wrap(value)
   if type(value) ~= 'userdata' or getmetatable(value) ~= Common then return value end
   local address = native.common_address(value)
   local handle = by_address[address] or types[native.common_kind(value)]()
   natives[handle], by_address[address] = natives[handle] or value, handle
   return handle
end

---Defines `tds.<name>`, and returns what constructs it.
---@param name string
---@param class table its metamethods, `read` and `write`
---@param create fun(): userdata
---@param fill fun(self: any, ...) takes the constructor's arguments
---@return table
function handles.define(name, class, create, fill)
   local function factory() return handles.wrap(create()) end
   -- It has no field, which would hide a key of that name.
   local ctype = ffi.typeof(('struct { /* %s */ }'):format(name))
   class.__factory, class.__version = factory, 0
   class.__eq = rawequal
   types[name] = ffi.metatype(ctype, class)
   torch.metatype('tds.' .. name, class, ctype)
   return setmetatable({}, {
      __index = class,
      __call = function(_, ...)
         local self = factory()
         fill(self, ...)
         return self
      end,
   })
end

return handles
