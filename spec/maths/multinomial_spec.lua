local support = require 'spec.support'
local assert_equal, assert_error = support.assert_equal, support.assert_error
local assert_frequencies = support.assert_frequencies

before_each(function()
   torch.manualSeed(42)
   cutorch.manualSeed(42)
end)

describe('multinomial on the host', function()
   it('picks what Torch7 picks from the same seed', function()
      local weights = torch.DoubleTensor { 1, 2, 3, 4, 0, 5 }
      assert_equal({ 3, 6, 6, 2, 6, 6, 4, 4 }, torch.multinomial(weights, 8, true))
      assert_equal({ 2, 4, 3, 1, 6 }, torch.multinomial(weights, 5))
   end)
end)

support.each_class('float', function(class)
   describe(class.name .. ' multinomial', function()
      it('draws each row by its weights, and never a category without weight', function()
         local picks = class.Tensor { { 0, 7 }, { 2, 0 }, { 6, 0 }, { 0, 0 } }:t():multinomial(5001, true)
         assert.equal(class.Long():type(), picks:type())
         assert.same({ 2, 5001 }, picks:size():totable())
         assert_frequencies({ [2] = 0.25, [3] = 0.75 }, picks[1])
         assert_frequencies({ 1 }, picks[2])
      end)

      it('draws from what is left when there is no replacement', function()
         local picks = torch.multinomial(class.Tensor { { 1, 0, 2, 5 } }:expand(3000, 4), 2)
         local function pair(first, second) return first / 8 * second / (8 - first) end
         assert_frequencies({
            [13] = pair(1, 2), [14] = pair(1, 5), [31] = pair(2, 1),
            [34] = pair(2, 5), [41] = pair(5, 1), [43] = pair(5, 2),
         }, picks:select(2, 1) * 10 + picks:select(2, 2))
      end)

      it('writes into a strided result', function()
         local result = class.Long(2, 2):zero()
         assert.equal(2, torch.multinomial(result:select(2, 2), class.Tensor { 0, 0, 1 }, 2, true):nElement())
         assert_equal({ 0, 3, 0, 3 }, result)
      end)

      it('refuses what is no distribution', function()
         assert_error('a probability is -1', torch.multinomial, class.Tensor { 2, -1 }, 1)
         assert_error('a probability is NaN', torch.multinomial, class.Tensor { 2, 0 / 0 }, 1)
         assert_error('is infinite', torch.multinomial, class.Tensor { 2, math.huge }, 1)
         assert_error('sum of probabilities <= 0', torch.multinomial, class.Tensor { { 1, 1 }, { 0, 0 } }, 1)
         assert_error('from 2 possible categories', torch.multinomial, class.Tensor { 1, 0, 1 }, 3)
         assert_error('cannot sample 0', torch.multinomial, class.Tensor { 1 }, 0)
         assert_error('1 or 2 dimensions', torch.multinomial, class.Tensor(), 1)
      end)

      it('draws by its weights through alias tables', function()
         local state = torch.multinomialAliasSetup(class.Tensor { 5, 0, 1, 2 })
         local picks = class.Long(50, 101)
         assert.equal(picks, torch.multinomialAlias(picks, state))
         assert_frequencies({ 0.625, nil, 0.125, 0.25 }, picks)
         assert.equal(state, torch.multinomialAliasSetup(class.Tensor { 3 }, state))
         assert_frequencies({ 1 }, torch.multinomialAlias(picks, state))
         assert_error('multinomialAliasSetup', torch.multinomialAlias, picks, { state[2], state[1] })
      end)
   end)
end)

support.each_class('Double', function(class)
   describe(class.name, function()
      it('can draw every category without replacement, however uneven the weights', function()
         local weights = class.Tensor():logspace(-150, 150, 301)
         assert_equal(class.Long():range(1, 301), (torch.multinomial(weights, 301):sort()))
      end)

      it('has alias tables that give each category exactly its share', function()
         local rng = support.rng(1)
         for _, count in ipairs { 2, 3, 4, 7, 8, 33, 1025 } do
            for _, power in ipairs { 0, 1, 20, 'whole' } do
               local weights, total, shares = {}, 0, {}
               for i = 1, count do
                  weights[i] = i == 2 and 1 or power == 'whole' and rng(0, 3) or rng() ^ power
                  total, shares[i] = total + weights[i], 0
               end
               local state = torch.multinomialAliasSetup(class.Tensor(weights))
               local aliases = (state[1] + (class.cuda and 1 or 0)):totable()
               for slot, keep in ipairs(state[2]:totable()) do
                  assert.is_true(keep >= 0 and keep <= 1)
                  shares[slot] = shares[slot] + keep * total / count
                  shares[aliases[slot]] = shares[aliases[slot]] + (1 - keep) * total / count
               end
               support.assert_close(weights, shares, 1e-11)
            end
         end
      end)
   end)
end)
