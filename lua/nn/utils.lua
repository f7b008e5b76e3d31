-- Work on tensors that are nested in tables, and on the fields of layers.
local check = require 'nn.check'
local native = require 'nn.native'

local is_tensor, type_of = torch.isTensor, torch.type

local utils = {}

---@param value any
local function check_leaf(value)
   check.that(is_tensor(value), 'expecting nested tensors or tables, got %s', type_of(value))
end

---The same view of a converted storage.
---@param tensor Tensor
---@param class string
---@param cache table
---@return Tensor
local function convert(tensor, class, cache)
   local converted, storage = torch.getconstructortable(class)(), tensor:storage()
   if not storage then return converted end
   local key = torch.pointer(storage)
   if not cache[key] then
      cache[key] = torch.getconstructortable((class:gsub('Tensor$', 'Storage')))(storage:size()):copy(storage)
   end
   return converted:set(cache[key], tensor:storageOffset(), tensor:size(), tensor:stride())
end

---Converts the tensors in a value, in place for tables and layers. What shared a storage still does, as it does
---across calls that are given one cache.
---@generic T
---@param value T
---@param class string such as 'torch.FloatTensor'
---@param cache? table
---@return T
function utils.recursiveType(value, class, cache)
   cache = cache or {}
   if is_tensor(value) then
      if type_of(value) == class then return value end
      cache[value] = cache[value] or convert(value, class, cache)
      return cache[value]
   elseif type_of(value) == 'table' then
      for key, item in pairs(value) do value[key] = utils.recursiveType(item, class, cache) end
   elseif type(value) == 'table' and (torch.isTypeOf(value, 'nn.Module') or torch.isTypeOf(value, 'nn.Criterion')) then
      value:type(class, cache)
   end
   return value
end

---Gives `target` the nesting of `source`, and calls `visit` on each pair of tensors.
---@param target any
---@param source nn.Activity
---@param visit fun(target: Tensor, source: Tensor, extra: any)
---@param extra any
---@return nn.Activity target
local function mirror(target, source, visit, extra)
   if type_of(source) ~= 'table' then
      check_leaf(source)
      target = is_tensor(target) and target or source.new()
      visit(target, source, extra)
      return target
   end
   target = type_of(target) == 'table' and target or { target }
   for key, item in pairs(source) do target[key] = mirror(target[key], item, visit, extra) end
   for key in pairs(target) do
      if source[key] == nil then target[key] = nil end
   end
   return target
end

---@param target Tensor
---@param source Tensor
---@return Tensor
local function resize(target, source)
   if getmetatable(target) == getmetatable(source) then return target:resizeAs(source) end
   return target:resize(source:size())
end

---@param target Tensor
---@param source Tensor
---@param async? boolean
local function copy(target, source, async)
   if async then resize(target, source):copyAsync(source) else resize(target, source):copy(source) end
end

---Gives `target`, which may be nil, the nesting and sizes of `source`.
---@param target? nn.Activity
---@param source nn.Activity
---@return nn.Activity target
---@return nn.Activity source
function utils.recursiveResizeAs(target, source) return mirror(target, source, resize), source end

---Makes `target`, which may be nil, a copy of `source`.
---@param target? nn.Activity
---@param source nn.Activity
---@param async? boolean
---@return nn.Activity target
---@return nn.Activity source
function utils.recursiveCopy(target, source, async) return mirror(target, source, copy, async), source end

---Fills every tensor.
---@param target nn.Activity
---@param value number
---@return nn.Activity target
function utils.recursiveFill(target, value)
   if type_of(target) == 'table' then
      for _, item in pairs(target) do utils.recursiveFill(item, value) end
   else
      check_leaf(target)
      target:fill(value)
   end
   return target
end

---Adds `scale` times each tensor of `source` to its counterpart. The scale may be left out.
---@param target nn.Activity
---@param scale any a number, or `source`
---@param source? any
---@return nn.Activity target
---@return nn.Activity source
function utils.recursiveAdd(target, scale, source)
   if source == nil then scale, source = 1, scale end
   if type_of(source) == 'table' then
      target = type_of(target) == 'table' and target or { target }
      for key, item in pairs(source) do target[key] = utils.recursiveAdd(target[key], scale, item) end
   else
      check_leaf(target)
      check_leaf(source)
      target:add(scale or 1, source)
   end
   return target, source
end

---A view with a dimension of size 1 at `dim`, by default the first. A tensor in front becomes the view.
---@overload fun(x: Tensor, dim?: integer): Tensor
---@overload fun(view: Tensor, x: Tensor, dim: integer): Tensor
function utils.addSingletonDimension(...)
   local view, x, dim = ...
   if select('#', ...) < 3 then
      view, x, dim = nil, ...
   else
      check.that(is_tensor(view), 'output tensor expected, got %s', type_of(view))
   end
   check.that(is_tensor(x), 'input tensor expected')
   dim = dim or 1
   check.that(dim >= 1 and dim <= x:dim() + 1, 'invalid dimension %s for %s', dim, x)
   return native.repeated(view or x.new(), x, dim, 1)
end

---Makes `output`, which may be nil, a view of `input` under other sizes, or of a copy if that is not contiguous.
---@param output? Tensor
---@param input Tensor
---@param ... integer|Storage
---@return Tensor output
function utils.contiguousView(output, input, ...) return (output or input.new()):view(input:contiguous(), ...) end

---Empties the named fields: a tensor lets go of its storage, a table is replaced, and anything else is removed.
---@generic T
---@param layer T
---@param ... any names, or one list of them
---@return T layer
function utils.clear(layer, ...)
   for _, name in ipairs(type((...)) == 'table' and ... or { ... }) do
      local value = layer[name]
      if is_tensor(value) then
         value:set()
      elseif value then
         layer[name] = type_of(value) == 'table' and {} or nil
      end
   end
   return layer
end

return utils
