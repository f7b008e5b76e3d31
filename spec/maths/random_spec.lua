local support = require 'spec.support'
local assert_close, assert_equal, assert_error = support.assert_close, support.assert_equal, support.assert_error

-- What Torch7 draws after torch.manualSeed(42): type, method, parameters, values.
local TORCH7 = {
   { 'Double', 'uniform', { -1, 3 }, { 0.49816045723855495, 2.1861719368025661, 2.8028572462499142 } },
   { 'Float', 'uniform', { 0.1, 0.7 }, { 0.32472407817840576, 0.57792580127716064, 0.6704285740852356 } },
   { 'Double', 'normal', { 1, 2 }, { -1.5164248590235236, 3.5310096990644202, 2.2126947938998081 } },
   { 'Float', 'normal', { 0.1, 0.3 }, { -0.27746373414993286, 0.47965148091316223, 0.28190422058105469 } },
   { 'Double', 'logNormal', {}, { 0.21949521219604085, 34.158439953344612, 9.1403144984951386 } },
   { 'Double', 'cauchy', { 1, 2 }, { 0.16818553085654997, 3.6908173386727112, 13.8135406305431 } },
   { 'Double', 'exponential', { 3 }, { 0.15642269424061314, 0.53076684032790533, 1.0033738451541048 } },
   { 'Int', 'geometric', { 0.8 }, { 3, 8, 14 } },
   { 'Byte', 'bernoulli', { 0.7 }, { 1, 0, 0 } },
   { 'Byte', 'random', {}, { 102, 179, 92 } },
   { 'Short', 'random', {}, { 23654, 15795, 860 } },
   { 'Long', 'random', {}, { 1608637542, 3421126067, 4083286876 } },
   { 'Float', 'random', {}, { 14801927, 15351016, 6423145 } },
   { 'Int', 'random', { 10 }, { 3, 8, 7 } },
   { 'Long', 'random', { -50, 50 }, { -12, -18, 44 } },
   { 'Int', 'randperm', { 3 }, { 1, 3, 2 } },
}

local function normal_below(x) return (1 + torch.erf(x / math.sqrt(2))) / 2 end

-- Method, parameters, and the chance of a value up to x.
local CONTINUOUS = {
   { 'uniform', { -1, 3 }, function(x) return (x + 1) / 4 end },
   { 'normal', { 1, 2 }, function(x) return normal_below((x - 1) / 2) end },
   { 'logNormal', { 0.5, 0.25 }, function(x) return normal_below((math.log(x) - 0.5) / 0.25) end },
   { 'exponential', { 3 }, function(x) return 1 - math.exp(-3 * x) end },
   { 'cauchy', { 1, 2 }, function(x) return math.atan((x - 1) / 2) / math.pi + 0.5 end },
}

-- Kolmogorov and Smirnov's test, which a right generator fails once in about 100,000 seeds.
local function assert_distributed(values, chance_up_to)
   table.sort(values)
   local worst = 0
   for rank = 1, #values, 16 do worst = math.max(worst, math.abs(chance_up_to(values[rank]) - rank / #values)) end
   assert.is_true(worst * math.sqrt(#values) < 2.5, 'the distributions are apart by ' .. worst)
end

before_each(function()
   torch.manualSeed(42)
   cutorch.manualSeed(42)
end)

describe('the host generator', function()
   for _, case in ipairs(TORCH7) do
      local type, name, parameters, values = unpack(case)
      it(("draws Torch7's numbers in %s of a %sTensor"):format(name, type), function()
         local x = torch[type .. 'Tensor'](3)
         assert_close(values, x[name](x, unpack(parameters)), 1e-15)
         if type == 'Double' or #parameters > 0 and type ~= 'Float' and name ~= 'randperm' then
            torch.manualSeed(42)
            for _, value in ipairs(values) do assert_close(value, torch[name](unpack(parameters)), 1e-15) end
         end
      end)
   end

   it('fills strided and complex tensors in row-major order', function()
      local want = torch.randn(3, 2)
      torch.manualSeed(42)
      assert_equal(want, torch.DoubleTensor(2, 3):t():normal())
      torch.manualSeed(42)
      assert_equal(want:totable(), torch.ZDoubleTensor(3):normal())
   end)

   it('returns to a state, even between the two halves of a normal pair', function()
      torch.randn(701)
      local state = torch.getRNGState()
      local want = torch.randn(700)
      torch.setRNGState(state)
      assert_equal(want, torch.randn(700))
      assert.equal(5048, state:nElement())
      assert.equal(42, torch.initialSeed())
   end)

   it('refuses a damaged state', function()
      assert_error('wrong size', torch.setRNGState, torch.ByteTensor(8))
      assert_error('Invalid RNG state', torch.setRNGState, torch.getRNGState():fill(1))
      assert_error('is a torch.ByteTensor', torch.setRNGState, torch.getRNGState():int())
   end)

   it('restarts from the seed that seed() returns', function()
      local seed = torch.seed()
      local want = torch.rand(4)
      torch.manualSeed(seed)
      assert_equal(want, torch.rand(4))
   end)

   it('is independent of a torch.Generator, which can be saved', function()
      local generator = torch.Generator()
      torch.manualSeed(generator, 42)
      local own = torch.rand(generator, 5)
      assert_equal(own, torch.rand(5))
      local copy = torch.deserialize(torch.serialize(generator))
      assert.equal('torch.Generator', torch.type(copy))
      assert_equal(torch.CudaTensor(5):normal(generator), torch.CudaTensor(5):normal(copy))
   end)
end)

describe("a device's generator", function()
   it('starts with the known answer of Philox-4x32-10, on either back end', function()
      cutorch.manualSeed(0)
      assert_equal({ 0x6627e8, 0xe169c5, 0xbc57ac, 0x9b00db }, torch.CudaTensor(4):uniform():mul(2 ^ 24))
   end)

   it('gives an element the same value whatever the size, shape and alignment', function()
      local long = torch.CudaTensor(9001):normal()
      local shifted = torch.CudaTensor(4100):narrow(1, 2, 4099)
      for _, x in ipairs { torch.CudaTensor(1), shifted, torch.CudaTensor(7, 5):t() } do
         cutorch.manualSeed(42)
         assert_equal(long:narrow(1, 1, x:nElement()):totable(), x:normal())
      end
   end)

   it('moves on with each fill, and returns to a state or a seed', function()
      local function draw() return torch.CudaTensor(6):uniform():totable() end
      local first, state, second = draw(), cutorch.getRNGState(), draw()
      assert.not_same(first, second)
      cutorch.setRNGState(state)
      assert.same(second, draw())
      cutorch.manualSeedAll(42)
      assert.same(first, draw())
      for _, reseed in ipairs { cutorch.seed, cutorch.seedAll } do
         local seed, values = reseed(), draw()
         assert.equal(seed, cutorch.initialSeed())
         cutorch.manualSeed(seed)
         assert.same(values, draw())
      end
      assert_error('wrong size', cutorch.setRNGState, torch.getRNGState())
   end)

   it('takes no notice of a device after the arguments, as cutorch took none', function()
      local state, first = cutorch.getRNGState(1), torch.CudaTensor(6):uniform():totable()
      cutorch.setRNGState(state, 1)
      assert.same(first, torch.CudaTensor(6):uniform():totable())
   end)

   it('never rounds a uniform number up to its bound', function()
      assert.is_true(math.max(unpack(torch.CudaHalfTensor(4000):uniform(1, 1.01):totable())) < 1.01)
      assert_equal({ 2, 2 }, torch.CudaTensor(2):uniform(2, 2))
   end)
end)

support.each_class('float ZFloat', function(class)
   describe(class.name, function()
      for _, case in ipairs(CONTINUOUS) do
         it(case[1] .. ' follows its distribution', function()
            local x = class.Tensor(10001)
            assert_distributed(support.flat(x[case[1]](x, unpack(case[2]))), case[3])
         end)
      end
   end)
end)

support.each_class('Byte Long Half Float', function(class)
   describe(class.name, function()
      it('draws whole numbers evenly, bounds included', function()
         support.assert_frequencies({ [3] = 0.25, [4] = 0.25, [5] = 0.25, [6] = 0.25 }, class.Tensor(8001):random(3, 6))
      end)

      it('flips with a chance, or with one for each element', function()
         support.assert_frequencies({ [0] = 0.7, [1] = 0.3 }, class.Tensor(8001):bernoulli(0.3))
         assert_equal({ 0, 1 }, { class.Tensor(1):bernoulli(0)[1], class.Tensor(1):bernoulli(1)[1] })
         local chances = (class.cuda and torch.CudaTensor or torch.FloatTensor) { { 0, 0.8, 1 } }:expand(4000, 3)
         local flips = class.Tensor(4000, 3):bernoulli(chances)
         for column, shares in ipairs { { [0] = 1 }, { [0] = 0.2, [1] = 0.8 }, { [1] = 1 } } do
            support.assert_frequencies(shares, flips:select(2, column))
         end
      end)

      it("counts trials by Torch7's p on the host, and by cutorch's on a device", function()
         local trials = class.Tensor(8001):geometric(class.cuda and 0.25 or 0.75):clamp(0, 3)
         support.assert_frequencies({ 0.25, 0.1875, 0.5625 }, trials)
      end)

      it('permutes', function()
         for _, n in ipairs { 1, 2, 33, class.type == 'Byte' and 255 or 1025 } do
            local values = class.Tensor():randperm(n):totable()
            assert.equal(n, #values)
            table.sort(values)
            for rank, value in ipairs(values) do assert.equal(rank, value) end
         end
      end)
   end)
end)

describe('random functions', function()
   it('make every permutation equally likely', function()
      for _, x in ipairs { torch.IntTensor(), torch.CudaIntTensor() } do
         local orders = {}
         for i = 1, 600 do orders[i] = tonumber(table.concat(x:randperm(3):totable())) end
         local sixth = 1 / 6
         local shares = { [123] = sixth, [132] = sixth, [213] = sixth, [231] = sixth, [312] = sixth, [321] = sixth }
         support.assert_frequencies(shares, orders)
      end
   end)

   it('reach across the whole range of a Long on a device', function()
      local values = torch.CudaLongTensor(4000):random(-2 ^ 63 + 1024, 2 ^ 63 - 1024):totable()
      assert_distributed(values, function(x) return x / 2 ^ 64 + 0.5 end)
   end)

   it('refuse bad parameters and change nothing', function()
      for _, x in ipairs { torch.FloatTensor { 7 }, torch.CudaTensor { 7 } } do
         assert_error('standard deviation must be strictly positive', x.normal, x, 0, 0)
         assert_error('must be finite', x.uniform, x, 0 / 0, 1)
         assert_error('lambda must be strictly positive', x.exponential, x, -1)
         assert_error('p must be >= 0 and <= 1', x.bernoulli, x, 1.5)
         assert_error('p must be > 0 and < 1', x.geometric, x, 1)
         assert_error('upper bound 2 is below lower bound 3', x.random, x, 3, 2)
         assert_error('n must be strictly positive', x.randperm, x, 0)
         assert_error('cannot hold every number up to 16777217', x.randperm, x, 2 ^ 24 + 1)
         assert_error('sizes do not match', x.bernoulli, x, x.new(2))
         assert_equal({ 7 }, x)
      end
      assert_error('p must be >= 0 and <= 1', torch.bernoulli, torch.ByteTensor(1), torch.FloatTensor { 2 })
   end)
end)

describe('host draws', function()
   it('stay below the upper end of uniform, and are otherwise the doubles rounded', function()
      for _, case in ipairs {
         { 'Float', 0, 1, 1 - 2 ^ -24 }, { 'Half', 0, 1, 1 - 2 ^ -11 }, { 'Half', -2, -1, -1 - 2 ^ -10 },
      } do
         local stem, low, high, below = unpack(case)
         torch.manualSeed(293)
         local rounded = torch.Tensor(8198):uniform(low, high):type('torch.' .. stem .. 'Tensor')
         assert.equal(high, rounded:max())
         torch.manualSeed(293)
         support.assert_equal(rounded:cmin(below), rounded.new(8198):uniform(low, high))
      end
      for _ = 1, 50 do assert.equal(2 ^ 52, torch.uniform(2 ^ 52, 2 ^ 52 + 1)) end
   end)

   it('cover a range of whole numbers that is wider than 32 bits', function()
      torch.manualSeed(1)
      local quarters = torch.LongTensor(2000):random(0, 2 ^ 42 - 1):div(2 ^ 40)
      support.assert_frequencies({ [0] = 0.25, 0.25, 0.25, 0.25 }, quarters)
   end)

   it('come from the generator that is assigned to torch._gen', function()
      local default, own = torch._gen, torch.Generator()
      finally(function() torch._gen = default end)
      torch.manualSeed(42)
      torch.manualSeed(own, 5489)
      torch._gen = own
      -- The first two words of MT19937 under its standard seed.
      assert.same({ 3499211612, 581869302 }, { torch.random(), torch.random(own) })
      support.assert_error('torch.Generator expected', function() torch._gen = 3 end)
      assert.equal(own, torch._gen)
      torch._gen = default
      assert.equal(43, torch.random(100))
   end)
end)
