-- Calls every method and function with seeded arguments that are mostly wrong. A call may succeed or raise, but
-- the process survives, no error is an accident, and a call that raises has changed none of its arguments.
-- SPEC_SEED and SPEC_TRIALS widen the search, and SPEC_TRACE shows each call before it is made.
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local SEED = tonumber(os.getenv 'SPEC_SEED') or 1
-- On a card, each call that succeeds costs a kernel.
local TRIALS = tonumber(os.getenv 'SPEC_TRIALS') or (support.gpu and 1 or 3)
local TRACE = os.getenv 'SPEC_TRACE'

local function set_of(words)
   local set = {}
   for word in words:gmatch '%S+' do set[word] = true end
   return set
end

-- These, and the setters, would change the process for the specs that follow, print, or run a file.
local SPARED = set_of 'class newmetatable metatype deviceReset reserveStreams reserveBlasHandles _sleep include profile'

local function is_spared(name) return SPARED[name] or name:find '^set.' end

-- These call methods of whatever they are given, so Lua's own errors are theirs too.
local DUCK_TYPED = set_of 'read write readBool writeBool writeObject'

-- Arguments are written as Lua, so that a failing call can be shown. T and S are the class's constructors.
local SOURCES = {
   integer = { '1', '1', '1', '2', '2', '3', '4', '0', '-1', '2^53', '-2^53', '2^62', '0/0' },
   number = { '1', '2', '0.5', '0', '-1', '300', '2^53', '-2^63', '0/0', '1/0', '-1/0', '5LL' },
   boolean = { 'true', 'false' },
   string = { "''", "'U'", "'L'", "'V'", "'N'", "'F'", "'torch.FloatTensor'", "'no/such/folder/\\255'" },
   table = { '{}', '{ 1, 2 }', '{ { 1 }, { 2, 3 } }', '{ x, x }', '{ x, T(), 1 }', 'cycle()' },
   ['Tensor[]'] = { '{}', '{ x }', '{ x, x }', '{ T(), x }', '{ x, shrunk(T) }', '{ x, 1 }', '{ T { 1 }, cube(T) }' },
   Storage = { 'S()', 'S { 1, 2, 3 }', 'L {}', 'L { 3, 3 }', 'L { 2^53, 2^53 }', 'L { -1, 0 }', 'x_storage()' },
   other = { 'nil', 'nil', 'print_nothing', 'newproxy()', 'io.stdin', 'torch.Generator()', '1i', 'coroutine_()' },
   LongTensor = { 'I { 1, 2, 3 }', 'I { 0 }', 'I { 2^53, -1, 1 }', 'square(I)', 'I()', 'shrunk(I)', 'I { 2 }' },
   ByteTensor = { 'B { 1, 0, 1 }', 'square(B)', 'B(3, 3):fill(1)', 'B()', 'shrunk(B)', 'B { 1 }:expand(3, 3)' },
   Tensor = { 'x', 'x', 'x', 'x_transposed()' },
}
local RECEIVERS = {
   'T { 1, 2, 3 }', 'T { 1, 2, 3 }', 'square(T)', 'square(T)', 'square(T):t()', 'cube(T)', 'T()', 'T { 0 }',
   'shrunk(T)', 'shrunk(T)[3]', 'T { 0 / 0, 1 / 0, -1 }', 'T(3, 3):fill(0 / 0)', 'T { 2 }:expand(3, 3)',
   'T(5):fill(1):unfold(1, 3, 1)', 'deep(T)', 'T(S(S(9):fill(1), 2, 3))',
}
for _, source in ipairs(RECEIVERS) do table.insert(SOURCES.Tensor, source) end
SOURCES['integer|LongStorage'] = { '3', '9', '1', '0', '-1', '2^53', 'L {}', 'L { 3, 3 }', 'L { 2^53, 2^53 }' }
SOURCES.any = { 'torch.ShortTensor { 1, 2, 3 }', 'torch.ZCudaTensor { 1, 2, 3 }' }
for kind in ('integer number boolean string table Storage other LongTensor Tensor'):gmatch '%S+' do
   for _, source in ipairs(SOURCES[kind]) do table.insert(SOURCES.any, source) end
end

local function environment_for(class)
   local env = { torch = torch, io = io, newproxy = newproxy, L = torch.LongStorage }
   env.T, env.S, env.I, env.B = class.Tensor, class.Storage, class.Long, class.Byte
   function env.square(T) return T { { 3, 1, 1 }, { 1, 3, 1 }, { 1, 1, 3 } } end
   function env.cube(T) return T(3, 3, 3):fill(1) end
   function env.deep(T) return T(torch.LongStorage(25):fill(1)):fill(1) end
   function env.shrunk(T)
      local tensor = env.square(T)
      tensor:storage():resize(4)
      return tensor
   end
   function env.cycle()
      local list = {}
      list[1] = list
      return list
   end
   function env.x_storage() return torch.isTensor(env.x) and env.x:storage() or env.x end
   function env.x_transposed() return torch.isTensor(env.x) and env.x:dim() == 2 and env.x:t() or env.x end
   function env.coroutine_() return coroutine.create(print) end
   function env.print_nothing() end
   return env
end

local compiled = {}

local function evaluate(source, env)
   compiled[source] = compiled[source] or assert(loadstring('return ' .. source))
   return (setfenv(compiled[source], env)())
end

-- The overloads, as the error for arguments that fit none lists them. Arguments that fit get past the first check.
local overloads_of = setmetatable({}, {
   __index = function(known, call)
      local _, message = pcall(call, io.stdin, io.stdin, io.stdin)
      known[call] = {}
      for line in tostring(message):gmatch '\n  %((%C*)%)' do
         local parameters = {}
         for bracket, kind in line:gmatch '(%[?)[%w_]+: ([%w|.]+%[?%]?)' do
            kind = kind:find '%[%]' and kind or kind:match '[%w|]+'
            table.insert(parameters, { kind = kind, optional = bracket == '[' })
         end
         table.insert(known[call], parameters)
      end
      return known[call]
   end,
})

local function draw_arguments(rng, call)
   local sources = {}
   if #overloads_of[call] == 0 or rng(8) == 1 then
      for position = 1, rng(4) do sources[position] = rng(SOURCES.any) end
      return sources
   end
   for _, parameter in ipairs(rng(overloads_of[call])) do
      if not parameter.optional or rng(2) == 1 then
         table.insert(sources, rng(rng(16) > 1 and SOURCES[parameter.kind] or SOURCES.any))
      end
   end
   return sources
end

-- The sizes and values of a tensor or a storage, as text. Nil for anything else, and for what cannot be read.
local function state_of(value)
   if not (torch.isTensor(value) or torch.isStorage(value)) then return nil end
   local readable, numbers = pcall(support.flat, value)
   local sizes = torch.isTensor(value) and value:size():totable() or {}
   return readable and table.concat(sizes, 'x') .. ': ' .. table.concat(numbers, ' ') or nil
end

local function fault_of(name, call, sources, env)
   local arguments, states = {}, {}
   for position, source in ipairs(sources) do
      arguments[position] = evaluate(source, env)
      states[position] = state_of(arguments[position])
   end
   local returned, message = pcall(call, unpack(arguments, 1, #sources))
   -- A bad index on a card is reported here, and its op may have done the rest of its work.
   local waited, late_message = pcall(cutorch.synchronize)
   if returned and waited then return nil end
   message = returned and late_message or message
   if type(message) ~= 'string' then return 'raised a ' .. type(message) end
   local is_accident = message:find '^rcutorch/' and not DUCK_TYPED[name]
   if is_accident or message:find 'panic' or message:find 'CUDA error' then return message end
   for position, state in pairs(returned and {} or states) do
      if state_of(arguments[position]) ~= state then return 'changed an argument, then raised ' .. message end
   end
end

-- By name, so that a new method changes no other's calls.
local function seed_for(name)
   local seed = SEED
   for position = 1, #name do seed = (seed * 257 + name:byte(position)) % 1000000007 end
   return seed
end

local function sorted_names(functions)
   local names = {}
   for name, value in pairs(functions) do
      if type(value) == 'function' and not is_spared(name) then table.insert(names, name) end
   end
   table.sort(names)
   return names
end

-- `receivers` are the values of `x`, which a method mostly gets as its first argument.
local function assert_survives(label, functions, classes, receivers, is_method)
   local faults, names = {}, sorted_names(functions)
   assert.is_true(#names > 0)
   for _, name in ipairs(names) do
      local rng = support.rng(seed_for(label .. name))
      for _ = 1, TRIALS * (is_method and 1 or 8) do
         local class, receiver, sources = rng(classes), rng(receivers), draw_arguments(rng, functions[name])
         if is_method and rng(16) > 1 then sources[1] = 'x' end
         -- A storage made from a size and a number takes that for an address, and trusts it.
         if name == 'new' and label:find 'Storage' then sources = { sources[2], sources[3] and 'nil', sources[3] } end
         -- Nor may a string name a file that could be made.
         for position, source in ipairs(sources) do
            if (name == 'new' or name:find '^save') and source:find "^'" then sources[position] = "'no/such/folder'" end
         end
         local text = ('%s.%s(%s)'):format(label, name, table.concat(sources, ', '))
            .. (' with T = %s, x = %s'):format(class.name, receiver)
         if TRACE then io.stderr:write(text, '\n') end
         local env = environment_for(class)
         env.x = evaluate(receiver, env)
         local fault = fault_of(name, functions[name], sources, env)
         faults[#faults + 1] = fault and text .. '\n   ' .. fault:match '%C*'
      end
   end
   assert(#faults == 0, table.concat(faults, '\n'))
end

describe('wrong arguments', function()
   support.each_class('all', function(class)
      it('do no harm to the methods of ' .. class.name, function()
         assert_survives(class.name, torch.getmetatable(class.name), { class }, RECEIVERS, true)
         local storage = class.name:gsub('Tensor', 'Storage')
         local receivers = { 'S()', 'S { 1, 2, 3 }', 'S(S { 1, 2, 3 }, 2)' }
         assert_survives(storage, torch.getmetatable(storage), { class }, receivers, true)
      end)
   end)

   for label, receiver in pairs {
      ['torch.Generator'] = 'torch.Generator()',
      ['torch.File'] = "torch.MemoryFile(torch.CharStorage():string '3 1 2 text\\0')",
      ['torch.MemoryFile'] = 'torch.MemoryFile():binary()',
   } do
      it('do no harm to the methods of ' .. label, function()
         assert_survives(label, torch.getmetatable(label), support.classes 'all', { receiver }, true)
      end)
   end

   for label, functions in pairs { torch = torch, cutorch = cutorch, rcutorch = rcutorch } do
      it('do no harm to the functions of ' .. label, function()
         assert_survives(label, functions, support.classes 'all', RECEIVERS, false)
      end)
   end
end)
