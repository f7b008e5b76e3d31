-- Builds every class of nn with seeded arguments, and gives it inputs and gradients that are mostly wrong. A pass may
-- succeed or raise, but the process survives, an error names the layer and is no accident, and a pass that raises has
-- changed no parameter or gradient. SPEC_SEED, SPEC_TRIALS and SPEC_TRACE work as in wrong_arguments_spec.lua.
local support = require 'spec.support'

require 'nn'

local SEED = tonumber(os.getenv 'SPEC_SEED') or 1
local TRIALS = tonumber(os.getenv 'SPEC_TRIALS') or (support.gpu and 1 or 3)
local TRACE = os.getenv 'SPEC_TRACE'

-- Some list here builds each class. Arguments are written as Lua, so that a failing call can be shown.
local ARGUMENTS = {
   '', '2', '0.5', '2, 2', '-1, 1', '2, 2, 2', '2, 2, 2, 2', '2, 2, 2, 2, 2', '2, 2, 1, 1, 1, 1', '2, 2, 2, 2, 2, 2',
   '{ 1, 2 }', 'nn.Linear(2, 2)', 'nn.Linear(2, 2), 1', 'nn.MSECriterion()',
   'torch.ones(2)', 'connections, 2, 2', "2, 'nearest'", 'nn.SpatialMaxPooling(2, 2)',
   'nn.VolumetricMaxPooling(2, 2, 2)',
}
local BAD_NUMBERS = { '0', '-1', '0.5', '0/0', '1/0', '2^53', 'nil', "'x'", '{}' }
local ODDITIES = { 'nil', '1', "'x'", '{}', 'T()', '{ T(), T() }', '{ 1, 2 }', 'torch.ShortTensor(2, 2):fill(1)' }

local function draw_tensor(rng)
   local sizes = {}
   for dim = 1, rng(5) do sizes[dim] = rng { 1, 2, 2, 2, 2, 3, 4 } end
   return ('T(%s):fill(%s)'):format(table.concat(sizes, ', '), rng { 1, 1, 1, 2, 0, 9, '0/0' })
end

local function draw_value(rng)
   local first = draw_tensor(rng)
   return rng {
      first, first, first, first, rng(ODDITIES), ('{ %s, %s }'):format(first, first),
      ('{ %s, %s }'):format(first, rng(2) == 1 and draw_tensor(rng) or rng(ODDITIES)),
   }
end

local function evaluate(source, T)
   local environment = { nn = nn, torch = torch, T = T, connections = nn.tables.full(2, 2) }
   return setfenv(assert(loadstring('return ' .. source)), environment)()
end

local function state_of(layer)
   local parameters, gradients = nn.Module.parameters(layer)
   -- A decorator may have been built around a criterion, which has no parameters to list.
   pcall(function() parameters, gradients = layer:parameters() end)
   local numbers, seen = {}, {}
   for _, list in ipairs { parameters or {}, gradients } do
      for _, x in pairs(list) do
         -- A MapTable makes clones as it goes, which list the same tensors again.
         local text = torch.isTensor(x) and table.concat(support.flat(x), ' ')
         if text and not seen[text] then numbers[#numbers + 1], seen[text] = text, true end
      end
   end
   return table.concat(numbers, ' ')
end

local function fault_in(message)
   if type(message) ~= 'string' then return 'raised a ' .. type(message) end
   return message:match '%C*panic%C*' or message:match '%C*CUDA error%C*' or ('\n' .. message):match '\n(rcutorch/%C*)'
end

-- Gives whether the pass succeeded, and any fault.
local function try(layer, method, input, second)
   local before = state_of(layer)
   local returned, message = pcall(layer[method], layer, input, second)
   -- A bad index on a card is reported here, and its op may have done the rest of its work.
   local waited, late_message = pcall(cutorch.synchronize)
   if returned then return waited, not waited and fault_in(late_message) end
   local is_named = tostring(message):find(torch.type(layer), 1, true)
   return false, fault_in(message) or not is_named and 'names no layer: ' .. message
      or state_of(layer) ~= before and 'changed a parameter, then raised ' .. message
end

local function exercise(rng, construction, faults)
   local class = rng(support.classes 'Float Double')
   if TRACE then io.stderr:write(construction, '\n') end
   local is_built, layer = pcall(function() return evaluate(construction):type(class.name) end)
   if not is_built then
      faults[#faults + 1] = fault_in(layer) and construction .. '\n   ' .. fault_in(layer)
      return
   end
   if layer.modules and #layer.modules == 0 then
      for _ = 1, 2 do pcall(layer.add, layer, nn.Linear(2, 2):type(class.name)) end
   end
   local is_criterion = torch.isTypeOf(layer, 'nn.Criterion')
   for _ = 1, 6 do
      local input = draw_value(rng)
      local second = rng(3) == 1 and input or draw_value(rng)
      for _, method in ipairs { 'forward', 'backward' } do
         local given = (is_criterion or method == 'backward') and input .. ', ' .. second or input
         local text = ('%s:%s(%s) with T = %s'):format(construction, method, given, class.name)
         if TRACE then io.stderr:write(text, '\n') end
         local succeeded, fault = try(layer, method, evaluate(given, class.Tensor))
         if fault then table.insert(faults, text .. '\n   ' .. fault) end
         if not succeeded then break end
      end
   end
end

-- One prints, and the others belong to packages that another spec may have loaded.
local SPARED = { PrintSize = true, gModule = true, ModuleFromCriterion = true, DataParallelTable = true }

local names = {}
for name, class in pairs(nn) do
   if type(class) == 'table' and class.updateOutput and not SPARED[name] then table.insert(names, name) end
end
table.sort(names)

describe('wrong arguments', function()
   for _, name in ipairs(names) do
      it('do no harm to nn.' .. name, function()
         local seed, sound, faults = SEED, {}, {}
         for position = 1, #name do seed = (seed * 257 + name:byte(position)) % 1000000007 end
         for _, arguments in ipairs(ARGUMENTS) do
            sound[#sound + 1] = pcall(evaluate, ('nn.%s(%s)'):format(name, arguments)) and arguments or nil
         end
         assert(#sound > 0, 'no list of ARGUMENTS builds it')
         local rng = support.rng(seed)
         for _ = 1, TRIALS do
            local arguments = sound[rng(math.min(#sound, 3))]
            exercise(rng, ('nn.%s(%s)'):format(name, arguments), faults)
            local spoilt = rng(sound):gsub('%-?[%d.]*%d', function() return rng(3) == 1 and rng(BAD_NUMBERS) end)
            exercise(rng, ('nn.%s(%s)'):format(name, spoilt), faults)
         end
         assert(#faults == 0, table.concat(faults, '\n'))
      end)
   end
end)
