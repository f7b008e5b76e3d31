local support = require 'spec.support'
local equal, fails = support.assert_equal, support.assert_error

describe('totals of integers', function()
   support.each_class('Byte Char Short', function(class)
      local T, greatest = class.Tensor, 2 ^ (class.unsigned and class.bits or class.bits - 1) - 1

      it('are right or an error in ' .. class.name, function()
         local ones, result = T(greatest + 1, 2):fill(1), T { 7 }
         for _, name in ipairs { 'sum', 'cumsum' } do
            fails(':long()', torch[name], result, ones, 1)
            fails(':long()', torch[name], ones:t(), 2)
            if not class.unsigned then fails(':long()', torch[name], T { -greatest, -2 }, 1) end
         end
         fails(':long()', torch.histc, result, ones, 2, 0, 1)
         equal({ 7 }, result)
         ones[1] = 0
         equal(T { { greatest, greatest } }, ones:sum(1))
         equal({ greatest, greatest }, ones:cumsum(1)[greatest + 1])
         assert.same({ class.name, class.name }, { ones:sum(2):type(), ones:cumsum(2):type() })
      end)
   end)

   support.each_class('integer', function(class)
      local T, Float = class.Tensor, support.class(class.cuda and 'Cuda' or 'Float').Tensor

      it('give true means of ' .. class.name, function()
         local x = T { { 100, 101, 127, 127 }, { 1, 0, 0, 0 } }
         equal({ 113.75, 0.25 }, x:mean(2))
         equal({ 50.5, 50.5, 63.5, 63.5 }, Float():mean(x, 1))
         assert.equal(class.cuda and 'torch.CudaDoubleTensor' or 'torch.DoubleTensor', x:mean(1):type())
         fails('truncate', torch.mean, T(), x, 1)
      end)
   end)

   support.each_class('integer Half', function(class)
      it('count ' .. class.name .. ' in Longs, or in any real result that is given', function()
         local x = class.Tensor(1, 70001):fill(1)
         equal(class.Long { 0, 70001 }, x:histc(2, 0, 1))
         equal(class.Long { { 0, 70001 } }, x:bhistc(2, 0, 1))
         assert.equal(class.Long():type(), x:histc():type())
         equal({ 0, 100 }, class.Tensor():histc(x:narrow(2, 1, 100), 2, 0, 1))
      end)
   end)

   support.each_class('Long', function(class)
      it('give the mean of ' .. class.name .. ' where its sum would wrap', function()
         local x = class.Tensor(4):fill(2 ^ 62)
         equal({ 2 ^ 62, 2 ^ 62 }, { x:mean(), x:mean(1)[1] })
      end)
   end)
end)
