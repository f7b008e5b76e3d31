-- Torch7's class system. A class is one mutable table, the metatable of its instances, whose own metatable is its
-- parent. The Lua registry maps its full name to it and back, which is where Rust finds the built-in classes.
local ffi = require 'ffi'
local defaults = require 'rcutorch.class.defaults'
local lazy = require 'rcutorch.lazy'
local torch = require 'rcutorch.torch'

local registry = debug.getregistry()
local metatable_of = debug.getmetatable

---Names given to FFI types by `torch.metatype`, by type id.
---@type table<number, string>
local cdata_names = {}

---@param value any
---@param expected string
---@param position integer
---@param caller string
local function check_argument(value, expected, position, caller)
   if type(value) ~= expected then
      error(("bad argument #%d to '%s' (%s expected, got %s)"):format(position, caller, expected, type(value)), 3)
   end
end

---@param name string
---@return table? class
local function find_class(name)
   if not registry[registry[name]] then lazy.load(name:match '^torch%.(.*)') end
   local class = registry[name]
   return registry[class] == name and class or nil
end

---The name of an object's class, or nil if it has none.
---@param object any
---@return string? name nil unless `object` is an instance of a class
local function typename(object)
   if type(object) == 'cdata' then
      return cdata_names[tonumber(ffi.typeof(object))]
   end
   return registry[metatable_of(object)]
end

---The name of an object's class, or else its Lua type.
---@param object any
---@return string name of the class, or else of the Lua type
local function describe(object)
   return typename(object) or type(object)
end

---The table that a dotted class name points into: `nn.utils.Timer` belongs in the global `nn`'s field `utils`.
---@param name string
---@return table? module
---@return string path as far as it was followed
local function module_named_in(name)
   local module, path = _G, nil
   for part in name:gmatch('([^.]*)%.') do
      path = path and path .. '.' .. part or part
      module = path == 'torch' and torch or module[part]
      if type(module) ~= 'table' then return nil, path end
   end
   return module, path
end

---@class rcutorch.ClassOptions
---@field parent? string the full name of the class to inherit from
---@field constructor? function serves `Class(...)` and `Class.new(...)`
---@field factory? function makes an empty instance, for deserialization
---@field destructor? function
---@field module? table where the constructor table goes; by default where the name points

---@param name string
---@param class table
---@param options rcutorch.ClassOptions
---@return string? reason why `options` cannot be applied to `class`
local function conflict(name, class, options)
   if options.parent then
      if metatable_of(class) then return ('class %s has been already assigned a parent class'):format(name) end
      local ancestor = find_class(options.parent)
      while ancestor and not rawequal(ancestor, class) and metatable_of(ancestor) do
         ancestor = metatable_of(ancestor)
      end
      if not ancestor or rawequal(ancestor, class) then
         return ('bad argument #2 (invalid parent class name %s)'):format(options.parent)
      end
   end
   local constructors = rawget(class, '__constructor')
   local taken = options.destructor and rawget(class, '__gc') and 'destructor'
      or options.factory and rawget(class, '__factory') and 'factory'
      or options.constructor and constructors and metatable_of(constructors).__new and 'constructor'
   return taken and ('%s has been already assigned a %s'):format(name, taken) or nil
end

---What users see as `torch.FloatTensor`: an empty table that reads and writes the class, and constructs when called.
---@param class table
---@return table
local function new_constructor_table(class)
   return setmetatable({}, {
      __index = class,
      __newindex = function(_, key, value) rawset(class, key, value) end,
      __call = function() error('no constructor available', 2) end,
      __metatable = class,
   })
end

---Creates a class, or completes the table that the registry already holds under its name.
---@param name string
---@param options? rcutorch.ClassOptions
---@return table class
local function define(name, options)
   options = options or {}
   local module, path = options.module, nil
   if not module then module, path = module_named_in(name) end
   if not module then
      error(('while creating metatable %s: bad argument #1 (%s is an invalid module name)'):format(name, path), 3)
   end
   local class = registry[name] or {}
   local refusal = conflict(name, class, options)
   if refusal then error(refusal, 3) end

   if not registry[class] then
      registry[name], registry[class] = class, name
      for key, value in pairs(defaults) do
         if rawget(class, key) == nil then rawset(class, key, value) end
      end
      rawset(class, '__typename', name)
      rawset(class, '__metatable', class)
   end
   if options.parent then debug.setmetatable(class, registry[options.parent]) end
   if options.destructor then rawset(class, '__gc', options.destructor) end
   if options.factory then rawset(class, '__factory', options.factory) end

   local constructors = rawget(class, '__constructor') or new_constructor_table(class)
   rawset(class, '__constructor', constructors)
   local constructor = options.constructor
   if constructor then
      local behaviour = metatable_of(constructors)
      behaviour.__new = constructor
      behaviour.__call = function(_, ...) return constructor(...) end
      rawset(class, 'new', constructor)
   end
   module[name:match('[^.]*$')] = constructors
   return class
end

torch.typename = typename
torch.type = describe

---Defines a class, and puts its constructor where its dotted name points, or in `module`.
---@overload fun(name: string, parent: string, module?: table): table, table
---@overload fun(name: string, module?: table): table
function torch.class(name, parent, module)
   if type(parent) == 'table' and module == nil then parent, module = nil, parent end
   if type(name) ~= 'string' or (parent ~= nil and type(parent) ~= 'string')
      or (module ~= nil and type(module) ~= 'table') then
      error('<class name> [<parent class name>] [<module table>] expected', 2)
   end
   ---@cast parent string?
   local class
   local function factory() return setmetatable({}, class) end
   ---Makes an instance, as calling the class does.
   ---@param ... any for `__init`
   ---@return table
   local function constructor(...)
      local self = factory()
      if self.__init then self:__init(...) end
      return self
   end
   class = define(name, { parent = parent, constructor = constructor, factory = factory, module = module })
   return class, registry[parent]
end

---Defines a class from its parts, and returns its instances' metatable.
---@param name string
---@param parent? string
---@param constructor? function
---@param destructor? function
---@param factory? function
---@param module? table
---@return table class
function torch.newmetatable(name, parent, constructor, destructor, factory, module)
   check_argument(name, 'string', 1, 'newmetatable')
   local options = {
      parent = parent, constructor = constructor, destructor = destructor, factory = factory, module = module,
   }
   return (define(name, options))
end

---Gives a class name to a metatable made elsewhere, and to the FFI type that uses it.
---@param name string
---@param class table
---@param ctype? string|ffi.ctype*
function torch.metatype(name, class, ctype)
   check_argument(name, 'string', 1, 'metatype')
   check_argument(class, 'table', 2, 'metatype')
   if ctype then cdata_names[tonumber(ffi.typeof(ctype))] = name end
   registry[name], registry[class] = class, name
end

---The metatable of a class's instances, which holds its methods.
---@param name string
---@return table? class
function torch.getmetatable(name)
   check_argument(name, 'string', 1, 'getmetatable')
   return find_class(name)
end

---Makes a table an instance of a class.
---@param object table
---@param name string
---@return table object
function torch.setmetatable(object, name)
   check_argument(object, 'table', 1, 'setmetatable')
   check_argument(name, 'string', 2, 'setmetatable')
   debug.setmetatable(object, find_class(name) or error('unknown typename ' .. name, 2))
   return object
end

---The function that makes an instance of a class without initialising it.
---@param name string
---@return function?
function torch.factory(name)
   check_argument(name, 'string', 1, 'factory')
   return rawget(find_class(name) or {}, '__factory')
end

---The table that constructs a class when it is called, such as `torch.FloatTensor`.
---@param name string
---@return table?
function torch.getconstructortable(name)
   check_argument(name, 'string', 1, 'getconstructortable')
   return rawget(find_class(name) or {}, '__constructor')
end

---The `__version` of an object's class.
---@param object any
---@return number? version of its class, which is not inherited
function torch.version(object)
   local class = registry[typename(object)]
   return class and rawget(class, '__version')
end

---Whether `object`'s class or an ancestor has this full name, matches this pattern, or has this constructor table.
---@param object any
---@param wanted string|table
---@return boolean
function torch.isTypeOf(object, wanted)
   local pattern = type(wanted) == 'string' and wanted or nil
   local name = pattern or registry[getmetatable(wanted)]
   if not name then error('type must be provided as [regexp] string, or factory', 2) end
   local class = getmetatable(object)
   while type(class) == 'table' do
      local candidate = rawget(class, '__typename')
      if candidate == name then return true end
      -- A plain name that is only part of the class's name does not count.
      local found = pattern and candidate and candidate:match(pattern)
      if found and found ~= pattern then return true end
      class = getmetatable(class)
   end
   return false
end

for predicate, pattern in pairs { isTensor = 'torch.*Tensor', isStorage = 'torch.*Storage' } do
   local answers = {}
   ---Whether a value is a tensor (`isTensor`) or a storage (`isStorage`), of any class.
   ---@param object any
   ---@return boolean
   torch[predicate] = function(object)
      local name = typename(object)
      if not name then return false end
      if answers[name] == nil then answers[name] = name:find(pattern) ~= nil end
      return answers[name]
   end
end

---Whether two values are the same object. Two userdata may stand for one storage.
---@param left any
---@param right any
---@return boolean
function torch.isequal(left, right)
   if type(left) == 'userdata' and type(right) == 'userdata' then
      if not (typename(left) and typename(right)) then error('Torch object expected', 2) end
      return torch.pointer(left) == torch.pointer(right)
   end
   return type(left) == 'table' and rawequal(left, right)
end

---@param object any
---@param caller string
local function check_has_environment(object, caller)
   if type(object) ~= 'function' and type(object) ~= 'userdata' then
      error(("bad argument #1 to '%s' (function or userdata expected, got %s)"):format(caller, type(object)), 3)
   end
end

---The environment of a function or a userdata.
---@param object function|userdata
---@return table
function torch.getenv(object)
   check_has_environment(object, 'getenv')
   return debug.getfenv(object) or {}
end

---Sets the environment of a function or a userdata.
---@param object function|userdata
---@param environment table
function torch.setenv(object, environment)
   check_has_environment(object, 'setenv')
   check_argument(environment, 'table', 2, 'setenv')
   debug.setfenv(object, environment)
end

return { define = define }
