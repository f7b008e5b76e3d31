-- Checks for layers that are written in Lua. Messages say only what is wrong: `nn.errors` names the layer.
local describe = require('nn.errors').describe
local raise = require('rcutorch.builtin').raise

local is_tensor, metatable_of = torch.isTensor, getmetatable

local check = {}

---Raises a formatted message at the script's line. Tensors and tables among the values are shown by their sizes.
---@param format string
---@param ... any
function check.fail(format, ...)
   local values, count = { ... }, select('#', ...)
   for i = 1, count do
      if type(values[i]) == 'table' or is_tensor(values[i]) then values[i] = describe(values[i]) end
   end
   raise(format:format(unpack(values, 1, count)))
end

local fail = check.fail

---As `fail`, unless the condition holds.
---@param condition any
---@param format string
---@param ... any
function check.that(condition, format, ...)
   if not condition then fail(format, ...) end
end

---A tensor that is not empty, and has from `least` to `most` dimensions.
---@param x any
---@param name string
---@param least? integer by default, any number will do
---@param most? integer by default, `least`
---@return integer rank
function check.tensor(x, name, least, most)
   if not is_tensor(x) then fail('%s must be a tensor, not %s', name, describe(x)) end
   local rank = x:dim()
   if rank == 0 then fail('%s is empty', name) end
   if least and (rank < least or rank > (most or least)) then
      local wanted = most == math.huge and 'at least ' .. least or most and least .. ' to ' .. most or least
      fail('%s must have %s dimensions, but is %s', name, wanted, x)
   end
   return rank
end

---A tensor of the class that `model` has.
---@param x any
---@param name string
---@param model Tensor
---@return Tensor x
function check.class(x, name, model)
   if type(x) ~= 'userdata' or not rawequal(metatable_of(x), metatable_of(model)) then
      fail('%s must be a %s, not %s', name, is_tensor(model) and torch.type(model) or 'tensor', describe(x))
   end
   return x
end

---A tensor of `model`'s class that has `count` elements, in any shape.
---@param x any
---@param name string
---@param model Tensor
---@param count? integer by default, as many as `model` has
---@return Tensor x
function check.count(x, name, model, count)
   check.class(x, name, model)
   count = count or model:nElement()
   if x:nElement() ~= count then
      fail('size mismatch: %s must have %d elements, but is %s', name, count, x)
   end
   return x
end

---As `count`, and gives the elements under these sizes: `x` itself, a view or a copy.
---@param x any
---@param name string
---@param model Tensor
---@param sizes? Storage|integer[] by default, those of `model`
---@return Tensor
function check.shaped(x, name, model, sizes)
   check.class(x, name, model)
   if not sizes and x:isSameSizeAs(model) then return x end
   sizes = type(sizes) == 'table' and torch.LongStorage(sizes) or sizes or model:size()
   if x:isSize(sizes) then return x end
   local count = 1
   for dim = 1, #sizes do count = count * sizes[dim] end
   return check.count(x, name, model, count):contiguous():view(sizes)
end

---As `shaped`, for the `gradOutput` of a layer whose `backward` has no use for the input, which may then be nil.
---@param layer table
---@param input any
---@param gradOutput any
---@return Tensor
function check.gradient(layer, input, gradOutput)
   return check.shaped(gradOutput, 'gradOutput', is_tensor(input) and input or layer.output)
end

---A table of `count` items, or by default of at least one.
---@param list any
---@param name string
---@param count? integer
---@return integer count
function check.list(list, name, count)
   local length = type(list) == 'table' and #list
   if not length or (count and length ~= count) or (not count and length == 0) then
      fail('%s must be a table of %s, not %s', name, count and count .. ' items' or 'tensors', describe(list))
   end
   return length --[[@as integer]]
end

---Turns a layer's dimension into one of `x`. A negative one counts from the last.
---@param x any
---@param dim integer
---@param sample_rank? integer an `x` with one dimension more than this is a batch, whose first is not counted
---@return integer dim
---@return integer rank
function check.dimension(x, dim, sample_rank)
   local rank = check.tensor(x, 'input')
   if not dim then fail 'the layer was made without a dimension' end
   local found = dim < 0 and rank + dim + 1 or rank - 1 == sample_rank and dim + 1 or dim
   if found < 1 or found > rank then fail('dimension %s exceeds input dimensions: the input is %s', dim, x) end
   return found, rank
end

---A whole number, of at least `least`.
---@param value any
---@param name string
---@param least? integer
---@return integer value
function check.integer(value, name, least)
   if type(value) ~= 'number' or value % 1 ~= 0 or value < (least or -math.huge) then
      fail('%s must be a whole number%s, not %s', name, least and ' of at least ' .. least or '', describe(value))
   end
   return value
end

---As `integer`, but a fraction is dropped, as Torch7 did for scripts that write `(k - 1) / 2`.
---@param value any
---@param name string
---@param least? integer
---@return integer value
function check.size(value, name, least)
   return check.integer(type(value) == 'number' and math.modf(value) or value, name, least)
end

---A number of dimensions, which may be left out.
---@param value any
---@return integer? value
function check.sample_rank(value) return value and check.integer(value, 'the number of dimensions', 0) or nil end

---A number that is not NaN.
---@param value any
---@param name string
---@return number value
function check.number(value, name)
   if type(value) ~= 'number' or value ~= value then fail('%s must be a number, not %s', name, describe(value)) end
   return value
end

---True or false. Nil gives `default`, or false.
---@param value any
---@param name string
---@param default? boolean
---@return boolean
function check.flag(value, name, default)
   if value == nil then return default or false end
   if type(value) ~= 'boolean' then fail('%s must be true or false, not %s', name, describe(value)) end
   return value
end

return check
