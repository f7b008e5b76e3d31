-- Seeded programs of pointwise calls on views that alias in every way, for comparing runs with and without fusion.
local support = require 'spec.support'

local CLASSES = { 'Cuda', 'Cuda', 'Cuda', 'CudaDouble', 'CudaHalf', 'CudaInt', 'CudaByte', 'ZCuda' }

-- Each takes a generator and three views of one class.
local CALLS = {
   function(rng, x) x:mul(rng() + 0.5) end,
   function(rng, x) x:fill(rng(9)) end,
   function(_, x, y) x:add(y) end,
   function(rng, x, y) x:add(rng(), y) end,
   function(_, x, y, z) x:cmul(y, z) end,
   function(rng, x, y, z) x:addcmul(rng(), y, z) end,
   function(_, x, y, z) x:addcdiv(y, z.tanh and z or torch.bitor(z, 1)) end,
   function(_, x, y) x:neg(y) end,
   function(_, x, y) x:cmax(y) end,
   function(_, x, y) if x.tanh then x:tanh(y) end end,
   function(_, x) if x.sigmoid then x:sigmoid() end end,
   function(_, x, y, z) x:copy(y * 2 + z - y / 3) end,
   function(_, x, y, z) x:copy(y:gt(z)) end,
}

-- Each gives a view of `rows` x `columns` elements.
local VIEWS = {
   function(_, base, rows, columns) return base:narrow(1, 1, rows * columns):view(rows, columns) end,
   function(rng, base, rows, columns) return base:narrow(1, rng(3) * rows * columns + 1, rows * columns) end,
   function(rng, base, rows, columns) return base:narrow(1, rng(5), rows * columns):view(rows, columns) end,
   function(rng, base, rows, columns) return base:view(rows, -1):narrow(2, rng(0, 3) * columns + 1, columns) end,
   function(rng, base, rows, columns) return base:view(rows, -1):narrow(2, rng(3), columns) end,
   function(_, base, rows, columns) return base:narrow(1, 1, rows * columns):view(columns, rows):t() end,
   function(_, base, rows, columns) return base:narrow(1, 1, columns):view(1, -1):expand(rows, columns) end,
   function(rng, base, rows, columns) return base.new(base:storage().new(base:storage(), rng(2), rows * columns)) end,
}

-- Runs program number `seed`, and returns every number that it read on the way or left in its tensors.
return function(seed)
   local rng, seen = support.rng(seed), {}
   local rows, columns = rng(2, 5), rng { 1, 3, 8, 37 }
   local families = {}
   for number = 1, 2 do
      local class, family = support.class(rng(CLASSES)), { bases = {}, views = {} }
      for i = 1, 3 do family.bases[i] = support.random(rng, class, { 4 * rows * columns }) end
      for i = 1, 5 do
         local base = rng(family.bases)
         local make = VIEWS[rng(2) == 1 and 1 or rng(#VIEWS)]
         family.views[i] = make(rng, base, rows, columns)
      end
      family.class, families[number] = class, family
   end

   for _ = 1, rng(3, 10) do
      local family, other, event = families[rng { 1, 1, 2 }], rng(families), rng(24)
      local x = rng(family.views)
      if event == 1 then
         seen[#seen + 1] = support.flat(x)
      elseif event == 2 then
         seen[#seen + 1] = rng(family.bases)[rng(4)]
      elseif event == 3 then
         rng(family.bases)[rng(4)] = rng(9)
      elseif event == 4 then
         local storage = x:storage()
         if pcall(storage.resize, storage, storage:size() + 64) then seen[#seen + 1] = 1 end
      elseif event == 5 then
         family.views[rng(5)] = x + 1
         if seed % 16 == 0 then collectgarbage() end
      elseif event == 6 then
         x:clone():add(1):free()
      elseif event <= 8 and (family.class.complex or not other.class.complex) then
         x:copy(rng(other.views))
      else
         rng(CALLS)(rng, x, rng(family.views), rng(family.views))
      end
   end

   for _, family in ipairs(families) do
      for _, list in ipairs { family.bases, family.views } do
         for _, x in ipairs(list) do seen[#seen + 1] = x:totable() end
      end
   end
   return support.flat(seen)
end
