-- Making tensors fit to look at: values from 0 to 1, and many pictures in one.
local arguments = require 'image.arguments'

local check = arguments.check

local grid = {}

---@class image.Range
---@field tensor Tensor
---@field min? number what becomes 0; by default, the least value
---@field max? number what becomes 1; by default, the greatest value
---@field symm? boolean whether those defaults lie evenly about 0
---@field saturate? boolean whether to clamp what lies beyond them
---@field inplace? boolean
---@field tensorOut? Tensor the result; by default, a new tensor of the default type

---Maps a range of values to that from 0 to 1.
---@param given image.Range
---@return Tensor
function grid.minmax(given)
   check(type(given) == 'table' and torch.isTensor(given.tensor), 'minmax', 'give a table with a field `tensor`')
   local x = given.tensor
   local out = given.tensorOut or given.inplace and x or torch.Tensor()
   if not rawequal(out, x) then out:resize(x:size()):copy(x) end
   local low, high = given.min or out:min(), given.max or out:max()
   if given.symm then
      local reach = math.max(math.abs(out:min()), math.abs(out:max()))
      low, high = given.min or -reach, given.max or reach
   end
   out:csub(low)
   if high ~= low then out:div(high - low) end
   return given.saturate and out:clamp(0, 1) or out
end

---@param input any a tensor, or a list of pictures
---@return Tensor copy of the default type
local function gather(input)
   if torch.isTensor(input) then return torch.Tensor():resize(input:size()):copy(input) end
   check(type(input) == 'table', 'toDisplayTensor', 'a tensor or a list was expected, not %s', torch.type(input))
   local height, width = arguments.picture('toDisplayTensor', input[1])
   local batch = torch.Tensor(#input, input[1]:nElement() / (height * width), height, width)
   for n, x in ipairs(input) do
      check(torch.isTensor(x) and x:nElement() == input[1]:nElement(), 'toDisplayTensor',
         'picture %d differs in size from the first', n)
      batch[n]:copy(x:contiguous():viewAs(batch[n]))
   end
   return batch
end

---@param batch Tensor
---@param columns integer
---@param padding integer
---@return Tensor sheet whose background is the greatest value
local function lay_out(batch, columns, padding)
   local count, rank, sizes = batch:size(1), batch:dim() - 1, batch[1]:size()
   local height, width = sizes[rank - 1], sizes[rank]
   columns = math.min(columns, count)
   sizes[rank - 1], sizes[rank] = math.ceil(count / columns) * (height + padding), columns * (width + padding)
   local sheet, margin = batch.new(sizes):fill(batch:max()), 1 + math.floor(padding / 2)
   for n = 0, count - 1 do
      local top, left = math.floor(n / columns) * (height + padding), n % columns * (width + padding)
      sheet:narrow(rank - 1, top + margin, height):narrow(rank, left + margin, width):copy(batch[n + 1])
   end
   return sheet
end

---One picture, from 0 to 1, of a picture, a batch, a list, or the channels of a tensor that has neither 1 nor 3.
---It takes `input`, `padding` (0), `nrow` (6 in a row), `scaleeach`, `min`, `max`, `symmetric` and `saturate` (true):
---in this order, or by name in a table.
---@param ... any
---@return Tensor
function grid.toDisplayTensor(...)
   local given = arguments.named('input padding nrow scaleeach min max symmetric saturate', ...)
   local function normalise(x)
      return grid.minmax {
         tensor = x, inplace = true, min = given.min, max = given.max, symm = given.symmetric,
         saturate = given.saturate ~= false,
      }
   end
   local x = gather(given.input)
   local rank = x:dim()
   local is_picture = rank == 2 or rank > 2 and (x:size(rank - 2) == 1 or x:size(rank - 2) == 3)
   check(rank == 3 or is_picture and rank <= 4, 'toDisplayTensor', 'the input must be HxW, KxHxW, Kx1xHxW or Kx3xHxW')
   if is_picture and rank < 4 then return normalise(x) end
   local columns = arguments.whole('toDisplayTensor', given.nrow or 6)
   local padding = arguments.whole('toDisplayTensor', given.padding or 0)
   check(columns >= 1 and padding >= 0, 'toDisplayTensor', 'nrow must be at least 1, and padding at least 0')
   if not given.scaleeach then return normalise(lay_out(x, columns, padding)) end
   for n = 1, x:size(1) do normalise(x[n]) end
   return lay_out(x, columns, padding)
end

return grid
