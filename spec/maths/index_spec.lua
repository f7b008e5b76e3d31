local model = require 'spec.support.model'
local support = require 'spec.support'

local Long, assert_equal, assert_error = torch.LongTensor, support.assert_equal, support.assert_error

local function random_indices(rng, class, sizes, limit, is_packed)
   local indices = support.random(rng, support.class 'Long', sizes, 1, limit)
   if class.cuda and (is_packed or rng(3) > 1) then indices = indices:cudaLong() end
   return (is_packed or rng(2) == 1) and indices or support.scramble(rng, indices)
end

local function sum(a, b) return { a[1] + b[1], a[2] and a[2] + b[2] } end

-- Runs the ops that share a kind of indices on one shape, against loops over lists.
local function check(rng, class, sizes, dim, length, by_element, is_packed)
   local dense_sizes = model.with_size(sizes, dim, length)
   local indices = random_indices(rng, class, by_element and dense_sizes or { length }, sizes[dim], is_packed)
   local x, source = model.random(rng, class, sizes, is_packed), model.random(rng, class, dense_sizes, is_packed)
   local list, dense, numbers = model.of(x), model.of(source), support.flat(indices)
   local places, taken = {}, model.new(dense_sizes)
   model.each(dense, function(subscripts, at)
      places[at] = model.place(list, subscripts, dim, numbers[by_element and at or subscripts[dim]])
      taken[at] = list[places[at]]
   end)
   local function update(name, argument, value_at)
      for at, place in ipairs(places) do list[place] = value_at(at, list[place]) end
      assert(rawequal(x, x[name](x, dim, indices, argument)), name .. ' returns its receiver')
      model.assert_same(list, x, name .. ' along ' .. dim)
   end
   local take = by_element and 'gather' or 'index'
   model.assert_same(taken, x[take](x, dim, indices), take .. ' along ' .. dim)
   if not is_packed then
      local result = model.random(rng, class, dense_sizes)
      model.assert_same(taken, result[take](result, x, dim, indices), take .. ' into a result')
   end
   update(by_element and 'scatter' or 'indexFill', 11, function() return { 11, class.complex and 0 or nil } end)
   update(by_element and 'scatter' or 'indexCopy', source, function(at) return dense[at] end)
   if by_element or (class.type ~= 'Float' and length > 12 * sizes[dim]) then return end
   update('indexAdd', source, function(at, old)
      local total = sum(old, dense[at])
      if class.bits == 8 then total[1] = class.unsigned and total[1] % 256 or (total[1] + 128) % 256 - 128 end
      return total
   end)
end

describe('index ops', function()
   for seed, class in ipairs(support.classes 'all') do
      it('move the right elements of a ' .. class.name .. ' with any strides', function()
         local rng = support.rng(seed)
         for round = 1, 4 do
            local sizes = model.random_sizes(rng)
            check(rng, class, sizes, rng(#sizes), rng { 1, 3, 9, 60 }, round % 2 == 0)
         end
         check(rng, class, { 6, 16 }, 1, 9, false, true)
         check(rng, class, { 7, rng { 25, 49, 97, 99 } }, 1, rng { 9, 60 }, false, true)
      end)
   end

   support.each_class('Float', function(class)
      local T = class.Tensor

      describe('of a ' .. class.name, function()
         for seed, case in ipairs {
            { 'many rows', { 70000, 2 }, 1, 1025 },
            { 'many indices', { 33, 2 }, 1, 70000 },
            { 'long rows', { 3, 1025 }, 1, 50 },
            { 'rows that threads share', { 41, 128 }, 1, 1100 },
            { 'rows within batches', { 3, 70, 64 }, 2, 75 },
            { 'the columns of many rows', { 140, 515 }, 2, 515 },
            { 'few places in a long vector', { 140000 }, 1, 400 },
            { 'long rows, by element', { 140, 520 }, 2, 300, true },
            { 'few places in long rows, by element', { 5, 9000 }, 2, 250, true },
            { 'repeated places in a short vector', { 20 }, 1, 700 },
            { 'short rows, by element', { 9, 60 }, 2, 100, true },
            { 'columns, by element', { 33, 33 }, 1, 1025, true },
            { 'few places in long columns, by element', { 70000, 2 }, 1, 400, true },
         } do
            it('handle ' .. case[1], function()
               check(support.rng(seed), class, case[2], case[3], case[4], case[5], true)
            end)
         end

         it('refuse a host index out of range before they write', function()
            local x, result = T { 1, 2, 3 }, T { 7 }
            for _, bad in ipairs { 0, -1, 4, 2 ^ 32 + 1, -2 ^ 63 } do
               local indices = Long { 1, bad }
               assert_error('is not between 1 and 3', result.index, result, x, 1, indices)
               assert_error('index out of range', result.gather, result, x, 1, indices)
               for _, name in ipairs { 'indexCopy', 'indexAdd', 'scatter' } do
                  assert_error('index out of range', x[name], x, 1, indices, T { 8, 9 })
               end
               assert_error('index out of range', x.indexFill, x, 1, Long { { 1, 1 }, { bad, 1 } }:select(2, 1), 9)
               assert_error('index out of range', x.scatter, x, 1, indices, 9)
            end
            assert_equal({ 1, 2, 3, 7 }, { x:totable(), result:totable() })
         end)

         it('name what is wrong with their shapes', function()
            local x, two = T(2, 3):zero(), Long { 1, 2 }
            assert_error('Index is supposed to be a vector', x.indexFill, x, 1, Long { { 1 } }, 0)
            assert_error('Index is supposed to be a vector', x.index, x, 1, Long { { 1 } })
            assert_error('Indexing dim is out of bounds', x.indexCopy, x, 3, two, x)
            assert_error('Source tensor is empty', x.index, T(), 1, two)
            assert_error('Number of indices should be equal', x.indexAdd, x, 2, two, x)
            assert_error('sizes do not match', x.indexCopy, x, 1, two, T(2, 4))
            assert_error('Index dimension is out of bounds', x.gather, x, 3, two)
            assert_error('[2 x 3] and [2]', x.gather, x, 1, two)
            assert_error('same size as input', x.scatter, x, 2, Long { { 1, 2 }, { 1, 2 } }, T(2, 1))
         end)

         it('take slices of another shape, and a longer source to scatter', function()
            local slices = T { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } }
            assert_equal({ 3, 1, 4, 2, 7, 5, 8, 6 }, T(4, 2):indexCopy(2, Long { 2, 1 }, slices))
            local longer = T { { 5, 6, 7 }, { 8, 9, 1 } }
            assert_equal({ 0, 5, 8, 0 }, T(2, 2):zero():scatter(2, Long { { 2 }, { 1 } }, longer))
         end)

         it('read an operand that is also the result as it was', function()
            local order = class.Long { 3, 1, 2 }
            local function fresh() return T { 10, 20, 30 } end
            local x, y, z = fresh(), fresh(), fresh()
            assert_equal({ 30, 10, 20 }, x:index(x, 1, order))
            assert_equal({ 20, 30, 10 }, y:indexCopy(1, order, y))
            assert_equal({ 30, 50, 40 }, z:indexAdd(1, order, z))
            assert_equal({ 8, 9, 7 }, order:scatter(1, order, class.Long { 7, 8, 9 }))
         end)

         it('write a result that overlaps itself in sequence', function()
            local source, indices = T { { 1, 2 }, { 3, 4 }, { 5, 6 } }, class.Long { 2, 1, 2 }
            local function rows() return T { { 0, 0 } }:expand(3, 2) end
            assert_equal({ 5, 6 }, rows():indexCopy(1, indices, source)[1])
            assert_equal({ 9, 12 }, rows():indexAdd(1, indices, source)[1])
            assert_equal({ 0, 7 }, rows():indexFill(2, class.Long { 2 }, 7)[1])
            assert_equal({ 3, 6 }, rows():scatter(2, class.Long { { 1, 2 }, { 1, 2 }, { 2, 2 } }, source)[1])
            local line = T(3):zero()
            line:unfold(1, 2, 1):indexAdd(1, indices, source)
            assert_equal({ 3, 10, 8 }, line)
         end)
      end)
   end)

   it('go down the columns of a table too large for the cache', function()
      local rows, columns, length = 4100, 257, 50
      local x = torch.CudaDoubleTensor():range(1, rows * columns):view(rows, columns)
      local indices = support.random(support.rng(1), support.class 'Long', { length, columns }, 1, rows)
      local gathered, latest = {}, {}
      for at, index in ipairs(support.flat(indices)) do
         gathered[at] = (index - 1) * columns + (at - 1) % columns + 1
         latest[gathered[at]] = at
      end
      assert_equal(gathered, x:gather(1, indices))
      x:scatter(1, indices, x.new():range(1, length * columns):view(length, columns))
      for at, place in ipairs(gathered) do gathered[at] = latest[place] end
      assert_equal(gathered, x:gather(1, indices))
   end)

   it('take indices of any Cuda type for a Cuda tensor', function()
      for _, class in ipairs(support.classes 'real') do
         if class.cuda then assert_equal({ 7, 5 }, torch.CudaTensor { 5, 6, 7 }:index(1, class.Tensor { 3, 1 })) end
      end
   end)

   it('raise a bad device index by the next wait, and go on working', function()
      for _, length in ipairs { 2, 600 } do
         local x, indices = torch.CudaTensor(length):fill(1), torch.CudaLongTensor(length):fill(1)
         indices[2] = length + 1
         for name, call in pairs {
            index = function() x:index(1, indices) end,
            gather = function() x:gather(1, indices) end,
            indexCopy = function() x:indexCopy(1, indices, x) end,
            indexAdd = function() x:indexAdd(1, indices, x:clone():zero()) end,
            indexFill = function() x:indexFill(1, indices, 1) end,
            scatter = function() x:scatter(1, indices, x) end,
         } do
            local _, message = pcall(function() call(); return x[1] end)
            assert.matches(name .. '.*index out of range: ' .. length + 1, message)
            assert_equal(torch.ones(length), x)
         end
      end
   end)

   it('reach past 2^32 elements #large', function()
      for _, class in ipairs(support.classes 'Byte') do
         local length = 2 ^ 31 + 3
         local x, ends = class.Tensor(2, length), class.Long { length, 1 }
         x:indexFill(2, ends, 5):indexCopy(2, ends, class.Tensor { { 1, 2 }, { 3, 4 } })
         x:indexAdd(2, ends, class.Tensor { { 10, 20 }, { 30, 40 } })
         assert_equal({ 11, 22, 33, 44 }, x:index(2, ends))
         assert_equal({ 33, 22 }, { x[2][length], x[1][1] })
      end
   end)
end)
