local support = require 'spec.support'

local function says(advice, call, ...)
   support.assert_error(advice, call, ...)
   assert.not_matches('expected arguments', select(2, pcall(call, ...)))
end

describe('an error', function()
   local float, double, long = torch.FloatTensor(2, 2):fill(1), torch.ones(2, 2), torch.LongTensor(2, 2):fill(1)

   it('names the conversion when classes differ', function()
      says('the classes differ: convert argument 2, a torch.DoubleTensor, with :float()',
         function() return float + double end)
      says('convert argument 2, a torch.FloatTensor, with :cuda()', torch.mm, float:cuda(), float)
      says('convert argument 1, a torch.DoubleTensor, with :float()', torch.addmm, double, float, float)
      says('convert argument 2, a torch.DoubleTensor, and argument 3, a torch.LongTensor, with :float()',
         torch.addcmul, float, double, long)
      says('convert argument 2, a torch.FloatTensor, with :cudaBFloat16()', torch.cmul, float:cudaBFloat16(), float)
      says('copy it with :float()', torch.FloatTensor, double)
      says('convert it with :float()', torch.cat, { float, double })
   end)

   it('names the class that indices and masks have', function()
      says('a torch.LongTensor is needed: convert argument 3, a torch.IntTensor, with :long()',
         float.index, float, 1, torch.IntTensor { 1 })
      says('convert argument 2, a torch.FloatTensor, with :byte()', float.maskedFill, float, float, 0)
   end)

   it('still lists the forms when no conversion helps', function()
      support.assert_error('expected arguments', torch.mm, float, 'x')
   end)

   it('names a class that has a missing method', function()
      says('torch.LongTensor does not implement this form of std: convert it with :double()',
         function() return long:std() end)
      says('convert it with :cuda()', function() return float:cudaHalf():inverse() end)
      says('take re(), im() or abs()', torch.floor, float:zfloat())
      says('convert it with :zfloat()', function() return float:fft() end)
   end)

   it('leaves a missing method nil for scripts that test for it', function()
      assert.is_nil(long.std)
      assert.equal('none', long.std and long:std() or 'none')
      assert.is_nil(select(2, pcall(function(name) return long[name] end, 'std')))
      support.assert_error("method 'unheard_of'", function() return long:unheard_of() end)
   end)

   it('gives shapes in the order of the call', function()
      local small, large = torch.ones(3), torch.ones(2, 4)
      says('[3] and [2 x 4]', torch.add, small, large)
      says('[2 x 4] and [3]', torch.add, large, small)
      says('[4 x 1] and [1 x 5]', torch.cmul, torch.ones(4, 1), torch.ones(1, 5))
      says('[2 x 4] and [3 x 3]', large.gather, large, 1, torch.LongTensor(3, 3):fill(1))
   end)

   it('lists the options that there are', function()
      says("unknown option 'axes': expected 'dims' or 'norm'", torch.fftn, float:zfloat(), { axes = 1 })
   end)
end)
