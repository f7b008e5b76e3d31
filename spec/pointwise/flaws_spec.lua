-- Arguments for which an op has no value: an error at once on the host, and at the next wait on a device.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local ZERO = 'integer division by zero'

-- The error comes once, names the op if it comes late, and leaves the device usable.
local function assert_raises(class, op, problem, call)
   if class.cuda then
      call()
      support.assert_error(('an earlier %s failed on the device: %s'):format(op, problem), cutorch.synchronize)
   else
      support.assert_error(problem, call)
   end
   cutorch.synchronize()
end

support.each_class('integer', function(class)
   describe('a zero divisor in ' .. class.name, function()
      local T = class.Tensor

      it('is an error in every division', function()
         local x, y = T { 6, 7 }, T { 2, 0 }
         for _, op in ipairs { 'cdiv', 'cfmod', 'cremainder' } do
            assert_raises(class, op, ZERO, function() x[op](x, y) end)
         end
         assert_raises(class, 'addcdiv', ZERO, function() x:addcdiv(x, y) end)
         assert_raises(class, 'addcdiv', ZERO, function() x:addcdiv(2, x, y) end)
         if not class.cuda then support.assert_equal({ 6, 7 }, x) end
         support.assert_equal({ 0, 0 }, torch.cdiv(y, T { 3, 1 }))
      end)

      it('is an error as a power by a negative number', function()
         assert_raises(class, 'pow', ZERO, function() torch.pow(T { 1, 0 }, -2) end)
         support.assert_equal({ 1, 0 }, torch.pow(T { 1, 3 }, -1))
      end)

      if not class.unsigned then
         it('is an error as a power by a negative element', function()
            local x, y = T { 1, 0 }, T { 3, -1 }
            assert_raises(class, 'cpow', ZERO, function() torch.cpow(x, y) end)
            assert_raises(class, 'pow', ZERO, function() torch.pow(0, y) end)
            support.assert_equal({ 0, 1, 0, -1 }, torch.cpow(T { 0, 0, 2, -1 }, T { 2, 0, -1, -3 }))
         end)
      end
   end)
end)

describe('a zero divisor on a device', function()
   local class, T = support.class 'CudaInt', torch.CudaIntTensor
   local was_on = rcutorch.getFusion()
   after_each(function() rcutorch.setFusion(was_on) end)

   it('is found in any layout, and never beyond the elements', function()
      for _, view in ipairs {
         function(x) return x[1]:narrow(1, 2, 6) end,
         function(x) return x:narrow(2, 2, 37) end,
         function(x) return x:sub(2, 262, 2, 260):t() end,
         function(x) return x[1]:narrow(1, 2, 3):view(1, 3):expand(5, 3) end,
      } do
         local y = view(T(263, 264):zero()):fill(3)
         local x = T(y:size()):fill(7)
         assert.equal(2 * x:nElement(), torch.cdiv(x, y):sum())
         y[y:dim() == 1 and -1 or { -1, -1 }] = 0
         assert_raises(class, 'cdiv', ZERO, function() torch.cdiv(x, y) end)
      end
   end)

   it('is found where a fused step made it, and the other steps still run', function()
      for _, is_on in ipairs { true, false } do
         rcutorch.setFusion(is_on, 1)
         local x, y = T { 8, 9 }, T { 3, 1 }
         assert_raises(class, 'cfmod', ZERO, function() x:cdiv(y):cfmod(y:csub(1)); y:add(5) end)
         support.assert_equal({ 7, 5 }, y)
         support.assert_equal({ 2, 3 }, T { 4, 3 }:cdiv(T { 1, 0 }:add(1)))
      end
   end)

   it('is found in a temporary of a traced function', function()
      local divide = rcutorch.fuse(function(x, y) return torch.cdiv(x, y - 1) end)
      support.assert_equal({ 4, 3 }, divide(T { 8, 9 }, T { 3, 4 }))
      local x, y = T { 8, 9 }, T { 3, 1 }
      assert_raises(class, 'cdiv', ZERO, function() divide(x, y) end)
   end)

   it('is raised by any read of the result', function()
      for _, read in ipairs { T.sum, T.totable, T.float, function(x) return x[1] end } do
         support.assert_error(ZERO, read, T { 8, 9 }:cdiv(T { 1, 0 }))
      end
   end)

   it('gives infinity among floats', function()
      support.assert_equal({ 1 }, torch.CudaTensor { 1 }:cdiv(torch.CudaTensor { 0 }):eq(math.huge))
   end)
end)

support.each_class('float', function(class)
   describe('chances in ' .. class.name, function()
      it('must lie from 0 to 1', function()
         local flips = class.Byte(3)
         for _, bad in ipairs { -0.01, 1.01, 0 / 0, math.huge } do
            local chances = class.Tensor { 0.5, 0.5, bad }
            assert_raises(class, 'bernoulli', 'p must be >= 0 and <= 1', function() flips:bernoulli(chances) end)
         end
         support.assert_equal({ 1, 0, 1 }, flips:bernoulli(class.Tensor { 1, 0, 1 }))
      end)
   end)
end)
