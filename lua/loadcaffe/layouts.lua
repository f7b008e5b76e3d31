-- Brings Caffe's three generations of layers into the form of the last.
local fields_of = require 'loadcaffe.fields'

---@class loadcaffe.Layer
---@field name string
---@field kind string in lower case, without underscores
---@field type string as it was written
---@field bottoms string[]
---@field tops string[]
---@field fields loadcaffe.Fields has the `_param` messages and the blobs

---By their numbers, from 1.
local V1_TYPES = {}
for name in ([[ACCURACY BNLL CONCAT CONVOLUTION DATA DROPOUT EUCLIDEAN_LOSS FLATTEN HDF5_DATA HDF5_OUTPUT IM2COL
   IMAGE_DATA INFOGAIN_LOSS INNER_PRODUCT LRN MULTINOMIAL_LOGISTIC_LOSS POOLING RELU SIGMOID SOFTMAX SOFTMAX_LOSS SPLIT
   TANH WINDOW_DATA ELTWISE POWER SIGMOID_CROSS_ENTROPY_LOSS HINGE_LOSS MEMORY_DATA ARGMAX THRESHOLD DUMMY_DATA SLICE
   MVN ABSVAL SILENCE CONTRASTIVE_LOSS EXP DECONVOLUTION]]):gmatch '%S+' do
   table.insert(V1_TYPES, name)
end

local OLD_KINDS = { conv = 'convolution', pool = 'pooling', images = 'imagedata', softmaxloss = 'softmaxwithloss' }

---The first generation has all its settings in one message.
---@param old loadcaffe.Message
---@return loadcaffe.Fields
local function spread(old)
   local settings = { setmetatable({ kernel_size = old.kernelsize, bias_term = old.biasterm }, { __index = old }) }
   local layer = { name = old.name, type = old.type, blobs = old.blobs }
   for family in ('convolution pooling inner_product lrn dropout'):gmatch '%S+' do
      layer[family .. '_param'] = settings
   end
   return fields_of(layer)
end

---@param outer loadcaffe.Fields
---@return loadcaffe.Layer
local function modernise(outer)
   local fields = outer.message.layer and spread(outer:inner('layer').message) or outer
   local types = fields:list('type', 'a name', function(value)
      return type(value) ~= 'table' and (V1_TYPES[value] or tostring(value)) or nil
   end)
   local written = types[#types] or 'NONE'
   local kind = written:lower():gsub('_', '')
   return {
      name = fields:text 'name', type = written, kind = OLD_KINDS[kind] or kind, fields = fields,
      bottoms = outer:texts 'bottom', tops = outer:texts 'top',
   }
end

---Whether a network for testing, at level 0 and no stage, has the layer.
---@param layer loadcaffe.Fields
---@return boolean
local function is_deployed(layer)
   local function any_holds(name)
      for _, rule in ipairs(layer:messages(name)) do
         local is_test = not rule.message.phase or rule:choice('phase', { 'TRAIN', 'TEST' }) == 'TEST'
         local is_level = rule:number('min_level', 0) <= 0 and rule:number('max_level', 0) >= 0
         if is_test and is_level and not rule.message.stage then return true end
      end
      return false
   end
   return (not layer.message.include or any_holds 'include') and not any_holds 'exclude'
end

---@class loadcaffe.Net
---@field layers loadcaffe.Layer[]
---@field takes_vectors boolean whether it says that its input is a batch of vectors

---@param message loadcaffe.Message
---@return loadcaffe.Net
return function(message)
   if message.layer and message.layers then error("it has both 'layer' and 'layers'", 0) end
   if not (message.layer or message.layers) then error('it has no layers', 0) end
   local net, layers = fields_of(message), {}
   local input = net:inner 'input_shape'
   for _, layer in ipairs(net:messages(message.layer and 'layer' or 'layers')) do
      if is_deployed(layer) then table.insert(layers, modernise(layer)) end
      if layer.message.input_param then input = layer:inner('input_param'):messages('shape')[1] or input end
   end
   return { layers = layers, takes_vectors = #(input.message.dim or message.input_dim or {}) == 2 }
end
