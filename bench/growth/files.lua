-- The readers of files, for growth.lua: with one large array, and with many small things.
local rcutorch = require 'rcutorch'

---@type bench.Growth[]
local cases = {}

---@param name string
---@param write fun(path: string, scale: integer)
---@param read fun(path: string, scale: integer)
local function case(name, write, read)
   local function prepare(scale, path) return function() read(path, scale) end end
   table.insert(cases, { name = 'files/' .. name, write = write, prepare = prepare })
end

---@param scale integer
---@return Tensor
local function large(scale) return torch.rand(scale * 1024, 1024):mul(100):floor() end

---@param count integer
---@param make fun(number: integer): any
---@return table<string, any>
local function named(count, make)
   local values = {}
   for number = 1, count do values['layer' .. number] = make(number) end
   return values
end

---@return Tensor
local function small() return torch.rand(4, 4) end

---@param load function
---@return fun(path: string)
local function plainly(load) return function(path) load(path) end end

---@param path string
---@param values table
---@param options? table
local function save_hdf5(path, values, options)
   local file = require('hdf5').open(path, 'w')
   for name, value in pairs(values) do file:write(name, value, options) end
   file:close()
end

---@param path string
local function load_hdf5(path)
   local file = require('hdf5').open(path, 'r')
   file:all()
   file:close()
end

---@param path string
---@param values table
local function save_deflated(path, values) rcutorch.savenpz(path, values, { compress = true }) end

for name, format in pairs {
   npz = { rcutorch.savenpz, rcutorch.loadnpz },
   ['npz deflated'] = { save_deflated, rcutorch.loadnpz },
   safetensors = { rcutorch.savesafetensors, rcutorch.loadsafetensors },
   t7 = { torch.save, torch.load },
   ['t7 as data'] = { torch.save, rcutorch.loadt7 },
   hdf5 = { save_hdf5, load_hdf5 },
} do
   local save, load = format[1], plainly(format[2])
   case(name .. ', large', function(path, scale) save(path, { x = large(scale) }) end, load)
   case(name .. ', many', function(path, scale) save(path, named(1000 * scale, small)) end, load)
end
table.sort(cases, function(a, b) return a.name < b.name end)

---@param path string
---@param scale integer
local function save_npy(path, scale) rcutorch.savenpy(path, large(scale)) end

case('npy', save_npy, plainly(rcutorch.loadnpy))
case('npy, converted', save_npy, function(path) rcutorch.loadnpy(path, { type = 'bfloat16' }) end)
case('npz, strings', function(path, scale)
   local words = {}
   for number = 1, 20000 * scale do words[number] = 'word' .. number end
   rcutorch.savenpz(path, { words = words })
end, plainly(rcutorch.loadnpz))

case('t7, ASCII', function(path, scale) torch.save(path, torch.rand(50000 * scale), 'ascii') end, plainly(torch.load))
case('t7, many words', function(path, scale) torch.save(path, named(20000 * scale, tostring)) end, plainly(torch.load))
case('t7, a network', function(path, scale)
   local net = require('nn').Sequential()
   for _ = 1, 300 * scale do net:add(nn.Linear(4, 4)) end
   torch.save(path, net)
end, function(path)
   require 'nn'
   torch.load(path)
end)

case('hdf5, chunks', function(path, scale)
   save_hdf5(path, { x = large(scale) }, require('hdf5').DataSetOptions():setChunked(1, 1024))
end, load_hdf5)
case('hdf5, row by row', function(path, scale)
   save_hdf5(path, { x = torch.rand(500 * scale, 16) }, require('hdf5').DataSetOptions():setChunked(1, 16))
end, function(path, scale)
   local file = require('hdf5').open(path, 'r')
   local rows = file:read 'x'
   for row = 1, 500 * scale do rows:partial(row, { 1, 16 }) end
   file:close()
end)

for _, format in ipairs { 'png', 'jpg', 'ppm' } do
   case(format, function(path, scale)
      require('image').save(path .. '.' .. format, torch.rand(3, 256 * scale, 1024))
      os.rename(path .. '.' .. format, path)
   end, function(path) require('image').load(path) end)
end

case('lines of text', function(path, scale)
   assert(io.open(path, 'w')):write(('a line of a few words\n'):rep(20000 * scale)):close()
end, function(path, scale)
   local file = torch.DiskFile(path)
   for _ = 1, 20000 * scale do file:readString '*l' end
   file:close()
end)

---A field of a protocol buffer that holds bytes.
---@param tag integer below 16
---@param bytes string
---@return string
local function field(tag, bytes)
   local length, rest = '', #bytes
   while rest >= 128 do length, rest = length .. string.char(rest % 128 + 128), math.floor(rest / 128) end
   return string.char(8 * tag + 2) .. length .. string.char(rest) .. bytes
end

-- Layers of 100 x 100 weights, in Caffe's second layout.
case('caffe', function(path, scale)
   local model = assert(io.open(path, 'w'))
   local blob = field(6, '\8\1\16\1\24\100\32\100' .. field(5, ('\0'):rep(40000)))
   for number = 1, 100 * scale do model:write(field(2, field(4, 'n' .. number) .. '\40\14' .. blob)) end
   model:close()
end, function(path, scale)
   local text = assert(io.open(path .. '.prototxt', 'w'))
   local layer = 'layers { name: "n%d" type: INNER_PRODUCT bottom: "n%d" top: "n%d" %s }\n'
   local settings = 'inner_product_param { num_output: 100 bias_term: false }'
   for number = 1, 100 * scale do text:write(layer:format(number, number - 1, number, settings)) end
   text:close()
   assert(require('loadcaffe').load(path .. '.prototxt', path):size() > 100 * scale)
   os.remove(path .. '.prototxt')
end)

return cases
