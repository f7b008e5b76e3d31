-- Random chains of views, reads, writes and copies, against a naive model. The model knows nothing of strides: a
-- view is its sizes and a function from indices to a cell, and a cell is a table with a value.
local support = require 'spec.support'

local function count_of(sizes)
   local count = 1
   for _, size in ipairs(sizes) do count = count * size end
   return count
end

local function edited(list, edit)
   local copy = { unpack(list) }
   edit(copy)
   return copy
end

-- The indices of the element that comes `number`th in row-major order.
local function indices_of(sizes, number)
   local indices, rest = {}, number - 1
   for dim = #sizes, 1, -1 do indices[dim], rest = rest % sizes[dim] + 1, math.floor(rest / sizes[dim]) end
   return indices
end

local function cells_of(model)
   local cells = {}
   for number = 1, count_of(model.sizes) do cells[number] = model.cell(indices_of(model.sizes, number)) end
   return cells
end

local function values_of(model)
   local values = {}
   for number, cell in ipairs(cells_of(model)) do values[number] = cell.value end
   return values
end

local function over_cells(cells, sizes)
   local function cell(indices)
      local number = 0
      for dim, size in ipairs(sizes) do number = number * size + indices[dim] - 1 end
      return cells[number + 1]
   end
   return { sizes = sizes, cell = cell }
end

local function over_values(values, sizes)
   local cells = {}
   for number, value in ipairs(values) do cells[number] = { value = value } end
   return over_cells(cells, sizes)
end

-- `resize` edits the sizes of `model`, and `back` turns the indices of the view into those of `model`.
local function derived(model, resize, back)
   return { sizes = edited(model.sizes, resize), cell = function(indices) return model.cell(edited(indices, back)) end }
end

local function narrowed(model, dim, first, length)
   return derived(model, function(sizes) sizes[dim] = length end, function(at) at[dim] = at[dim] + first - 1 end)
end

local function selected(model, dim, index)
   return derived(model, function(sizes) table.remove(sizes, dim) end, function(at) table.insert(at, dim, index) end)
end

-- Each gives a tensor and its model, or nothing where it does not apply.
local VIEWS = {
   function(rng, x, model, dim)
      local first = rng(model.sizes[dim])
      local length = rng(model.sizes[dim] - first + 1)
      return x:narrow(dim, first, length), narrowed(model, dim, first, length)
   end,
   function(rng, x, model, dim)
      local index = rng(model.sizes[dim])
      if #model.sizes > 1 then return x:select(dim, index), selected(model, dim, index) end
   end,
   function(rng, x, model, dim)
      local other = rng(#model.sizes)
      local function swap(list) list[dim], list[other] = list[other], list[dim] end
      return x:transpose(dim, other), derived(model, swap, swap)
   end,
   function(rng, x, model, dim)
      local length, step = rng(model.sizes[dim]), rng(3)
      local windows = math.floor((model.sizes[dim] - length) / step) + 1
      local function resize(sizes) sizes[#sizes + 1], sizes[dim] = length, windows end
      local function back(at) at[dim] = (at[dim] - 1) * step + table.remove(at) end
      return x:unfold(dim, length, step), derived(model, resize, back)
   end,
   function(rng, x, model, dim)
      if model.sizes[dim] > 1 then return end
      local expanded = derived(model, function(sizes) sizes[dim] = rng(3) end, function(at) at[dim] = 1 end)
      return x:expand(unpack(expanded.sizes)), expanded
   end,
   function(_, x, model, dim)
      if model.sizes[dim] == 1 and #model.sizes > 1 then return x:squeeze(dim), selected(model, dim, 1) end
   end,
   function(rng, x, model)
      local count, rows = count_of(model.sizes), rng(4)
      if count % rows ~= 0 or not x:isContiguous() then return end
      return x:view(rows, -1), over_cells(cells_of(model), { rows, count / rows })
   end,
   function(rng, x, model, dim)
      local length = rng(model.sizes[dim])
      local pieces = x:split(length, dim)
      local first = (#pieces - 1) * length + 1
      return pieces[#pieces], narrowed(model, dim, first, model.sizes[dim] - first + 1)
   end,
   function(rng, x, model)
      local key, sizes = {}, model.sizes
      for dim = #sizes, 1, -1 do
         local first, from_end = rng(sizes[dim]), rng { 0, sizes[dim] + 1 }
         if dim > 1 and rng(3) == 1 then
            key[dim], model = first - from_end, selected(model, dim, first)
         else
            key[dim], model = { first - from_end, -1 }, narrowed(model, dim, first, sizes[dim] - first + 1)
         end
      end
      return x[key], model
   end,
   function(_, x, model) return x:clone(), over_values(values_of(model), model.sizes) end,
   function(_, x, model)
      local other_side = x:type():find 'Cuda' and x:short() or x:cuda()
      return other_side, over_values(values_of(model), model.sizes)
   end,
}

local function has_repeats(cells)
   local seen = {}
   for _, cell in ipairs(cells) do
      if seen[cell] then return true end
      seen[cell] = true
   end
   return false
end

local WRITES = {
   function(rng, x, model)
      local value = rng(100)
      x:fill(value)
      for _, cell in ipairs(cells_of(model)) do cell.value = value end
   end,
   function(rng, x, model)
      local indices, value = indices_of(model.sizes, rng(count_of(model.sizes))), rng(100)
      assert.equal(model.cell(indices).value, x[indices])
      x[rng { indices, torch.LongStorage(indices) }], model.cell(indices).value = value, value
   end,
   -- The source may share memory with the target, and then counts as read first.
   function(rng, x, model, pool)
      local cells, candidates = cells_of(model), {}
      for _, other in ipairs(pool) do
         if count_of(other.model.sizes) == #cells then table.insert(candidates, other) end
      end
      if has_repeats(cells) then return end
      local source = rng(candidates)
      x:copy(source.tensor)
      for number, value in ipairs(values_of(source.model)) do cells[number].value = value end
   end,
   function(_, x, model)
      local cells = cells_of(model)
      if has_repeats(cells) then return end
      x:apply(function(value) return 101 - value end)
      for _, cell in ipairs(cells) do cell.value = 101 - cell.value end
   end,
}

local function run_chain(class, seed)
   local rng, sizes, values = support.rng(seed), {}, {}
   for dim = 1, rng(3) do sizes[dim] = rng(5) end
   for number = 1, count_of(sizes) do values[number] = rng(100) end
   local pool = { { tensor = class.Tensor(values):view(unpack(sizes)), model = over_values(values, sizes) } }
   for step = 1, 25 do
      local chosen = pool[math.max(rng(#pool), rng(#pool))]
      if rng(3) == 1 then
         rng(WRITES)(rng, chosen.tensor, chosen.model, pool)
         for _, each in ipairs(pool) do
            support.assert_equal(values_of(each.model), each.tensor, ('seed %d, step %d'):format(seed, step))
         end
      else
         local tensor, model = rng(VIEWS)(rng, chosen.tensor, chosen.model, rng(#chosen.model.sizes))
         if tensor and #model.sizes <= 5 then
            assert.same(model.sizes, tensor:size():totable(), ('seed %d, step %d'):format(seed, step))
            support.assert_equal(values_of(model), tensor, ('seed %d, step %d'):format(seed, step))
            table.insert(pool, { tensor = tensor, model = model })
         end
      end
   end
end

for number, class in ipairs(support.classes 'Byte Float') do
   describe('chains of views and writes from a ' .. class.name, function()
      it('agree with the model', function()
         for seed = 1, 40 do run_chain(class, 1000 * number + seed) end
      end)
   end)
end
