-- Errors name the layer, its place in each container and the shapes that it was given. Layers only say what is wrong:
-- `forward`, `backward` and containers call them under `pcall`, and add the rest here once one has failed.
local errors = {}

local SHOWN_ITEMS, SHOWN_DEPTH = 6, 3

---A value by its class and sizes, such as `{torch.FloatTensor [2 x 3], 1}`.
---@param value any
---@param depth? integer of tables around it
---@return string
function errors.describe(value, depth)
   if torch.isTensor(value) then
      return ('%s [%s]'):format(torch.type(value), table.concat(value:size():totable(), ' x '))
   end
   if torch.type(value) ~= 'table' then return type(value) == 'number' and tostring(value) or torch.type(value) end
   local items = {}
   for i, item in ipairs(value) do
      local is_shown = i <= SHOWN_ITEMS and (depth or 0) < SHOWN_DEPTH
      items[i] = is_shown and errors.describe(item, (depth or 0) + 1) or '...'
      if not is_shown then break end
   end
   return '{' .. table.concat(items, ', ') .. '}'
end

---@param layer nn.Module|nn.Criterion
---@return string
local function title_of(layer)
   local printable, text = pcall(tostring, layer)
   local name = torch.type(layer)
   local title = printable and not text:find '\n' and text:find(name, 1, true) and text or name
   local class = type(layer) == 'table' and rawget(layer, '_type')
   return type(class) == 'string' and ('%s of %s'):format(title, class) or title
end

---The signatures of the functions behind a built-in layer would mean nothing to the script's author.
---@param message string
---@param body any the method that has failed
---@return string
local function without_signatures(message, body)
   local is_built_in = type(body) == 'function' and debug.getinfo(body, 'S').source:find '^=rcutorch/'
   if not is_built_in or message:find '^In ' then return message end
   local cause = 'its tensors must be of one class, and its settings of the right kinds, but are %1'
   return (message:gsub('[%w_]+: invalid arguments: ([^\n]*).*', cause))
end

---Raises a layer's error again, under a line about the call unless its first line names the layer already.
---@param message any
---@param layer nn.Module|nn.Criterion
---@param method string
---@param input any
---@param second any gradOutput or target
---@param place? string
function errors.rethrow(message, layer, method, input, second, place)
   if type(message) ~= 'string' then error(message, 0) end
   if not (message:match '^In [^\n]*:\n' or ''):find(torch.type(layer), 1, true) then
      local given = errors.describe(input) .. (second ~= nil and ' and ' .. errors.describe(second) or '')
      message = ('In %s of %s, given %s:\n%s'):format(method, title_of(layer), given,
         without_signatures(message, layer[method]))
   end
   error((place or '') .. message, 0)
end

---What a method returned under `pcall`, or else its error as `rethrow` raises it.
---@param layer nn.Module|nn.Criterion
---@param method string
---@param input any
---@param second any
---@param ok boolean
---@param ... any
---@return any ...
function errors.outcome(layer, method, input, second, ok, ...)
   if not ok then errors.rethrow(..., layer, method, input, second) end
   return ...
end

return errors
