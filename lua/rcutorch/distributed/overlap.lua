-- A backward pass that hands each gradient on as soon as it is whole, while the layers in front are still at work.
local flatten = require 'nn.flatten'
local nn = require 'nn'
local torch = require 'rcutorch.torch'

---Larger parcels use the links no better, and start later.
local FULL_BYTES = 25 * 2 ^ 20

---Only a Sequential is known to be done with one layer before it starts on the next. Anything else is one stage.
---@param layer nn.Module
---@return boolean
local function is_chain(layer) return layer.backward == nn.Sequential.backward end

---@param layer nn.Module
---@param stages nn.Module[]
---@return nn.Module[] stages in the order of `forward`
local function list_stages(layer, stages)
   if not is_chain(layer) then table.insert(stages, layer) end
   for _, child in ipairs(is_chain(layer) and layer.modules or {}) do list_stages(child, stages) end
   return stages
end

---@class rcutorch.Span neighbouring elements of a storage
---@field owner Tensor one over that storage
---@field first integer
---@field last integer

---@class rcutorch.Gradients
---@field tensors Tensor[]
---@field stages integer[] the number of each one's stage

---@param stages nn.Module[]
---@return rcutorch.Gradients
local function list_gradients(stages)
   local found, holder = { tensors = {}, stages = {} }, { modules = {} }
   for number, stage in ipairs(stages) do
      holder.modules[1] = stage
      for _, gradient in ipairs(select(2, nn.Container.parameters(holder))) do
         table.insert(found.tensors, gradient)
         table.insert(found.stages, number)
      end
   end
   return found
end

---Layers may share gradients, or parts of them. Those are whole after the earliest such layer.
---@param gradients rcutorch.Gradients
---@return table<integer, rcutorch.Span[]> spans by the stage after which they are whole, from the back
---@return integer bytes of them all
local function spans_by_stage(gradients)
   local classes, by_name = {}, {}
   for i, gradient in ipairs(gradients.tensors) do
      local name = torch.type(gradient)
      by_name[name] = by_name[name] or { tensors = {}, stages = {} }
      if not by_name[name].stages[1] then table.insert(classes, by_name[name]) end
      table.insert(by_name[name].tensors, gradient)
      table.insert(by_name[name].stages, gradients.stages[i])
   end
   local spans, bytes = {}, 0
   for _, class in ipairs(classes) do
      for _, stretch in ipairs(flatten.plan(class.tensors).stretches) do
         local stage, owner = math.huge, class.tensors[stretch.members[1]]
         for _, member in ipairs(stretch.members) do stage = math.min(stage, class.stages[member]) end
         spans[stage] = spans[stage] or {}
         table.insert(spans[stage], 1, { owner = owner, first = stretch.first, last = stretch.last })
         bytes = bytes + (stretch.last - stretch.first + 1) * owner:elementSize()
      end
   end
   return spans, bytes
end

---@param parcel rcutorch.Span[]
---@param span rcutorch.Span joins the last one if it lies right in front of it, as after `getParameters`
local function add(parcel, span)
   local last = parcel[#parcel]
   if last and last.first == span.last + 1 and last.owner:storage() == span.owner:storage() then
      last.first = span.first
   else
      table.insert(parcel, span)
   end
end

---@param gradients rcutorch.Gradients
---@return table<integer, Tensor[]> parcels by the stage after which they leave
local function plan_parcels(gradients)
   local spans, left = spans_by_stage(gradients)
   local parcels, parcel, bytes = {}, {}, 0
   for stage = gradients.stages[#gradients.stages] or 0, 1, -1 do
      for _, span in ipairs(spans[stage] or {}) do
         local own = (span.last - span.first + 1) * span.owner:elementSize()
         bytes, left = bytes + own, left - own
         add(parcel, span)
      end
      -- Nothing hides the last one, so they halve towards the end.
      if bytes > 0 and bytes >= math.min(FULL_BYTES, left) then
         parcels[stage] = {}
         for i, span in ipairs(parcel) do
            parcels[stage][i] = span.owner.new(span.owner:storage(), span.first, span.last - span.first + 1)
         end
         parcel, bytes = {}, 0
      end
   end
   return parcels
end

---Each network's last plan, with views of the gradients as they were then. Planning takes a deep one a millisecond.
---@type table<nn.Module, {gradients: rcutorch.Gradients, parcels: table<integer, Tensor[]>}>
local plans = setmetatable({}, { __mode = 'k' })

---@param now rcutorch.Gradients
---@param before rcutorch.Gradients
---@return boolean
local function is_unchanged(now, before)
   for i, tensor in ipairs(now.tensors) do
      local old = before.tensors[i]
      if now.stages[i] ~= before.stages[i] or tensor.new ~= old.new or not tensor:isSetTo(old) then return false end
   end
   return #now.tensors == #before.tensors
end

---@param net nn.Module
---@param gradients rcutorch.Gradients
---@return table<integer, Tensor[]>
local function parcels_of(net, gradients)
   if not (plans[net] and is_unchanged(gradients, plans[net].gradients)) then
      for i, tensor in ipairs(gradients.tensors) do gradients.tensors[i] = tensor.new(tensor) end
      plans[net] = { gradients = gradients, parcels = plan_parcels(gradients) }
   end
   return plans[net].parcels
end

---As `chain:backward`, with a call after each stage.
---@param chain nn.Sequential
---@param input nn.Activity
---@param gradient nn.Activity
---@param scale number
---@param after_stage fun()
---@return nn.Activity gradInput
local function descend(chain, input, gradient, scale, after_stage)
   local layers = chain.modules
   for i = #layers, 1, -1 do
      local layer, own_input = layers[i], i > 1 and layers[i - 1].output or input
      if is_chain(layer) then
         gradient = descend(layer --[[@as nn.Sequential]], own_input, gradient, scale, after_stage)
      else
         gradient = chain:rethrowErrors(layer, i, 'backward', own_input, gradient, scale)
         after_stage()
      end
      if i > 1 then layer.gradInput = gradient end
   end
   chain.gradInput = gradient
   return gradient
end

---Each element of the gradients is in exactly one of the vectors that `send` gets.
---@param net nn.Module
---@param input nn.Activity
---@param gradOutput nn.Activity
---@param scale number
---@param send fun(vectors: Tensor[])
---@return nn.Activity gradInput
return function(net, input, gradOutput, scale, send)
   local stages = list_stages(net, {})
   local parcels, stage = parcels_of(net, list_gradients(stages)), #stages
   local function after_stage()
      if parcels[stage] then send(parcels[stage]) end
      stage = stage - 1
   end
   if is_chain(net) then return descend(net --[[@as nn.Sequential]], input, gradOutput, scale, after_stage) end
   local gradInput = net:backward(input, gradOutput, scale)
   after_stage()
   return gradInput
end
