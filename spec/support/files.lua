-- What the specs of the file formats share.
local assert = require 'luassert'
local shell = require 'spec.support.shell'
local support = require 'spec.support'

local files = {}

function files.fixture(name) return 'spec/fixtures/' .. name end

files.read = shell.read

function files.write(path, bytes)
   shell.write(path, bytes)
   return path
end

-- What a command line prints, without its last line break.
function files.shell(line) return (shell.run { 'sh', '-c', line }:gsub('\n$', '')) end

-- Gives each test a new folder. The function that it returns makes paths in that.
function files.scratch(before_each, after_each)
   local folder
   before_each(function() folder = files.shell 'mktemp -d' end)
   after_each(function() shell.run { 'rm', '-r', folder } end)
   return function(name) return folder .. '/' .. name end
end

-- Runs a script in another LuaJIT, after some shell commands, and returns all that it prints.
function files.run(path, script, setup)
   files.write(path, "local rcutorch = require 'rcutorch' " .. script)
   return files.shell(('%s %s %s'):format(setup or '', shell.quote(shell.rcutorch), shell.quote(path)))
end

local function down_from(top) return { { top, top - 1, top - 2 }, { top - 3, top - 4, top - 5 } } end

local signed = { { -2, -1, 0 }, { 1, 2, 3 } }
local complex = { -2, 0, -1, 0.5, 0, 1, 1, 1.5, 2, 2, 3, 2.5 }

-- The element type and the values of the 2 x 3 samples in the fixtures, by NumPy's name for their type.
files.samples = {
   bool = { 'Byte', { { 0, 1, 0 }, { 1, 0, 1 } } },
   uint8 = { 'Byte', down_from(255) }, uint16 = { 'Int', down_from(65535) },
   uint32 = { 'Long', down_from(2 ^ 32 - 1) }, uint64 = { 'Long', down_from(2 ^ 53) },
   int8 = { 'Char', signed }, int16 = { 'Short', signed }, int32 = { 'Int', signed }, int64 = { 'Long', signed },
   float16 = { 'Half', signed }, float32 = { 'Float', signed }, float64 = { 'Double', signed },
   complex64 = { 'ZFloat', complex }, complex128 = { 'ZDouble', complex },
}

function files.assert_sample(name, tensor, cuda)
   local element, values = unpack(files.samples[name])
   assert.equal(support.classes(element)[cuda and 2 or 1].name, torch.type(tensor), name)
   assert.same({ 2, 3 }, tensor:size():totable(), name)
   support.assert_equal(values, tensor, name)
end

-- The call must raise an error that has the path in it once, and the cause.
function files.assert_refused(cause, call, path, ...)
   support.assert_error(cause, call, path, ...)
   local _, message = pcall(call, path, ...)
   assert.equal(1, select(2, message:gsub(path:gsub('%p', '%%%0'), '')), message)
end

-- What makes counts and offsets extreme, in binary and as text.
local PATCHES = {
   '\0', '\1', '\4', '\8', '\127', '\128', '\255', '\255\255\255\127', '\255\255\255\255', '\0\0\0\64', ('\0'):rep(8),
   ('\255'):rep(8), '-', '0', '9', '1999999999', '99999999999999999999', '\n',
}

function files.mutated(rng, bytes)
   for _ = 1, rng(3) do
      local at, patch = rng(#bytes), rng(3) == 1 and string.char(rng(0, 255)) or rng(PATCHES)
      local removed = rng { #patch, #patch, #patch, 0, rng(16) }
      bytes = bytes:sub(1, at - 1) .. patch .. bytes:sub(at + removed)
   end
   return bytes
end

-- Even untouched memory counts here.
function files.peak_megabytes() return tonumber(files.read('/proc/self/status'):match 'VmPeak:%s*(%d+)') / 1024 end

return files
