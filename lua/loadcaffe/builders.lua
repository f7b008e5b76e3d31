-- A module for each kind of layer. A builder gives nil and a reason for settings that no module has.

---@alias loadcaffe.Sizes {weight: integer[], bias: integer[]?}

---Those with weights get the number of them, and give a module of the least size along with the real sizes.
---@type table<string, fun(layer: loadcaffe.Fields, backend: table, count: integer): table?, (loadcaffe.Sizes|string)?>
local builders = {}

---A setting of both axes, which may also be given for each.
---@param settings loadcaffe.Fields
---@param name string
---@param least integer
---@param default? integer
---@return integer width
---@return integer height
local function pair(settings, name, least, default)
   local both, stem = settings:integers(name, least), name:gsub('_size$', '')
   local width = settings:integer(stem .. '_w', least, both[2] or both[1] or default)
   local height = settings:integer(stem .. '_h', least, both[1] or default)
   if not (width and height) then error('it has no ' .. name, 0) end
   return width, height
end

---@param settings loadcaffe.Fields
---@return integer[] window kW, kH, dW, dH, padW and padH
local function window_of(settings)
   local window = {}
   window[1], window[2] = pair(settings, 'kernel_size', 1)
   window[3], window[4] = pair(settings, 'stride', 1, 1)
   window[5], window[6] = pair(settings, 'pad', 0, 0)
   return window
end

---@param settings loadcaffe.Fields
---@param count integer of the weights
---@param taps integer the weights between one input and one output
---@return integer inputs that lead to each output
---@return integer outputs
---@return integer[]? bias its sizes
local function planes_of(settings, count, taps)
   local outputs = settings:integer('num_output', 1) or error('it has no num_output', 0)
   local inputs = count / outputs / taps
   if inputs % 1 ~= 0 then error(("the model's %d weights do not suit %d outputs"):format(count, outputs), 0) end
   return inputs, outputs, settings:boolean('bias_term', true) and { outputs } or nil
end

---@param settings loadcaffe.Fields
---@return boolean
local function is_by_channel(settings) return settings:number('axis', 1) == 1 end

---@param is_transposed boolean
---@return function builder
local function convolution(is_transposed)
   return function(layer, backend, count)
      local settings = layer:inner 'convolution_param'
      if #settings:integers('kernel_size', 1) > 2 or not is_by_channel(settings) then return nil, 'it is not 2-D' end
      local window, groups = window_of(settings), settings:integer('group', 1, 1)
      local kW, kH = unpack(window)
      local inputs, outputs, bias = planes_of(settings, count, kW * kH)
      if outputs % groups ~= 0 then error(('%d outputs cannot form %d groups'):format(outputs, groups), 0) end
      local dilationW, dilationH = pair(settings, 'dilation', 1, 1)
      local is_dilated = dilationW * dilationH > 1
      if is_dilated and is_transposed then return nil, 'it is dilated' end
      local class = is_transposed and 'SpatialFullConvolution' or is_dilated and 'SpatialDilatedConvolution'
      local module = backend[class or 'SpatialConvolution'](1, 1, 1, 1, unpack(window, 3))
      module.nInputPlane, module.nOutputPlane, module.kW, module.kH = inputs * groups, outputs, kW, kH
      if groups > 1 then module.groups = groups end
      if is_dilated then module.dilationW, module.dilationH = dilationW, dilationH end
      local weight = is_transposed and { inputs * groups, outputs / groups, kH, kW } or { outputs, inputs, kH, kW }
      return module, { weight = weight, bias = bias }
   end
end

builders.convolution, builders.deconvolution = convolution(false), convolution(true)

function builders.innerproduct(layer, _, count)
   local settings = layer:inner 'inner_product_param'
   if not is_by_channel(settings) then return nil, 'its axis is not 1' end
   if settings:boolean('transpose', false) then return nil, 'it is transposed' end
   local inputs, outputs, bias = planes_of(settings, count, 1)
   return nn.Linear(1, 1), { weight = { outputs, inputs }, bias = bias }
end

function builders.pooling(layer, backend)
   local settings = layer:inner 'pooling_param'
   local method = ({ MAX = 'Max', AVE = 'Average' })[settings:choice('pool', { 'MAX', 'AVE', 'STOCHASTIC' })]
   if not method then return nil, 'it is stochastic' end
   if settings:boolean('global_pooling', false) then return nn['SpatialAdaptive' .. method .. 'Pooling'](1, 1) end
   local module = backend['Spatial' .. method .. 'Pooling'](unpack(window_of(settings)))
   return settings:choice('round_mode', { 'CEIL', 'FLOOR' }) == 'CEIL' and module:ceil() or module
end

function builders.lrn(layer, backend)
   local settings = layer:inner 'lrn_param'
   if settings:choice('norm_region', { 'ACROSS_CHANNELS', 'WITHIN_CHANNEL' }) == 'WITHIN_CHANNEL' then
      return nil, 'it works within a channel'
   end
   local size, alpha = settings:integer('local_size', 1, 5), settings:number('alpha', 1)
   return backend.SpatialCrossMapLRN(size, alpha, settings:number('beta', 0.75), settings:number('k', 1))
end

function builders.relu(layer, backend)
   local slope = layer:inner('relu_param'):number('negative_slope', 0)
   return slope == 0 and backend.ReLU(true) or nn.LeakyReLU(slope)
end

function builders.softmax(layer, backend)
   if not is_by_channel(layer:inner 'softmax_param') then return nil, 'its axis is not 1' end
   return backend.SoftMax()
end

function builders.flatten(layer)
   local settings = layer:inner 'flatten_param'
   if not is_by_channel(settings) or settings:number('end_axis', -1) ~= -1 then return nil, 'it keeps other axes' end
   return nn.View(-1):setNumInputDims(3)
end

-- The first generation padded in a layer of its own.
function builders.padding(layer)
   local pad = layer:inner('convolution_param'):integer('pad', 0, 0)
   return nn.SpatialZeroPadding(pad, pad, pad, pad)
end

function builders.dropout(layer) return nn.Dropout(layer:inner('dropout_param'):number('dropout_ratio', 0.5)) end
function builders.sigmoid(_, backend) return backend.Sigmoid() end
function builders.tanh(_, backend) return backend.Tanh() end
function builders.absval() return nn.Abs() end
builders.softmaxwithloss = builders.softmax

return builders
