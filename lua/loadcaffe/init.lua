-- Caffe's networks as nn's.
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'
require 'nn'

local loadcaffe = {}
rawset(_G, 'loadcaffe', loadcaffe)
package.loaded.loadcaffe = loadcaffe

local chain = require 'loadcaffe.chain'
local modernise = require 'loadcaffe.layouts'
local read_text = require 'loadcaffe.text'

---@param path string
---@param read function
---@param argument any
---@return any
local function about(path, read, argument)
   local is_read, value = pcall(read, argument)
   return is_read and value or builtin.raise(('loadcaffe.load: %s: %s'):format(path, value))
end

---@param model loadcaffe.Net
---@return table<string, loadcaffe.Layer> layers those with weights, by name
local function stored_in(model)
   local stored = {}
   for _, layer in ipairs(model.layers) do
      if layer.fields.message.blobs then stored[layer.name] = layer end
   end
   return stored
end

---@param described loadcaffe.Net
---@param stored table<string, loadcaffe.Layer>
---@return string? name of the first layer that has no weights there
local function first_missing(described, stored)
   for _, layer in ipairs(described.layers) do
      if chain.WEIGHTED[layer.kind] and not stored[layer.name] then return layer.name end
   end
end

---Builds the network that a prototxt describes, with the weights of a model. Each module has its layer's `name`.
---@param prototxt string
---@param caffemodel string
---@param backend? 'nn'|'cudnn' with cudnn, the network is on the GPU
---@return nn.Sequential
function loadcaffe.load(prototxt, caffemodel, backend)
   backend = backend or 'nn'
   if type(prototxt) ~= 'string' or type(caffemodel) ~= 'string' then
      builtin.raise 'loadcaffe.load: expected the names of a prototxt and of a caffemodel'
   elseif backend ~= 'nn' and backend ~= 'cudnn' then
      builtin.raise(("loadcaffe.load: the backend must be 'nn' or 'cudnn', not '%s'"):format(tostring(backend)))
   end
   local described = about(prototxt, modernise, about(prototxt, read_text, prototxt))
   local model = about(caffemodel, modernise, native.caffe_outline(caffemodel))
   local stored, files = stored_in(model), ('%s with %s'):format(prototxt, caffemodel)
   -- Models without their last layers are passed around with the whole network's prototxt.
   local missing = first_missing(described, stored)
   if missing and next(stored) then
      local warning = "Warning: %s has no weights for layer '%s' of %s, so its own layers are built instead.\n"
      io.stderr:write(warning:format(caffemodel, missing, prototxt))
      described, files = model, caffemodel
   end
   local source = {
      about = files, stored = stored, used = {}, backend = require(backend),
      file = torch.DiskFile(caffemodel, 'r'):binary(),
      class = backend == 'cudnn' and 'torch.CudaTensor' or torch.getdefaulttensortype(),
   }
   local is_built, net = pcall(chain.assemble, described, source)
   source.file:close()
   if not is_built then builtin.raise('loadcaffe.load: ' .. tostring(net)) end
   print('Successfully loaded ' .. caffemodel)
   return net
end

return loadcaffe
