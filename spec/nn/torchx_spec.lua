local support = require 'spec.support'
require 'torchx'

describe('torchx', function()
   it('finds a value, in all or in each row', function()
      local x = torch.FloatTensor { { 0, 1 }, { 2, 2 }, { 1, 0 } }
      assert.same({ 2, 5 }, torch.find(x, 1))
      assert.same({ 3, 4 }, torch.find(x:t(), 1))
      assert.same({ { 1 }, {}, { 2 } }, torch.find(x, 0, 2))
      assert.same({}, torch.find(x, 7))
      support.assert_error('a dimension can only be 2', torch.find, x, 0, 1)
   end)

   it('joins along the first dimension by default', function()
      local row, result = torch.Tensor { { 1, 2 } }, torch.Tensor()
      assert.same({ { 1, 2 }, { 1, 2 } }, torch.concat { row, row }:totable())
      assert.equal(result, torch.concat(result, { row, row }, 2))
      assert.same({ { 1, 2, 1, 2 } }, result:totable())
   end)

   it('draws categories by their weights', function()
      torch.manualSeed(1)
      local weights = { 0.1, 0, 0.6, 0.3 }
      local draws = torch.AliasMultinomial(torch.FloatTensor(weights)):batchdraw(torch.LongTensor(100, 100))
      for category, weight in ipairs(weights) do
         assert.near(weight, draws:eq(category):sum() / 10000, weight > 0 and 0.02 or 0)
      end
      assert.equal(2, torch.AliasMultinomial(torch.Tensor { 0, 1 }):draw())
   end)
end)
