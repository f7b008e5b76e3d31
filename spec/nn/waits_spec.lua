-- Counted by the stand-in driver, whose kernels never answer, so that each wait for a number reaches the driver.
local stand_in = require 'spec.support.stand_in'

describe('on a card', function()
   it('a criterion waits once in forward, and neither it nor a layer waits otherwise', function()
      local said = stand_in.run [[
         require 'nn'
         local F = torch.CudaTensor
         local x, pair = F(6, 4), { F(6, 4), F(6, 4) }
         local function waits(method, layer, ...)
            local before = driver.calls 'cuStreamSynchronize'
            layer[method](layer, ...)
            return driver.calls 'cuStreamSynchronize' - before
         end
         local function expect(wanted, layer, input, target)
            waits('forward', layer:cuda(), input, target)
            local forward, backward = waits('forward', layer, input, target), waits('backward', layer, input, target)
            if forward ~= wanted or backward ~= 0 then say(torch.type(layer) .. ' ' .. forward .. ' ' .. backward) end
         end
         for name in ('Abs MSE SmoothL1 DistKLDiv Margin SoftMargin HingeEmbedding MultiLabelMargin'):gmatch '%S+' do
            expect(1, nn[name .. 'Criterion'](), x, x)
         end
         for _, name in ipairs { 'ClassNLL', 'CrossEntropy', 'MultiMargin' } do
            expect(1, nn[name .. 'Criterion'](), x, F(6))
            expect(1, nn[name .. 'Criterion'](), F(4), 2)
         end
         for _, name in ipairs { 'MarginRanking', 'L1HingeEmbedding', 'CosineEmbedding', 'DistanceRatio' } do
            expect(1, nn[name .. 'Criterion'](), pair, -1)
         end
         expect(1, nn.ClassSimplexCriterion(4), x, F(6))
         expect(0, nn.LookupTable(9, 4), F(6), x)
         for _, layer in ipairs { nn.BatchNormalization(4), nn.PReLU(4), nn.RReLU(), nn.Dropout(), nn.Normalize(3) } do
            expect(0, layer, x, x)
         end
      ]]
      assert.same({}, said)
   end)
end)
