-- Tensors as plain Lua lists, for working out where index ops must put each element.
local support = require 'spec.support'

local model = {}

-- Each element is a list of its one or two parts. `strides` are those of the list.
function model.new(sizes)
   local strides, count = {}, 1
   for dim = #sizes, 1, -1 do strides[dim], count = count, count * sizes[dim] end
   return { sizes = sizes, strides = strides, count = count }
end

function model.of(tensor)
   local result, numbers = model.new(tensor:size():totable()), support.flat(tensor)
   local is_complex = #numbers > result.count
   for i = 1, result.count do
      result[i] = is_complex and { numbers[2 * i - 1], numbers[2 * i] } or { numbers[i] }
   end
   return result
end

-- The place in the list of some subscripts, with `index` instead of the one along `dim` if they are given.
function model.place(list, subscripts, dim, index)
   local place = 1
   for d, stride in ipairs(list.strides) do place = place + ((d == dim and index or subscripts[d]) - 1) * stride end
   return place
end

-- Calls `visit(subscripts, place)` for each position, in row-major order.
function model.each(list, visit)
   local subscripts = {}
   for place = 1, list.count do
      for dim, stride in ipairs(list.strides) do
         subscripts[dim] = math.floor((place - 1) / stride) % list.sizes[dim] + 1
      end
      visit(subscripts, place)
   end
end

function model.assert_same(list, tensor, label)
   label = (label or '') .. ' of ' .. table.concat(list.sizes, 'x')
   support.assert_equal(list.sizes, tensor:size(), label .. ' sizes')
   support.assert_equal(list, tensor, label)
end

-- The same sizes but one.
function model.with_size(sizes, dim, size)
   sizes = { unpack(sizes) }
   sizes[dim] = size
   return sizes
end

function model.random_sizes(rng)
   local sizes = {}
   for dim = 1, rng(3) do sizes[dim] = rng { 1, 2, 3, 5, 8 } end
   sizes[rng(#sizes)] = rng { 1, 4, 16, 33, 70 }
   return sizes
end

-- Whole numbers from 0 to 9, which every class holds and adds exactly, half of the time with awkward strides.
function model.random(rng, class, sizes, is_packed)
   local values = support.random(rng, support.class 'Long', { model.new(sizes).count, class.complex and 2 or 1 }, 0, 9)
   local tensor = class.Tensor(unpack(sizes)):copy(values:double())
   return (is_packed or rng(2) == 1) and tensor or support.scramble(rng, tensor)
end

return model
