-- How two values differ. Each function gives the reason as text, or nil if they agree within the tolerance.
local ffi = require 'ffi'
local builtin = require 'rcutorch.builtin'
local elements = require 'rcutorch.elements'
local torch = require 'rcutorch.torch'

local difference = {}

local uint64 = ffi.typeof 'uint64_t'

---The distance between two elements, by the host class that holds them exactly.
local DISTANCES = {
   ['torch.DoubleTensor'] = function(a, b) return a == b and 0 or math.abs(a - b) end,
   ['torch.LongTensor'] = function(a, b) return tonumber(uint64(a > b and a - b or b - a)) end,
   ['torch.ZDoubleTensor'] = function(a, b) return math.sqrt((a.re - b.re) ^ 2 + (a.im - b.im) ^ 2) end,
}

---Keeps all 64 bits.
---@type rcutorch.Reader
local function read_long(longs, _, at) return longs[at] end

---Reads the elements itself, so that a fault in the maths under test cannot hide.
---@param left Tensor
---@param right Tensor of the same class and count
---@return number
local function largest_distance(left, right)
   local class = builtin.by_name[left:type()]
   local exact = ('torch.%sTensor'):format(class.complex and 'ZDouble' or class.type == 'Long' and 'Long' or 'Double')
   left, right = left:type(exact):contiguous(), right:type(exact):contiguous()
   local distance, lefts, rights, largest = DISTANCES[exact], left:data(), right:data(), 0
   if not (lefts and rights) then return 0 end
   local read, words = elements.reader(builtin.by_name[exact].type)
   local left_words, right_words = words(lefts), words(rights)
   if class.type == 'Long' then read = read_long end
   for i = 0, left:nElement() - 1 do
      local apart = distance(read(lefts, left_words, i), read(rights, right_words, i))
      if apart > largest or apart ~= apart then largest = apart end
   end
   -- This use keeps the copies alive while their memory is read.
   return left:nElement() == right:nElement() and largest or math.huge
end

---@param left Tensor
---@param right Tensor
---@param tolerance number
---@param any_shape? boolean whether equal counts are enough
---@return string?
function difference.of_tensors(left, right, tolerance, any_shape)
   if left:type() ~= right:type() then return 'The tensors have different types' end
   if left:nElement() ~= right:nElement() or not (any_shape or left:isSameSizeAs(right)) then
      return 'The tensors have different sizes'
   end
   local distance = largest_distance(left, right)
   if distance <= tolerance then return nil end
   return ('TensorEQ(==) violation: max diff=%s, tolerance=%s'):format(distance, tolerance)
end

---@param storage Storage
---@return Tensor
local function as_tensor(storage) return builtin.by_name[torch.typename(storage)].tensor.new(storage) end

---@param left any
---@param right any not a table if `left` is one
---@param tolerance number
---@return string?
local function of_leaves(left, right, tolerance)
   local left_type, right_type = torch.type(left), torch.type(right)
   if left_type ~= right_type then
      return ('EQ failed: values have different types (first: %s, second: %s)'):format(left_type, right_type)
   elseif torch.isTensor(left) then
      return difference.of_tensors(left, right, tolerance)
   elseif torch.isStorage(left) then
      return difference.of_tensors(as_tensor(left), as_tensor(right), tolerance)
   elseif left == right or (type(left) == 'number' and math.abs(left - right) <= tolerance) then
      return nil
   end
   return ('EQ failed: %s ~= %s%s'):format(left, right, tolerance > 0 and ' with tolerance=' .. tolerance or '')
end

---Looks into tables level by level, so that the shallowest difference is the one named. They may have cycles.
---@param first any
---@param second any
---@param tolerance number
---@return string?
function difference.of_values(first, second, tolerance)
   local pending, compared = { { first, second } }, {}
   for _, pair in ipairs(pending) do
      local left, right, place = pair[1], pair[2], pair[3]
      if type(left) ~= 'table' or type(right) ~= 'table' then
         local reason = of_leaves(left, right, tolerance)
         if reason then return place and ('At table location %s: %s'):format(place, reason) or reason end
      elseif not compared[('%p %p'):format(left, right)] then
         compared[('%p %p'):format(left, right)] = true
         local prefix = place and place .. '.' or ''
         for key, value in pairs(left) do table.insert(pending, { value, right[key], prefix .. tostring(key) }) end
         for key, value in pairs(right) do
            if left[key] == nil then table.insert(pending, { nil, value, prefix .. tostring(key) }) end
         end
      end
   end
   return nil
end

return difference
