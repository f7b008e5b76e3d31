-- Writes Caffe's binary format.
local ffi = require 'ffi'

local caffe = {}

local function varint(number)
   if number < 128 then return string.char(number) end
   return string.char(number % 128 + 128) .. varint(math.floor(number / 128))
end

function caffe.header(tag, length) return varint(8 * tag + 2) .. varint(length) end

-- The fields are pairs of a number and a value: an integer, a string, `{ float = x }`, or the fields of a message.
function caffe.message(fields)
   local pieces = {}
   for i = 1, #fields, 2 do
      local tag, value = fields[i], fields[i + 1]
      if type(value) == 'number' then
         table.insert(pieces, varint(8 * tag) .. varint(value))
      elseif type(value) == 'table' and value.float then
         table.insert(pieces, varint(8 * tag + 5) .. ffi.string(ffi.new('float[1]', value.float), 4))
      else
         local bytes = type(value) == 'table' and caffe.message(value) or value
         table.insert(pieces, caffe.header(tag, #bytes) .. bytes)
      end
   end
   return table.concat(pieces)
end

local function bytes_of(x) return ffi.string(x:contiguous():data(), x:nElement() * x:elementSize()) end

-- With four sizes, as Caffe wrote until 2015.
function caffe.old_blob(x)
   local sizes = x:size():totable()
   while #sizes < 4 do table.insert(sizes, 1, 1) end
   return { 1, sizes[1], 2, sizes[2], 3, sizes[3], 4, sizes[4], 5, bytes_of(x:float()) }
end

function caffe.shape(sizes)
   local packed = {}
   for i, size in ipairs(sizes) do packed[i] = varint(size) end
   return { 1, table.concat(packed) }
end

-- In doubles, for a DoubleTensor.
function caffe.blob(x) return { 7, caffe.shape(x:size():totable()), x:elementSize() == 8 and 8 or 5, bytes_of(x) } end

return caffe
