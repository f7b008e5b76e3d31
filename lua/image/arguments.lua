-- The calling conventions of `image`.
local raise = require('rcutorch.builtin').raise

local arguments = {}

---Raises a formatted message at the script's line, unless the condition holds.
---@param condition any
---@param name string of the function
---@param format string
---@param ... any
function arguments.check(condition, name, format, ...)
   if not condition then raise(('image.%s: ' .. format):format(name, ...)) end
end

local check = arguments.check

---@param name string of the function
---@param x any
---@return integer height
---@return integer width
function arguments.picture(name, x)
   check(torch.isTensor(x), name, 'a picture is a tensor, not %s', torch.type(x))
   local rank = x:dim()
   check(rank == 2 or rank == 3, name, 'a picture has 2 or 3 dimensions, not %d', rank)
   return x:size(rank - 1), x:size(rank)
end

---Drops the fraction, as Torch7 does with positions and sizes.
---@param name string of the function
---@param value any
---@return integer
function arguments.whole(name, value)
   local number = tonumber(value)
   check(number and math.abs(number) < 2 ^ 53, name, 'a number of pixels was expected, not %s', tostring(value))
   return (math.modf(number or 0))
end

---Makes the first parameter of a function optional: it gets nil unless the call has more than `operands` tensors first.
---@param operands integer
---@param body fun(dst: Tensor?, ...): Tensor
---@return fun(...): Tensor
function arguments.with_destination(operands, body)
   return function(...)
      if ... == nil or torch.isTensor((select(operands + 1, ...))) then return body(...) end
      return body(nil, ...)
   end
end

---Arguments that were given in this order, or by name in one table.
---@param names string separated by spaces
---@param ... any
---@return table<string, any>
function arguments.named(names, ...)
   local first = ...
   if select('#', ...) == 1 and type(first) == 'table' and #first == 0 then return first end
   local named, position = {}, 0
   for name in names:gmatch '%S+' do
      position = position + 1
      named[name] = select(position, ...)
   end
   return named
end

return arguments
