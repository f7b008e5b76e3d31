-- Moves weights from the model into modules, a piece at a time, so that they are never held twice.
local native = require 'rcutorch.native'

local weights = {}

local PIECE = 2 ^ 14

---@class loadcaffe.Blob
---@field sizes integer[] without the leading ones, which old layouts pad with
---@field count integer
---@field start integer in the file
---@field type 'Float'|'Double'

---@param fields loadcaffe.Fields
---@return loadcaffe.Blob
function weights.blob(fields)
   local sizes, count = fields:inner('shape'):integers('dim', 1), 1
   if not fields.message.shape then
      for i, name in ipairs { 'num', 'channels', 'height', 'width' } do sizes[i] = fields:integer(name, 1, 0) end
   end
   for _, size in ipairs(sizes) do count = count * size end
   local is_double = fields.message.double_data ~= nil
   local runs = fields:messages(is_double and 'double_data' or 'data')
   local held = #runs == 1 and runs[1]:number('bytes', 0) / (is_double and 8 or 4) or 0
   if held ~= count or count == 0 then
      error(('a blob of size %s holds %s numbers'):format(table.concat(sizes, ' x '), held), 0)
   end
   while sizes[1] == 1 do table.remove(sizes, 1) end
   return { sizes = sizes, count = count, start = runs[1]:number('start', 0), type = is_double and 'Double' or 'Float' }
end

---Seeded programs expect the draws that would have initialised the weights.
---@param count integer
local function skip_draws(count)
   local piece = torch.Tensor()
   for done = 0, count - 1, PIECE do piece:resize(math.min(PIECE, count - done)):uniform() end
end

---@param file File
---@param blob loadcaffe.Blob
---@param target Tensor
local function read(file, blob, target)
   local flat, piece = target:view(-1), nil
   file:seek(blob.start + 1)
   for done = 0, blob.count - 1, PIECE do
      local count = math.min(PIECE, blob.count - done)
      if not piece or piece:nElement() ~= count then piece = torch[blob.type .. 'Tensor'](count) end
      file['read' .. blob.type](file, piece:storage())
      flat:narrow(1, done + 1, count):copy(piece)
   end
end

---@param blob loadcaffe.Blob
---@param sizes integer[]
---@param name string
local function check_sizes(blob, sizes, name)
   local wanted, found = table.concat(sizes, ' x '), table.concat(blob.sizes, ' x ')
   local trimmed = wanted .. ' x '
   while trimmed:find '^1 x ' do trimmed = trimmed:sub(5) end
   -- Converters put a bias along any axis.
   if trimmed:sub(1, -4) ~= found and not (#sizes == 1 and sizes[1] == blob.count) then
      error(('its %s should have the size %s, but the model has %s'):format(name, wanted, found), 0)
   end
end

---Gives a module, which was made as small as it can be, its parameters.
---@param module table
---@param sizes {weight: integer[], bias: integer[]?}
---@param blobs loadcaffe.Blob[]
---@param file File
---@param class string
function weights.give(module, sizes, blobs, file, class)
   local wanted = sizes.bias and 2 or 1
   if #blobs ~= wanted then error(('it should have %d blobs, but the model has %d'):format(wanted, #blobs), 0) end
   local draws = -module.weight:nElement() - module.bias:nElement()
   module:noBias()
   module:type(class)
   for i, blob in ipairs(blobs) do
      local name, gradient = i == 1 and 'weight' or 'bias', i == 1 and 'gradWeight' or 'gradBias'
      check_sizes(blob, sizes[name], name)
      module[name] = torch.getconstructortable(class)(unpack(sizes[name]))
      module[gradient] = native.untouched_zeros(class, unpack(sizes[name]))
      read(file, blob, module[name])
      draws = draws + blob.count
   end
   skip_draws(draws)
end

return weights
