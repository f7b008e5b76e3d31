local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T, Long, exp, log, max = torch.DoubleTensor, torch.LongTensor, math.exp, math.log, math.max

local function check(criterion, input, target, expected)
   layers.check(criterion, input, expected, { target = target })
end

local function summing(criterion)
   criterion.sizeAverage = false
   return criterion
end

local function sum_of(x, target, term)
   local sum, targets = 0, support.flat(target)
   for i, value in ipairs(support.flat(x)) do sum = sum + term(value, targets[i], i) end
   return sum
end

local function binary(p, t) return -t * log(p) - (1 - t) * log(1 - p) end

local SCORES, SIGNS = T { { -1.5, 0.25, 2 }, { 0.75, -0.5, 1.25 } }, T { { 1, -1, 1 }, { -1, 1, -1 } }
local CHANCES, LABELS = T { { 0.125, 0.5, 0.75 }, { 0.875, 0.25, 0.375 } }, T { { 0, 1, 0.25 }, { 1, 0, 0.5 } }
local WEIGHTS = T { 0.5, 2, 3 }

local function weight_at(i) return WEIGHTS[(i - 1) % 3 + 1] end

describe('criteria of single elements', function()
   local ROWS = {
      { 'AbsCriterion', SCORES, LABELS, function(x, t) return math.abs(x - t) end },
      { 'MSECriterion', SCORES, LABELS, function(x, t) return (x - t) ^ 2 end },
      { 'SmoothL1Criterion', SCORES, LABELS, function(x, t)
         return math.abs(x - t) < 1 and (x - t) ^ 2 / 2 or math.abs(x - t) - 0.5
      end },
      { 'DistKLDivCriterion', SCORES, LABELS, function(x, t) return t > 0 and t * (log(t) - x) or 0 end },
      { 'SoftMarginCriterion', SCORES, SIGNS, function(x, t) return log(1 + exp(-x * t)) end },
      { 'MarginCriterion', SCORES, SIGNS, function(x, t) return max(0, 1.5 - x * t) end, 1.5 },
      { 'HingeEmbeddingCriterion', SCORES, SIGNS, function(x, t) return t == 1 and x or max(0, 1 - x) end },
      { 'BCECriterion', CHANCES, LABELS, binary },
      { 'BCECriterion', CHANCES, LABELS, function(x, t, i) return weight_at(i) * binary(x, t) end, WEIGHTS },
      { 'MultiLabelSoftMarginCriterion', SCORES, LABELS, function(x, t, i)
         return weight_at(i) * binary(1 / (1 + exp(-x)), t)
      end, WEIGHTS },
      { 'WeightedMSECriterion', SCORES, LABELS, function(x, t, i) return (x - weight_at(i) * t) ^ 2 end, WEIGHTS },
   }
   for _, row in ipairs(ROWS) do
      local name, input, target, term, argument = unpack(row)
      it(name, function()
         check(nn[name](argument), input, target, sum_of(input, target, term) / 6)
         check(summing(nn[name](argument)), input[1], target[1]:view(3), sum_of(input[1], target[1], term))
         layers.assert_refuses('size mismatch', nn[name](argument), input, target[1])
      end)
   end

   it('take a target of another shape', function()
      check(nn.MSECriterion(), T { { 1 }, { 2 } }, T { 0, 0 }, 2.5)
      check(nn.HingeEmbeddingCriterion(2), T { 0.5, 3 }, -1, 0.75)
   end)

   it('add halves up in floats', function()
      for _, class in ipairs(support.classes 'Half') do
         local x = class.Tensor(3000):fill(300)
         assert.equal(90000, nn.MSECriterion():type(class.name):forward(x, x:clone():zero()))
      end
   end)

   it('BCECriterion is finite at 0 and 1, and refuses what lies beyond', function()
      for _, class in ipairs(support.classes 'Float Double') do
         local criterion, x = nn.BCECriterion():type(class.name), class.Tensor { 0, 1 }
         support.assert_close({ 0, 12 * log(10) }, { criterion:forward(x, x), criterion:forward(x, 1 - x) }, 1e-6)
         support.assert_close({ -5e11, 5e11 }, criterion:backward(x, 1 - x), 1e-6)
         support.assert_error('between 0~1, but got 1.5', criterion.forward, criterion, x + 0.5, x)
      end
   end)

   it('those of scores are accurate at any size', function()
      local x = T { -1000, 1000 }
      assert.equal(1000, nn.MultiLabelSoftMarginCriterion():forward(x, T { 1, 0 }))
      assert.equal(500, nn.SoftMarginCriterion():forward(x, T { 1, 1 }))
   end)

   it('L1Cost', function() check(nn.L1Cost(), SCORES, 0, 6.25) end)

   it('SpatialAutoCropMSECriterion', function()
      local target = torch.range(1, 12):view(1, 3, 4)
      check(nn.SpatialAutoCropMSECriterion(), T { { { 5, 10 } } }, target, 5)
      layers.assert_refuses('cannot be cropped', nn.SpatialAutoCropMSECriterion(), T(1, 4, 4), target)
   end)

   it('ClassSimplexCriterion', function()
      local criterion, height = nn.ClassSimplexCriterion(3), math.sqrt(0.75)
      support.assert_close({ { 1, 0, 0 }, { -0.5, height, 0 }, { -0.5, -height, 0 } }, criterion.simplex, 1e-15)
      check(criterion, T { 1, 0, 3 }, 1, 3)
      check(criterion, T { { 1, 0, 0 }, { 0, 0, 0 } }, Long { 1, 3 }, 1 / 6)
      support.assert_equal({ 3, 1 }, criterion:getTopPrediction(T { { 0, -1, 0 }, { 2, 1, 0 } }))
      local corners = nn.ClassSimplexCriterion(6).simplex
      support.assert_close(torch.eye(6) * 1.2 - 0.2, corners * corners:t(), 1e-14)
      layers.assert_refuses('4 is not between 1 and 3', criterion, T(3):zero(), 4)
   end)
end)

describe('criteria of classes', function()
   it('ClassNLLCriterion', function()
      check(nn.ClassNLLCriterion(), SCORES, Long { 1, 3 }, 0.125)
      check(nn.ClassNLLCriterion(WEIGHTS), SCORES, T { { 1 }, { 3 } }, (0.75 - 3.75) / 3.5)
      check(nn.ClassNLLCriterion(WEIGHTS, false), SCORES[1], 3, -6)
      check(nn.ClassNLLCriterion(nil, true, 0), SCORES, Long { 0, 2 }, 0.5)
      check(nn.ClassNLLCriterion(), SCORES, Long { -100, -100 }, 0)
      assert.same({ -3, 3.5 }, { nn.ClassNLLCriterion(WEIGHTS, false):forward(SCORES, Long { 1, 3 }) })
   end)

   it('SpatialClassNLLCriterion', function()
      local input = torch.range(1, 12):view(2, 3, 1, 2)
      local target = Long { { { 1, 3 } }, { { 2, 2 } } }
      check(nn.SpatialClassNLLCriterion(WEIGHTS), input, target, -(0.5 + 18 + 18 + 20) / 7.5)
      layers.assert_refuses('height and width', nn.SpatialClassNLLCriterion(), input, Long(2, 2, 1):fill(1))
   end)

   it('CrossEntropyCriterion', function()
      local function loss(row, class) return log(sum_of(row, row, exp)) - row[class] end
      local first, second = loss(SCORES[1], 2), loss(SCORES[2], 3)
      check(nn.CrossEntropyCriterion(), SCORES, Long { 2, 3 }, (first + second) / 2)
      check(nn.CrossEntropyCriterion(WEIGHTS), SCORES:view(2, 3, 1, 1), T { 2, 3 }, (2 * first + 3 * second) / 5)
      check(summing(nn.CrossEntropyCriterion()), SCORES, Long { 2, 3 }, first + second)
      check(nn.CrossEntropyCriterion(), SCORES:narrow(1, 1, 1), Long { 2 }, first)
      check(nn.CrossEntropyCriterion(), SCORES[1], 2, first)
      local inner = nn.CrossEntropyCriterion()
      summing(inner.nll)
      check(inner, SCORES, Long { 2, -100 }, first)
   end)

   it('agree on every class at awkward sizes', function()
      local rng = support.rng(2)
      for _, sizes in ipairs { { 1, 1 }, { 3, 1001 }, { 5, 2104 }, { 2500, 6 }, { 2, 3, 31, 37 } } do
         local input, classes = layers.random(sizes, -3, 3, rng), table.remove(sizes, 2)
         local options = { target = support.random(rng, support.class 'Long', sizes, 1, classes) }
         local weights = layers.random({ classes }, 0.5, 1, rng)
         for _, name in ipairs(#sizes > 1 and { 'SpatialClassNLL' } or { 'ClassNLL', 'CrossEntropy' }) do
            layers.assert_classes(nn[name .. 'Criterion'](weights, false), input, options)
            layers.assert_classes(nn[name .. 'Criterion'](), input, options)
         end
      end
   end)

   it('MultiMarginCriterion', function()
      check(nn.MultiMarginCriterion(), SCORES, Long { 2, 3 }, (2.75 + 0.5) / 6)
      local squares = 2 * (0.25 ^ 2 + 3.75 ^ 2) + 3 * (1.5 ^ 2 + 0.25 ^ 2)
      check(nn.MultiMarginCriterion(2, WEIGHTS, 2), SCORES, T { 2, 3 }, squares / 6)
      check(summing(nn.MultiMarginCriterion()), SCORES[1], 1, (2.75 + 4.5) / 3)
      for _, sizes in ipairs { { 300, 3 }, { 5, 70 }, { 2, 2500 } } do
         local x, target, sum = layers.random(sizes, -2, 2), Long(sizes[1]):random(sizes[2]), 0
         for row = 1, sizes[1] do sum = sum + (x[row] - x[row][target[row]] + 1):cmax(0):pow(2):sum() - 1 end
         local slopes = nn.MultiMarginCriterion(2):backward(x, target)
         for _, class in ipairs(support.classes 'Double') do
            local criterion, input = nn.MultiMarginCriterion(2):type(class.name), x:type(class.name)
            support.assert_close(sum / x:nElement(), criterion:forward(input, target), 1e-12)
            support.assert_close(slopes, criterion:backward(input, target), 1e-12)
         end
      end
   end)

   it('MultiLabelMarginCriterion', function()
      local target = Long { { 3, 1, 0, 2, 0 }, { 0, 0, 0, 0, 0 }, { 5, 5, 2, 0, 0 }, { 1, 2, 3, 4, 5 } }
      local input, sums = layers.random({ 4, 5 }, -2, 2), {}
      for row, labels in ipairs { { 3, 1 }, {}, { 5, 5, 2 }, { 1, 2, 3, 4, 5 } } do
         local is_label = {}
         for _, label in ipairs(labels) do is_label[label] = true end
         sums[row] = 0
         for _, label in ipairs(labels) do
            sums[row] = sums[row] + sum_of(input[row], input[row], function(x, _, class)
               return is_label[class] and 0 or max(0, 1 - input[row][label] + x) / 5
            end)
         end
      end
      check(nn.MultiLabelMarginCriterion(), input, target, T(sums):mean())
      check(summing(nn.MultiLabelMarginCriterion()), input[3], target[3]:double(), sums[3])
   end)

   it('MultiLabelMarginCriterion agrees across classes, with long lists too', function()
      local rng = support.rng(4)
      for _, sizes in ipairs { { 11, 1 }, { 19, 70 }, { 3, 1300 } } do
         local target = support.random(rng, support.class 'Long', sizes, 1, sizes[2])
         for row = 2, sizes[1] do target[row][rng(math.min(sizes[2], 60))] = 0 end
         -- In steps that every class holds, and that put no pair on the corner.
         local x = layers.random(sizes, -5, 5):round():mul(0.375)
         layers.assert_classes(nn.MultiLabelMarginCriterion(), x, { target = target })
      end
   end)

   it('refuse a target out of range, and give no gradient that could train', function()
      for _, name in ipairs { 'ClassNLL', 'CrossEntropy', 'MultiMargin', 'MultiLabelMargin' } do
         for _, bad in ipairs { 4, -1, name ~= 'MultiLabelMargin' and 0 or nil } do
            for _, class in ipairs(support.classes 'Float') do
               local criterion, x = nn[name .. 'Criterion']():type(class.name), SCORES:type(class.name)
               local target = class.Tensor(name == 'MultiLabelMargin' and { { 1, 0, 0 }, { bad, 0, 0 } } or { 1, bad })
               support.assert_error(bad .. ' is not between 1 and 3', criterion.forward, criterion, x, target)
               support.assert_error(bad .. ' is not between 1 and 3', function()
                  criterion:backward(x, target)
                  cutorch.synchronize()
               end)
               assert.same({ 0, 0 }, { criterion.output, criterion.gradInput:norm() })
            end
         end
      end
   end)

   it('refuse other numbers of targets and of weights', function()
      for _, criterion in ipairs { nn.ClassNLLCriterion(), nn.CrossEntropyCriterion(), nn.MultiMarginCriterion() } do
         layers.assert_refuses('2 targets expected', criterion, SCORES, Long { 1, 2, 3 })
      end
      layers.assert_refuses('weights is [2]', nn.ClassNLLCriterion(T(2)), SCORES, Long { 1, 2 })
   end)
end)

describe('criteria of pairs', function()
   local pair = { SCORES[1], SCORES[2] }

   it('MarginRankingCriterion', function()
      check(nn.MarginRankingCriterion(0.5), pair, T { 1, 1, -1 }, (2.75 + 0 + 1.25) / 3)
      check(summing(nn.MarginRankingCriterion()), { T { 1 }, T { 3 } }, 1, 3)
      layers.assert_refuses('size mismatch', nn.MarginRankingCriterion(), pair, T { 1 })
   end)

   it('L1HingeEmbeddingCriterion', function()
      check(nn.L1HingeEmbeddingCriterion(), pair, 1, 3.75)
      check(nn.L1HingeEmbeddingCriterion(5), pair, -1, 1.25)
      check(nn.L1HingeEmbeddingCriterion(), pair, -1, 0)
   end)

   it('CosineEmbeddingCriterion', function()
      local input = { T { { 1, 0 }, { 2, 0 }, { 0, 1 } }, T { { 3, 4 }, { 4, 3 }, { 4, -3 } } }
      check(nn.CosineEmbeddingCriterion(0.25), input, T { 1, -1, -1 }, (0.4 + 0.55) / 3)
      check(nn.CosineEmbeddingCriterion(), { input[1][2], input[2][2] }, -1, 0.8)
      layers.assert_refuses('table of 2 items', nn.CosineEmbeddingCriterion(), { input[1] }, 1)
   end)

   it('DistanceRatioCriterion', function()
      local sum = sum_of(pair[1], pair[2], function(x, y) return log(1 + exp(x - y)) end)
      check(nn.DistanceRatioCriterion(), pair, 0, sum / 3)
   end)
end)

describe('criteria of criteria', function()
   local x, zeros = T { 1, -3 }, T { 0, 0 }

   it('MultiCriterion', function()
      check(nn.MultiCriterion():add(nn.MSECriterion(), 0.5):add(nn.AbsCriterion()), x, zeros, 2.5 + 2)
   end)

   it('ParallelCriterion', function()
      local criterion = nn.ParallelCriterion():add(nn.MSECriterion(), 2):add(nn.ClassNLLCriterion(), 0.5)
      check(criterion, { x, x }, { zeros, 2 }, 10 + 1.5)
      check(nn.ParallelCriterion(true):add(nn.MSECriterion()):add(nn.AbsCriterion()), { x, x }, zeros, 7)
      local place = 'In 2 criterion of nn.ParallelCriterion:\nIn updateOutput of nn.ClassNLLCriterion'
      support.assert_error(place, criterion.forward, criterion, { x, x }, { zeros, 3 })
   end)

   it('ModuleCriterion', function()
      check(nn.ModuleCriterion(nn.MSECriterion(), nn.Square(), nn.AddConstant(1)), x, zeros, 32)
      local criterion = nn.ModuleCriterion(nn.ClassNLLCriterion(), nil, nn.AddConstant(1), false):float()
      assert.equal(3, criterion:forward(x:float(), T { 1 }))
   end)

   it('CriterionTable', function()
      local layer = nn.CriterionTable(nn.MSECriterion()):float()
      local input = { x:float(), zeros:float() }
      assert.equal(5, layer:forward(input))
      support.assert_equal({ 1, -3 }, layer:backward(input)[1])
   end)
end)
