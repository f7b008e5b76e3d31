local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T, with = torch.DoubleTensor, layers.with
local A, B = T { { 3, 4 }, { 0, 2 } }, T { { 4, 3 }, { 1, 0 } }
local WIDE, ROOT = T { { 1, 2, 3 }, { 4, 5, 6 } }, math.sqrt(25 + 1e-4)

describe('products, distances and scalings', function()
   for number, case in ipairs {
      { nn.MM(), { A, WIDE }, { { 19, 26, 33 }, { 8, 10, 12 } } },
      { nn.MM(true, true), { WIDE, A }, { { 19, 8 }, { 26, 10 }, { 33, 12 } } },
      { nn.MM(true), { A:view(2, 2, 1), B:view(2, 2, 1) }, { { { 24 } }, { { 0 } } } },
      { nn.MM(false, true), { A:view(1, 2, 2), B[1]:view(1, 1, 2) }, { { { 24 }, { 6 } } } },
      { nn.MV(), { WIDE, T { 1, 0, 1 } }, { 4, 10 } },
      { nn.MV(true), { WIDE:view(1, 2, 3), T { { 1, 2 } } }, { { 9, 12, 15 } } },
      {
         with(nn.Bilinear(2, 3, 2), { weight = { 1, 0, 0, 0, 0, 2, 0, 1, 0, 0, 0, 0 }, bias = { 1, 0 } }), { A, WIDE },
         { { 28, 6 }, { 25, 0 } },
      },
      { nn.DotProduct(), { A, B }, { 24, 0 } },
      { nn.DotProduct(), { A[1], B[1] }, { 24 } },
      { nn.CosineDistance(), { A, B }, { 0.96, 0 } },
      { nn.PairwiseDistance(), { A, B }, { math.sqrt(2), math.sqrt(5) } },
      { nn.PairwiseDistance(1), { A[2], B[2] }, { 3 } },
      { nn.PairwiseDistance(1.5), { A[2], B[2] }, { (1 + 2 ^ 1.5) ^ (1 / 1.5) } },
      { with(nn.Cosine(2, 2), { weight = B:totable() }), A, { { 0.96, 0.6 }, { 0.6, 0 } } },
      { with(nn.Cosine(2, 1), { weight = { 4, 3 } }), A[1], { 0.96 } },
      { with(nn.Euclidean(2, 2), { weight = { 0, 3, 0, 2 } }), A, { { 5, 2 }, { 2, 3 } } },
      { with(nn.WeightedEuclidean(2, 1), { weight = { 2, 2 }, diagCov = { 3, 2 } }), A[1], { 5 } },
      { with(nn.Mul(), { weight = { 2 } }), WIDE, WIDE * 2 },
      { with(nn.CMul(3), { weight = { 1, 0, 2 } }), WIDE, { { 1, 0, 6 }, { 4, 0, 12 } } },
      { with(nn.CMul(2, 1), { weight = { 1, 2 } }), WIDE, { { 1, 2, 3 }, { 8, 10, 12 } } },
      { with(nn.CMul(4), { weight = { 1, 2, 3, 4 } }), A, { { 3, 8 }, { 0, 8 } } },
      { with(nn.CAdd(1, 2, 1), { bias = { 1, 2 } }), T(2, 2, 2):zero(), T { { 1, 1 }, { 2, 2 } }:expand(2, 2, 2) },
      { with(nn.Add(3), { bias = { 1, 0, 2 } }), WIDE, { { 2, 2, 5 }, { 5, 5, 8 } } },
      { with(nn.Add(3, true), { bias = { 1 } }), WIDE, WIDE + 1 },
      { with(nn.LinearWeightNorm(2, 1), { v = { 3, 4 }, g = { 10 }, bias = { 1 } }), A, { { 51 }, { 17 } } },
      { with(nn.WeightNorm(nn.Linear(2, 1)), { v = { 3, 4 }, g = { 10 } }), A, { { 250 / ROOT }, { 80 / ROOT } } },
      {
         with(nn.WeightNorm(nn.CMul(2, 2), 2), { v = { 3, 4, 0, 5 }, g = { ROOT, ROOT } }), A, { { 9, 0 }, { 0, 10 } },
      },
      { nn.LayerNormalization(2, 5), A, { { 4, 6 }, { 4, 6 } } },
   } do
      it(('%s computes case %d'):format(torch.type(case[1]), number), function() layers.check(unpack(case)) end)
   end

   it('Maxout takes the largest of its functions', function()
      local layer = nn.Maxout(2, 1, 2)
      with(layer:get(1), { weight = { 1, 0, 0, 1 }, bias = { 2, 0.5 } })
      layers.check(layer, A, { { 5 }, { 2.5 } })
   end)

   it('agree across classes at awkward sizes', function()
      layers.assert_classes(nn.Bilinear(7, 5, 3), layers.random { { 9, 7 }, { 9, 5 } })
      layers.assert_classes(nn.MM(true), layers.random { { 3, 17, 5 }, { 3, 17, 33 } })
      layers.assert_classes(nn.Euclidean(33, 5), layers.random { 7, 33 })
      layers.assert_classes(nn.CMul(1, 5, 1, 3), layers.random { 2, 5, 7, 3 })
   end)

   support.each_class('float', function(class)
      it('have no NaN at distance 0 on ' .. class.name, function()
         local zeros, one = class.Tensor(1, 2):zero(), class.Tensor { 1 }
         for _, layer in ipairs { nn.PairwiseDistance(), nn.PairwiseDistance(0.5), nn.CosineDistance() } do
            support.assert_equal({ 0 }, layer:type(class.name):forward { zeros, zeros })
            support.assert_equal(zeros, layer:backward({ zeros, zeros }, one)[1])
         end
         local layer = with(nn.Euclidean(2, 1), { weight = { 0, 0 } }):type(class.name)
         support.assert_equal(zeros, layer:backward(zeros, one))
      end)
   end)

   it('refuse other sizes', function()
      for _, layer in ipairs { nn.MM(), nn.DotProduct(), nn.PairwiseDistance(), nn.Bilinear(2, 2, 1) } do
         layers.assert_refuses('size mismatch', layer, { WIDE, A })
      end
      for _, layer in ipairs { nn.Cosine(2, 2), nn.Euclidean(2, 2), nn.CMul(2), nn.CAdd(2, 2), nn.Add(2) } do
         layers.assert_refuses('size mismatch', layer, WIDE)
      end
   end)

   it('go between Linear and LinearWeightNorm', function()
      local linear = with(nn.Linear(2, 1), { weight = { 3, 4 }, bias = { 1 } })
      local normed = nn.LinearWeightNorm.fromLinear(linear)
      support.assert_close({ 5 }, normed.g, 1e-12)
      layers.assert_output(normed:toLinear(), A, { { 26 }, { 9 } })
   end)

   it('follow g and v in evaluation too, and share them between clones', function()
      local layer = with(nn.WeightNorm(nn.Linear(2, 1)), { v = { 3, 4 }, g = { 1 } })
      layer:evaluate()
      local clone = layer:clone('weight', 'bias', 'gradWeight', 'gradBias')
      layer.g:fill(ROOT)
      support.assert_close({ 25 }, clone:forward(A[1]), 1e-12)
   end)
end)

describe('nn.Kmeans', function()
   local SAMPLES = T { { 0, 1 }, { 0, 3 }, { 9, 0 } }

   it('gives the nearest centres, and moves them to their means', function()
      local layer = with(nn.Kmeans(3, 2), { weight = { 8, 0, 0, 0, 50, 50 } })
      layers.assert_classes(layer, SAMPLES)
      support.assert_equal({ 2, 2, 1 }, layer:forward(SAMPLES))
      assert.equal(11, layer.loss)
      layer:backward(SAMPLES, layer.output)
      layer:updateParameters(1)
      support.assert_equal({ 9, 0, 0, 2, 50, 50 }, layer.weight)
      support.assert_equal({ 1, 2, 0 }, layer.clusterSampleCount)
   end)

   it('starts from samples', function()
      local layer = nn.Kmeans(3, 2)
      layer:initKmeansPlus(SAMPLES, 1)
      support.assert_equal({ 9, 4 }, layer.weight:sum(1))
      layer:initRandom(T { { 5, 6 } }:expand(3, 2))
      support.assert_equal({ 15, 18 }, layer.weight:sum(1))
   end)
end)
