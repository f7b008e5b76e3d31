-- A card has a strategy for each shape, alignment and type. These draw among them, and compare with the host.
-- SPEC_SEED and SPEC_TRIALS widen the search.
local support = require 'spec.support'

if not support.gpu then return end

local SIZES = { 1, 2, 3, 8, 12, 33, 64, 100, 256, 1025, 4096, 9001, 70000, 600001, 2 ^ 21 }

local function draw_sizes(rng)
   while true do
      local sizes, count = {}, 1
      for dim = 1, rng { 1, 2, 2, 2, 3 } do
         sizes[dim] = rng(SIZES)
         count = count * sizes[dim]
      end
      if count >= 2 ^ 12 and count <= 2 ^ 22 then return sizes end
   end
end

-- Small whole numbers, so that the order of adding does not show. They are contiguous, narrowed or scrambled.
local function draw_tensor(rng, class, sizes)
   local margin, outer = rng { 0, 0, 1, 4 }, { unpack(sizes) }
   outer[#sizes] = outer[#sizes] + margin
   local x = class.Tensor(unpack(outer))
   local numbers = torch.CudaIntTensor(x:nElement(), class.complex and 2 or 1):random(class.unsigned and 0 or -3, 3)
   x = x:copy(numbers):narrow(#sizes, 1 + margin, sizes[#sizes])
   return rng(4) == 1 and support.scramble(rng, x) or x
end

-- Each takes two tensors and a dimension.
local OPS = {
   all = {
      function(x, _, dim) return x:sum(dim) end,
      function(x) return x:sum() end,
      function(x, _, dim) return x:cumsum(dim) end,
      function(x, _, dim) return x:cumsum(x, dim) end,
      function(x, y) return x:dot(y) end,
   },
   real = {
      function(x, _, dim) return x:max(dim) end,
      function(x, _, dim) return x:min(dim) end,
      function(x) return x:cmax(1):min() end,
      function(x, _, dim) return x:clamp(0, 1):mul(2):add(-1):cumprod(dim) end,
   },
   inexact = {
      function(x, _, dim) return x:var(dim, true) end,
      function(x, y) return x:dist(y, 1) end,
      function(x, _, dim) return x:dim() > 1 and x:renorm(2, dim, 30) or x:norm(2, 1) end,
   },
   float = {
      function(x, _, dim) return x:logSoftmax(dim) end,
      function(x, y)
         local row = y:contiguous():view(-1):narrow(1, 1, x:size(x:dim()))
         return x:layerNorm(row, row)
      end,
   },
}

local function assert_agree(expected, actual, tolerance, label)
   if not torch.isTensor(expected) then return support.assert_close(expected, actual, tolerance, label) end
   assert.same(expected:size():totable(), actual:size():totable(), label)
   if actual:type(expected:type()):equal(expected) then return end
   expected, actual = expected:zdouble(), actual:zdouble()
   local worst = (expected - actual):abs():cdiv(expected:abs():cmax(1)):max()
   assert(worst <= tolerance, label .. ' is off by ' .. worst)
end

describe('slice by slice, a card agrees with the host', function()
   local seed = tonumber(os.getenv 'SPEC_SEED' or 1)
   for trial = 1, tonumber(os.getenv 'SPEC_TRIALS' or 60) do
      it('in trial ' .. trial, function()
         local rng = support.rng(1000 * seed + trial)
         local kind = rng { 'all', 'all', 'all', 'real', 'real', 'inexact', 'float' }
         local class
         repeat class = rng(support.classes(kind)) until class.cuda
         local sizes, op = draw_sizes(rng), rng(OPS[kind])
         cutorch.manualSeed(trial)
         local x, y, dim = draw_tensor(rng, class, sizes), draw_tensor(rng, class, sizes), rng(#sizes)
         local label = ('line %d on %s %s along %d'):format(debug.getinfo(op).linedefined, class.name,
            support.geometry(x), dim)
         local expected = { op(x:type(class.host.name), y:type(class.host.name), dim) }
         for i, actual in ipairs { op(x, y, dim) } do assert_agree(expected[i], actual, class.tolerance, label) end
      end)
   end
end)
