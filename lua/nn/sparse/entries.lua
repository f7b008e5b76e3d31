-- A sparse batch as a list of entries, and its products with a table of weights that has a row for each feature.
local check = require 'nn.check'
local fields = require 'nn.fields'

local entries = {}

---@class nn.Entries
---@field samples Tensor the sample of each entry
---@field features Tensor the feature of each
---@field values Tensor a column
---@field count integer of samples

---Numbers as indices into tensors of `model`'s kind, which must be from 1 to `limit`.
---@param numbers Tensor
---@param model Tensor
---@param limit? integer
---@return Tensor
function entries.indices(numbers, model, limit)
   if limit then
      local least, most = numbers:min(), numbers:max()
      check.that(least >= 1 and most <= limit, 'index %s is not between 1 and %d', least < 1 and least or most, limit)
   end
   return numbers:type(fields.index_class(model)):contiguous():view(-1)
end

---@param lengths integer[] how many entries each sample has
---@param features Tensor
---@param values Tensor
---@param weights Tensor
---@return nn.Entries
function entries.new(lengths, features, values, weights)
   check.count(values, 'the values', weights, features:nElement())
   local samples = {}
   for sample, length in ipairs(lengths) do
      check.that(#samples + length <= values:nElement(), 'the sizes add up to more than the number of values')
      for _ = 1, length do samples[#samples + 1] = sample end
   end
   check.that(#samples == values:nElement(), 'the sizes add up to less than the number of values')
   return {
      samples = entries.indices(torch.LongTensor(samples), weights), count = #lengths,
      features = entries.indices(features, weights, weights:size(1)), values = values:contiguous():view(-1, 1),
   }
end

---Sets `output` to a row for each sample: the bias, plus each value times its feature's weights.
---@param output Tensor
---@param batch nn.Entries
---@param weights Tensor
---@param bias Tensor
---@return Tensor output
function entries.multiply(output, batch, weights, bias)
   local terms = weights:index(1, batch.features)
   output:resize(batch.count, bias:nElement()):copy(bias:expandAs(output))
   return output:indexAdd(1, batch.samples, terms:cmul(batch.values:expandAs(terms)))
end

---@param batch nn.Entries
---@param gradOutput any
---@param bias Tensor
---@return Tensor gradOutput with a row for each sample
---@return Tensor rows of it for each entry
function entries.spread(batch, gradOutput, bias)
   gradOutput = check.shaped(gradOutput, 'gradOutput', bias, { batch.count, bias:nElement() })
   return gradOutput, gradOutput:index(1, batch.samples)
end

return entries
