-- Tensors with more elements than a 32-bit index can count. Each needs 2 to 4 GB.
local support = require 'spec.support'

local COUNT = 2 ^ 31 + 1000

support.each_class('Byte', function(class)
   describe('a ' .. class.name .. ' of more than 2^31 elements #large', function()
      local x
      before_each(function()
         collectgarbage()
         x = class.Tensor(COUNT):fill(1)
      end)
      after_each(function() x:free() end)

      it('is filled, indexed and summed to its end', function()
         x[COUNT] = 9
         assert.same({ COUNT, 1, 1, 9 }, { x:nElement(), x[2 ^ 31], x[2 ^ 31 + 1], x[-1] })
         assert.equal(COUNT + 8, x:sum())
      end)

      it('has views that start or step past 2^31', function()
         x:narrow(1, 2 ^ 31 + 2, 3):fill(5)
         assert.same({ 1, 5, 5, 5, 1 }, x[{ { 2 ^ 31 + 1, 2 ^ 31 + 5 } }]:totable())
         local far_apart = x:unfold(1, 2, 2 ^ 31 + 3)
         assert.same({ { 1, 5 }, { 1, 1 } }, far_apart:t():clone():totable())
         x:view(-1, 2):select(2, 2):fill(3)
         assert.same({ 1, 3, 1, 3 }, { x[1], x[2], x[-2], x[-1] })
      end)

      it('is copied in and out of order', function()
         x[COUNT - 1], x[COUNT] = 7, 8
         local y = class.Tensor(2, COUNT / 2):copy(x:view(-1, 2):t())
         assert.same({ 1, 7, 1, 8 }, { y[1][1], y[1][-1], y[2][1], y[2][-1] })
         y:zero():copy(x)
         assert.same({ 1, 7, 8 }, { y[1][-1], y[2][-2], y[2][-1] })
      end)

      it('is joined to another', function()
         x[COUNT] = 9
         local y = torch.cat(x, class.Tensor { 5 }, 1)
         assert.same({ COUNT + 1, 9, 5, COUNT + 13 }, { y:nElement(), y[COUNT], y[COUNT + 1], y:sum() })
      end)

      it('crosses to the other side', function()
         x[COUNT] = 9
         local y = class.cuda and x:byte() or x:cudaByte()
         assert.same({ 1, 1, 9 }, { y[1], y[2 ^ 31 + 1], y[COUNT] })
      end)
   end)
end)
