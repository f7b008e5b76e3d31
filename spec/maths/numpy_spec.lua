-- Calls whose results NumPy has given, by spec/fixtures/make_everyday.py, on operands with seeded strides.
-- SPEC_CASES names another file of them.
local support = require 'spec.support'

local FILE = os.getenv 'SPEC_CASES'
-- On a card, nearly every call costs a kernel.
local EVERY = support.gpu and not FILE and 4 or 1

local CLASSES = { [false] = {}, [true] = {} }
for _, class in ipairs(support.classes 'all') do CLASSES[class.cuda][class.type] = class end

local function tensor_of(array, cuda)
   local class, sizes, numbers = CLASSES[cuda][array[1]], array[2], torch.DoubleTensor(array[3])
   if numbers:nElement() == 0 then return class.Tensor() end
   return class.Tensor(unpack(sizes)):copy(class.complex and numbers:view(-1, 2) or numbers)
end

local function set(x, key, value)
   x[key] = value
   return x
end

local function check(case, cuda, rng)
   local code, expected, slack = unpack(case)
   local operands = { torch = torch, set = set }
   for name in ('ikmvwxyz'):gmatch '.' do
      operands[name] = type(case[name]) == 'table' and tensor_of(case[name], cuda) or case[name]
      if type(case[name]) == 'table' and rng(3) > 1 then operands[name] = support.scramble(rng, operands[name]) end
   end
   local results = { setfenv(assert(loadstring('return ' .. code)), operands)() }
   assert.equal(#expected, #results)
   for number, wanted in ipairs(expected) do
      local label, result = 'result ' .. number, results[number]
      if type(wanted) == 'table' then
         local tensor = tensor_of(wanted, cuda)
         assert.equal(tensor:type(), torch.type(result), label)
         support.assert_close(tensor, result, slack * CLASSES[cuda][wanted[1]].tolerance, label)
      elseif type(wanted) == 'boolean' then
         assert.equal(wanted, result, label)
      else
         assert.equal(type(wanted), type(result), label)
         support.assert_close(wanted, result, slack * math.max(CLASSES[cuda][case.x[1]].tolerance, 1e-12), label)
      end
   end
end

describe('as in NumPy', function()
   local number = 0
   for line in io.lines(FILE or 'spec/fixtures/everyday.txt') do
      number = number + 1
      local case, seed = assert(loadstring('return ' .. line))(), number
      local label = ('line %d, %s of %s'):format(number, case[1], (case.x or case.y)[1])
      it(label .. ' on the host', function() check(case, false, support.rng(seed)) end)
      if number % EVERY == 0 then
         it(label .. ' in Cuda classes', function() check(case, true, support.rng(seed)) end)
      end
   end
end)
