-- Damaged files must load or be refused by name, and never make the module ask for much memory.
local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local path = files.scratch(before_each, after_each)

local MUTATIONS = 1000

-- The loader and the mode of each fixture.
local CASES = {
   ['float32.npy'] = { rcutorch.loadnpy },
   ['types.npz'] = { rcutorch.loadnpz },
   ['types_big_endian_fortran.npz'] = { rcutorch.loadnpz },
   ['types.safetensors'] = { rcutorch.loadsafetensors },
   ['checkpoint.t7'] = { rcutorch.loadt7 },
   ['checkpoint_ascii.t7'] = { rcutorch.loadt7 },
   ['checkpoint_b32.t7'] = { rcutorch.loadt7, 'b32' },
   ['list.t7'] = { torch.load },
   ['ztorch.t7'] = { torch.load },
}

-- Reads the last element of every tensor, which must be in its storage.
local function touch(value, seen)
   if torch.isTensor(value) and value:dim() > 0 then return value[value:size()] end
   if type(value) ~= 'table' or seen[value] then return end
   seen[value] = true
   for _, item in pairs(value) do touch(item, seen) end
end

for name, case in pairs(CASES) do
   describe(name, function()
      local whole, load, mode = files.read(files.fixture(name)), unpack(case)

      local function loads(bytes)
         -- A new file each time: some file systems wait for the disk when one is truncated.
         os.remove(path(name))
         local ok, result = pcall(load, files.write(path(name), bytes), mode)
         if ok then
            touch(result, {})
         elseif not result:find(path(name), 1, true) or result:find 'panic' or result:find 'out of memory'
            or result:find 'attempt to' then
            error(('%s\nfor the bytes %q'):format(result, bytes))
         end
         return ok
      end

      it('is refused when cut short anywhere', function()
         assert.is_true(loads(whole))
         for length = #whole - 1, 0, -math.ceil(#whole / 1400) do
            if loads(whole:sub(1, length)) then error(('its first %d bytes were loaded'):format(length)) end
         end
      end)

      it('loads or is refused when bytes change', function()
         local rng, peak, refusals = support.rng(#whole), files.peak_megabytes(), 0
         for _ = 1, MUTATIONS do
            if not loads(files.mutated(rng, whole)) then refusals = refusals + 1 end
         end
         assert.is_true(refusals > MUTATIONS / 2)
         assert.is_true(files.peak_megabytes() - peak < 256)
      end)
   end)
end
