local support = require 'spec.support'

support.each_class('Int Half Float', function(class)
   describe('operators on ' .. class.name, function()
      local x, y = class.Tensor { 6, -9 }, class.Tensor { 1, 2 }

      it('take a number on either side, and leave their operands alone', function()
         support.assert_equal(
            { 7, -7, 5, -11, 8, -7, 8, -7, 4, -11, -4, 11, 12, -18, 12, -18, 2, -3, 2, 3, -6, 9, 6, -9 },
            { (x + y):totable(), (x - y):totable(), (x + 2):totable(), (2 + x):totable(), (x - 2):totable(),
               (2 - x):totable(), (x * 2):totable(), (2 * x):totable(), (x / 3):totable(), (x % 4):totable(),
               (-x):totable(), x:totable() })
         assert.equal(class.name, (x + y):type())
      end)

      it('do not divide by a tensor', function()
         support.assert_error('number expected', function() return x / y end)
         support.assert_error('cdiv', function() return x / y end)
         support.assert_error('number expected', function() return x / {} end)
      end)

      it('raise at the line of the script', function()
         support.assert_error('operators_spec.lua:', function() return x + class.Tensor(3) end)
      end)
   end)
end)

support.each_class('Double', function(class)
   it('/ truly divides a ' .. class.name, function()
      assert.equal(49 / 49, (class.Tensor { 49 } / 49)[1])
      assert.equal(5 / 3, (class.Tensor { 5 } / 3)[1])
   end)
end)

support.each_class('complex', function(class)
   it('operators take complex scalars on ' .. class.name, function()
      local z = class.Tensor(1):copy(torch.DoubleTensor { { 1, 2 } })
      support.assert_equal({ 1, 5 }, z + 3i)
      support.assert_equal({ -1, 1 }, 3i - z)
      support.assert_equal({ -4, 2 }, 2i * z)
      support.assert_equal({ 1, -0.5 }, z / 2i)
      support.assert_equal({ 2, 4 }, z + z)
      support.assert_equal({ -1, -2 }, -z)
   end)
end)
