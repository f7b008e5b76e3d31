-- Sequences of different lengths as one tensor, which has the rows of each step in turn.
local check = require 'nn.check'

local packing = {}

---Turns a list that never grows on its side: lengths of sequences into sizes of batches, or back.
---@param counts integer[]
---@param name string
---@return integer[]
local function conjugate(counts, name)
   local others = {}
   for i = 1, check.list(counts, name) do
      local count = check.integer(counts[i], name, 1)
      check.that(count <= (counts[i - 1] or math.huge), '%s must be in decreasing order', name)
   end
   for i = #counts, 1, -1 do
      for j = #others + 1, counts[i] do others[j] = i end
   end
   return others
end

---@param batches integer[]
---@return Tensor indices of the packed rows among those of the padded tensor
local function rows_of(batches)
   local rows = {}
   for step, batch in ipairs(batches) do
      for sequence = 1, batch do rows[#rows + 1] = (step - 1) * batches[1] + sequence end
   end
   return torch.LongTensor(rows)
end

---@param input Tensor
---@param lengths integer[]
---@param batchFirst? boolean
---@return table packed
function packing.pack(input, lengths, batchFirst)
   check.tensor(input, 'input', 2, math.huge)
   if batchFirst then input = input:transpose(1, 2) end
   check.list(lengths, 'lengths', input:size(2))
   check.that(check.integer(lengths[1], 'lengths') <= input:size(1), 'a length exceeds the %d steps', input:size(1))
   local batches, sizes = conjugate(lengths, 'lengths'), input:size():totable()
   return { input:contiguous():view(-1, unpack(sizes, 3)):index(1, rows_of(batches)), batches }
end

---@param packed table
---@param batchFirst? boolean
---@return Tensor padded
---@return integer[] lengths
function packing.pad(packed, batchFirst)
   check.list(packed, 'a packed input', 2)
   local rows, batches = packed[1], packed[2]
   check.tensor(rows, 'the packed rows')
   check.list(batches, 'batch sizes')
   check.that(check.integer(batches[1], 'batch sizes') <= rows:size(1), 'a batch exceeds the %d rows', rows:size(1))
   local lengths, sizes = conjugate(batches, 'batch sizes'), rows:size():totable()
   local padded = rows.new(#batches, batches[1], unpack(sizes, 2)):zero()
   padded:view(-1, unpack(sizes, 2)):indexCopy(1, rows_of(batches), rows)
   return batchFirst and padded:transpose(1, 2) or padded, lengths
end

return packing
