-- Layer normalisation. It holds the sequence of layers that Torch7 has, and does their work in one pass each way.
local check = require 'nn.check'
local native = require 'nn.native'
local outcome = require('nn.errors').outcome

local Sequential = torch.getmetatable 'nn.Sequential'

---Gives each sample, a vector, a mean of 0 and a variance of 1, and then a learnt gain and bias.
---@class nn.LayerNormalization: nn.Sequential
local LayerNormalization = torch.class('nn.LayerNormalization', 'nn.Sequential')

---@param nOutput integer the length of a sample
---@param bias? number what the bias starts as; 0 by default
---@param eps? number added to each sum of squares; 1e-10 by default
---@param affine? boolean whether there are a gain and a bias; true by default
function LayerNormalization:__init(nOutput, bias, eps, affine)
   Sequential.__init(self)
   check.integer(nOutput, 'nOutput', 1)
   local means = nn.Sequential():add(nn.Mean(1, 1)):add(nn.Replicate(nOutput, 2))
   local steps = {
      nn.ConcatTable():add(nn.Identity()):add(means), nn.CSubTable(),
      nn.Normalize(2, eps or 1e-10), nn.MulConstant(math.sqrt(nOutput)),
   }
   if affine ~= false then
      steps[5], steps[6] = nn.CMul(nOutput), nn.Add(nOutput, false)
      steps[5].weight:fill(1)
      steps[6].bias:fill(bias or 0)
   end
   for _, step in ipairs(steps) do self:add(step) end
end

---The class of each layer, with those that it holds.
local STEPS = {
   { 'nn.ConcatTable', { 'nn.Identity' }, { 'nn.Sequential', { 'nn.Mean' }, { 'nn.Replicate' } } },
   { 'nn.CSubTable' }, { 'nn.Normalize' }, { 'nn.MulConstant' }, { 'nn.CMul' }, { 'nn.Add' },
}

---@param layer any
---@param pattern table as in `STEPS`
---@return boolean is_stock false too if it has a pass of its own, as a frozen layer does
local function is_stock(layer, pattern)
   if torch.type(layer) ~= pattern[1] or #pattern > 1 and #layer.modules ~= #pattern - 1 then return false end
   for i = 2, #pattern do
      if not is_stock(layer.modules[i - 1], pattern[i]) then return false end
   end
   return not (rawget(layer, 'updateOutput') or rawget(layer, 'updateGradInput') or rawget(layer, 'backward')
      or rawget(layer, 'accGradParameters') or rawget(layer, 'accUpdateGradParameters'))
end

---@param self nn.LayerNormalization
---@param input any
---@return number? epsilon added to the variance, if the layers are as the constructor left them and suit the input
local function plain_epsilon(self, input)
   local steps = self.modules
   if #steps ~= 4 and #steps ~= 6 or torch.type(input) ~= torch.type(self.output) then return nil end
   for i, step in ipairs(steps) do
      if not is_stock(step, STEPS[i]) then return nil end
   end
   local rank, mean, spread = input:dim(), unpack(steps[1].modules[2].modules)
   -- In one that Torch7 saved, the means repeat along the other dimension.
   local is_plain = (rank == 1 or rank == 2) and spread.dim == 2 and spread.nfeatures == input:size(rank)
      and mean.dimension == 1 and mean.nInputDims == 1 and mean.sizeAverage
      and steps[3].p == 2 and steps[4].constant_scalar == math.sqrt(spread.nfeatures)
   return is_plain and steps[3].eps / spread.nfeatures or nil
end

function LayerNormalization:updateOutput(input)
   local epsilon, gain, shift = plain_epsilon(self, input), self.modules[5], self.modules[6]
   if not epsilon then return Sequential.updateOutput(self, input) end
   return native.layer_norm(self.output, input, epsilon, gain and gain.weight, shift and shift.bias)
end

---@param self nn.LayerNormalization
---@param input Tensor
---@param gradOutput Tensor
---@param epsilon number
---@param wants_input boolean
---@param scale number of what is added to the two totals
---@param of_gain? Tensor
---@param of_shift? Tensor
---@return nn.Activity gradInput
local function descend(self, input, gradOutput, epsilon, wants_input, scale, of_gain, of_shift)
   local weight, terms = self.modules[5] and self.modules[5].weight, nil
   gradOutput = check.shaped(gradOutput, 'gradOutput', input)
   if wants_input then
      if torch.type(self.gradInput) ~= torch.type(input) then self.gradInput = input.new() end
      terms = native.layer_norm_gradient(self.gradInput, input, gradOutput, epsilon, of_gain ~= nil, weight)
   elseif of_gain then
      terms = native.layer_norm_gradient(input, gradOutput, epsilon)
   end
   if of_gain then of_gain:add(scale, (terms --[[@as Tensor]]):sum(1)) end
   if of_shift then of_shift:add(scale, input:dim() == 2 and gradOutput:sum(1) or gradOutput) end
   return self.gradInput
end

---Defines a backward pass, which goes through the layers one by one unless they are plain.
---@param method string
---@param wants_input boolean
---@param totals fun(gain: table, shift: table, factor?: number): number, Tensor?, Tensor? as `descend` ends
local function define(method, wants_input, totals)
   LayerNormalization[method] = function(self, input, gradOutput, factor)
      local epsilon, steps = plain_epsilon(self, input), self.modules
      if not epsilon then return Sequential[method](self, input, gradOutput, factor) end
      return outcome(self, method, input, gradOutput,
         pcall(descend, self, input, gradOutput, epsilon, wants_input, totals(steps[5] or {}, steps[6] or {}, factor)))
   end
end

local function gradients(gain, shift, scale) return scale or 1, gain.gradWeight, shift.gradBias end

define('updateGradInput', true, function() return 0 end)
define('backward', true, gradients)
define('accGradParameters', false, gradients)
define('accUpdateGradParameters', false, function(gain, shift, rate) return -rate, gain.weight, shift.bias end)
