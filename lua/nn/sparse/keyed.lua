local check = require 'nn.check'
local entries = require 'nn.sparse.entries'
local learning = require 'nn.learning'

---A `Linear` for sparse inputs with very many features, whose `weight` has a row for each. It takes `{keys, values}`,
---as two vectors or two tables of them, or `{keys, values, sizes}` with the samples joined. Its gradient is kept only
---for the keys that were seen, so it learns by `updateParameters` and has none for `getParameters`.
---@class nn.IndexLinear: nn.Module
---@field weightDecay number the share by which each update shrinks the weights of its keys
local IndexLinear, parent = torch.class('nn.IndexLinear', 'nn.Module')

---With `normalize`, these columns come before each feature's weights.
local LARGEST, RECIPROCAL, RATE, SHIFT = 1, 2, 3, 4

---@param self nn.IndexLinear
local function forget_gradients(self) self.running = { counter = 1, keys = {}, gradWeight = {}, cumSumSizes = {} } end

---@param inputSize integer
---@param outputSize integer
---@param doGradInput? boolean whether to compute `gradInput`, which has a value for every key
---@param keysOffset? integer added to each key
---@param weight? Tensor to use in place of zeros
---@param bias? Tensor to use in place of zeros
---@param normalize? boolean whether to divide each value by the largest that its key has had in training, and add a
---learnt shift
function IndexLinear:__init(inputSize, outputSize, doGradInput, keysOffset, weight, bias, normalize)
   parent.__init(self)
   self.normalize = normalize and SHIFT or 0
   self.weight = weight or torch.zeros(inputSize, check.integer(outputSize, 'outputSize', 1) + self.normalize)
   check.tensor(self.weight, 'weight', 2)
   self.inputSize, self.outputSize = self.weight:size(1), self.weight:size(2) - self.normalize
   self.bias, self.gradBias = bias or torch.zeros(self.outputSize), torch.zeros(self.outputSize)
   self.weightDecay, self.doGradInput, self.offset = 0, doGradInput or false, (keysOffset or 0) - 1
   for _, name in ipairs { 'gradWeight', 'gradWeightBuffer', 'valuesBuffer', 'normalizedValues' } do
      self[name] = torch.Tensor()
   end
   self.sizesCache, self.cumSumSizesCache = {}, {}
   forget_gradients(self)
end

function IndexLinear:reset(deviation)
   learning.draw(deviation, self.weight:size(2), self.weight, self.bias)
   self.bias:mul(1e-6)
   if self.normalize > 0 then self.weight:narrow(2, 1, self.normalize):zero() end
end

---@param self nn.IndexLinear
---@return Tensor
local function weights_of(self) return self.weight:narrow(2, self.normalize + 1, self.outputSize) end

---@param self nn.IndexLinear
---@param number integer
---@return Tensor
local function column(self, number) return self.weight:narrow(2, number, 1) end

---@param self nn.IndexLinear
---@param batch nn.Entries
local function record_largest(self, batch)
   -- In rising order, since the last of repeated indices wins.
   local sizes, order = batch.values:clone():abs():sort(1)
   local features = batch.features:index(1, order:view(-1))
   sizes:cmax(column(self, LARGEST):index(1, features))
   column(self, LARGEST):indexCopy(1, features, sizes)
   column(self, RECIPROCAL):indexCopy(1, features, sizes:clone():cinv():maskedFill(sizes:eq(0), 0))
   column(self, RATE):indexFill(1, features, 1)
end

---@param self nn.IndexLinear
---@param input table
---@param learns? boolean
---@return nn.Entries
local function entries_of(self, input, learns)
   check.that(type(input) == 'table' and (#input == 2 or #input == 3), 'input must be {keys, values[, sizes]}')
   local keys, values, lengths = unpack(input)
   if type(keys) == 'table' then
      lengths = {}
      for i = 1, check.list(values, 'the values', check.list(keys, 'the keys')) do
         check.tensor(keys[i], 'the keys', 1)
         lengths[i] = check.count(values[i], 'the values', self.weight, keys[i]:nElement()):nElement()
      end
      keys, values = keys[1].new():cat(keys, 1), values[1].new():cat(values, 1)
   end
   check.tensor(keys, 'the keys', 1)
   lengths = torch.isTensor(lengths) and lengths:totable() or type(lengths) == 'table' and lengths
      or { lengths or keys:nElement() }
   local batch = entries.new(lengths, keys + (self.offset + 1), values, self.weight)
   if self.normalize == 0 then return batch end
   if learns then record_largest(self, batch) end
   local known = self.weight:narrow(2, 1, SHIFT):index(1, batch.features)
   local is_past = batch.values:clone():abs():gt(known:select(2, LARGEST)):typeAs(known)
   local scaled = batch.values:clone():cmul(known:select(2, RECIPROCAL)):cmul(1 - is_past)
   batch.values = scaled:addcmul(is_past, batch.values:clone():sign()):add(known:select(2, SHIFT))
   return batch
end

---@param input table
---@return boolean
local function is_sample(input) return #input == 2 and torch.isTensor(input[1]) end

function IndexLinear:updateOutput(input)
   entries.multiply(self.output, entries_of(self, input, self.train), weights_of(self), self.bias)
   return is_sample(input) and self.output:resize(self.outputSize) or self.output
end

function IndexLinear:updateGradInput(input, gradOutput)
   self.gradInput = {}
   if not self.doGradInput then return self.gradInput end
   check.that(self.normalize == 0, 'updateGradInput is not implemented in max-normalize mode')
   local slopes = entries.spread(entries_of(self, input), gradOutput, self.bias) * self.weight:t()
   local keys = entries.indices(torch.LongTensor():range(1, self.inputSize), slopes):repeatTensor(slopes:size(1), 1)
   for i, matrix in ipairs { keys, slopes } do
      local vectors = {}
      for sample = 1, matrix:size(1) do vectors[sample] = matrix[sample] end
      self.gradInput[i] = #input == 3 and matrix or is_sample(input) and vectors[1] or vectors
   end
   return self.gradInput
end

---@param self nn.IndexLinear
---@param input table
---@param gradOutput Tensor
---@param scale number
---@return Tensor keys
---@return Tensor gradients a row for each entry: with `normalize` its gradOutput, and then that of its weights
---@return Tensor gradBias
local function derive(self, input, gradOutput, scale)
   local batch = entries_of(self, input)
   local gradient, terms = entries.spread(batch, gradOutput, self.bias)
   local slopes = terms:mul(scale):clone():cmul(batch.values:expandAs(terms))
   slopes = self.normalize > 0 and terms.new():cat(terms, slopes, 2) or slopes
   return batch.features - (self.offset + 1), slopes, gradient:sum(1):mul(scale)
end

---@param self nn.IndexLinear
---@param keys Tensor
---@param gradients Tensor
---@param rate number
local function descend(self, keys, gradients, rate)
   local features, width = entries.indices(keys + (self.offset + 1), self.weight), self.outputSize
   local weights = weights_of(self):index(1, features)
   local steps = (gradients:narrow(2, gradients:size(2) - width + 1, width) * -rate):add(-self.weightDecay, weights)
   if self.normalize > 0 then
      local rates = column(self, RATE):index(1, features)
      local shifts = weights:cmul(gradients:narrow(2, 1, width)):sum(2):cmul(rates):mul(-rate)
      column(self, SHIFT):indexAdd(1, features, shifts)
      steps:cmul(rates:expandAs(steps))
   end
   weights_of(self):indexAdd(1, features, steps)
end

function IndexLinear:accGradParameters(input, gradOutput, scale)
   local running = self.running
   local keys, gradients, gradBias = derive(self, input, gradOutput, scale or 1)
   running.keys[running.counter], running.gradWeight[running.counter] = keys, gradients
   running.counter = running.counter + 1
   self.gradBias:add(gradBias)
end

function IndexLinear:accUpdateGradParameters(input, gradOutput, rate)
   local keys, gradients, gradBias = derive(self, input, gradOutput, 1)
   descend(self, keys, gradients, rate or 1)
   self.bias:add(-(rate or 1), gradBias)
end

function IndexLinear:updateParameters(rate)
   local running = self.running
   for i = 1, running.counter - 1 do descend(self, running.keys[i], running.gradWeight[i], rate) end
   self.bias:add(-rate, self.gradBias)
end

function IndexLinear:zeroGradParameters()
   self.gradBias:zero()
   forget_gradients(self)
end

function IndexLinear:parameters() return { self.weight, self.bias }, { self.running, self.gradBias } end

function IndexLinear:type(class, cache)
   if not class then return self._type end
   -- Keys are whole numbers, in any class.
   local keys = self.running.keys
   self.running.keys = {}
   parent.type(self, class, cache).running.keys = keys
   return self
end

function IndexLinear:clearState()
   forget_gradients(self)
   return parent.clearState(self)
end
