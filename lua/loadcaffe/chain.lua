-- Strings a network's layers together as one `nn.Sequential`.
local builders = require 'loadcaffe.builders'
local weights = require 'loadcaffe.weights'

---Ends a network at a layer that cannot be built. The modules before it can be used; running this one is an error.
---@class loadcaffe.Unbuilt: nn.Module
local Unbuilt, parent = torch.class('loadcaffe.Unbuilt', 'nn.Module')

---@param problem string
function Unbuilt:__init(problem)
   parent.__init(self)
   self.problem = problem
end

function Unbuilt:updateOutput() error(self.problem, 0) end

local chain = {}

---The kinds whose builders need weights.
chain.WEIGHTED = { convolution = true, deconvolution = true, innerproduct = true }

---Where a network is put together from.
---@class loadcaffe.Source
---@field about string the files, for messages
---@field stored table<string, loadcaffe.Layer> the model's layers
---@field used table<loadcaffe.Layer, boolean>
---@field file File the model
---@field backend table
---@field class string

---Whether it only feeds or measures the network.
---@param layer loadcaffe.Layer
---@param is_fed boolean whether it takes the last module's output
---@return boolean
local function is_outside(layer, is_fed)
   local kind = layer.kind
   if kind == 'softmaxwithloss' then return not is_fed end
   return kind == 'input' or kind == 'accuracy' or kind == 'silence' or (kind:find 'data$' or kind:find 'loss$') ~= nil
end

---@param layer loadcaffe.Layer
---@param source loadcaffe.Source
---@return table? module
---@return string? problem
local function build(layer, source)
   if not builders[layer.kind] then return nil, 'there is no module for its type' end
   local blobs = {}
   if chain.WEIGHTED[layer.kind] then
      local stored = source.stored[layer.name] or error('the model has no weights for it', 0)
      -- Or a short prototxt could ask for any amount of memory.
      if source.used[stored] then error('an earlier layer has the same name', 0) end
      source.used[stored] = true
      for i, blob in ipairs(stored.fields:messages 'blobs') do blobs[i] = weights.blob(blob) end
   end
   local module, sizes = builders[layer.kind](layer.fields, source.backend, blobs[1] and blobs[1].count)
   if not module then return nil, sizes --[[@as string]] end
   if not sizes then return module:type(source.class) end
   ---@cast sizes loadcaffe.Sizes
   weights.give(module, sizes, blobs, source.file, source.class)
   local shown = sizes.weight
   if #shown == 2 then shown = { 1, 1, shown[2], shown[1] } end
   print(('%s: %s'):format(layer.name, table.concat(shown, ' ')))
   return module
end

---@param described loadcaffe.Net
---@param source loadcaffe.Source
---@return nn.Sequential
function chain.assemble(described, source)
   local net, is_flat = nn.Sequential():type(source.class), described.takes_vectors
   ---The names of the last module's output, of which a split makes more.
   ---@type table<string, boolean>?
   local latest
   local function add(module, name)
      module.name = name
      net:add(module)
   end
   for _, layer in ipairs(described.layers) do
      local is_fed = not latest or not layer.bottoms[1] or latest[layer.bottoms[1]]
      if layer.kind == 'split' then
         for _, top in ipairs(latest and is_fed and layer.tops or {}) do latest[top] = true end
      elseif not is_outside(layer, is_fed) then
         local title = ("%s: layer '%s' of type %s"):format(source.about, layer.name, layer.type)
         local is_sound, module, problem = true, nil, 'the network branches there' ---@type boolean, any, string?
         if is_fed then is_sound, module, problem = pcall(build, layer, source) end
         if not is_sound then error(('%s: %s'):format(title, module), 0) end
         if not module then
            problem = ('%s cannot be built: %s'):format(title, problem)
            io.stderr:write('Warning: ', problem, '. Only the modules before it can be run.\n')
            add(loadcaffe.Unbuilt(problem):type(source.class), layer.name)
            break
         end
         if layer.kind == 'innerproduct' and not is_flat then
            add(nn.View(-1):setNumInputDims(3):type(source.class), 'torch_view')
         end
         if not (layer.kind == 'flatten' and is_flat) then add(module, layer.name) end
         is_flat = is_flat or layer.kind == 'innerproduct' or layer.kind == 'flatten'
         latest = { [layer.tops[1] or layer.name] = true }
      end
   end
   return net
end

return chain
