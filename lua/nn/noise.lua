-- Layers that regularise: by dropping elements, adding noise or penalising.
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'
local utils = require 'nn.utils'

local Module = nn.Module

---@param p any
---@return number p
local function check_chance(p)
   check.that(check.number(p, 'p') >= 0 and p <= 1, 'illegal percentage, must be 0 <= p <= 1')
   return p
end

---Sets `result` to `x` times the layer's noise, or times a number.
---@param self table
---@param result Tensor
---@param x Tensor
---@param factor Tensor|number
---@return Tensor result
local function scaled(self, result, x, factor)
   local in_place = fields.works_in_place(self)
   if type(factor) ~= 'number' then return native.apply_noise(result, factor, x, in_place) end
   if factor ~= 1 then return torch.mul(in_place and result:set(x) or result, x, factor) end
   return in_place and result:set(x) or result:resizeAs(x):copy(x)
end

---Defines a class that multiplies by random zeros and ones, drawn by `draw`, or else by their mean.
---@param name string
---@param draw fun(self: table, input: Tensor)
---@param spread fun(noise: Tensor, input: Tensor): Tensor gives each element of the input its noise
---@return table class
local function dropout(name, draw, spread)
   local class = torch.class('nn.' .. name, 'nn.Module')

   local function is_random(self) return self.p > 0 and (self.train or self.stochastic_inference) end

   local function factor(self, input)
      if is_random(self) then return spread(self.noise, input) end
      return self.v2 and 1 or 1 - self.p
   end

   function class:updateOutput(input)
      check.class(input, 'input', self.output)
      if is_random(self) then draw(self, input) end
      return scaled(self, self.output, input, factor(self, input))
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      gradOutput = check.gradient(self, input, gradOutput)
      return scaled(self, self.gradInput, gradOutput, factor(self, gradOutput))
   end

   ---Sets the chance of dropping.
   ---@param p number
   function class:setp(p) self.p = check_chance(p) end

   function class:clearState() return Module.clearState(utils.clear(self, 'noise')) end

   function class:__tostring__() return ('%s(%f)'):format(torch.type(self), self.p) end

   return class
end

---@param self table
---@param p? number
---@param stochasticInference? boolean
local function init(self, p, stochasticInference)
   Module.__init(self)
   self.p, self.stochastic_inference = check_chance(p or 0.5), stochasticInference or false
   self.train, self.noise = true, torch.Tensor()
end

---In training, sets each element to 0 with the chance `p`, and scales the others up to make good the loss. `setp(p)`
---changes the chance.
---@class nn.Dropout: nn.Module
---@field p number
local Dropout = dropout('Dropout', function(self, input)
   self.noise = native.draw_noise((self.noise or input.new()):resizeAs(input), 1 - self.p, self.v2 and true or false)
end, function(noise) return noise end)
Dropout.obeys_inplace = true

---@param p? number 0.5 by default
---@param v1? boolean scales down in evaluation, and not up in training
---@param inplace? boolean overwrites the input, and the gradient that it is given
---@param stochasticInference? boolean drops in evaluation too
function Dropout:__init(p, v1, inplace, stochasticInference)
   init(self, p, stochasticInference)
   check.that(self.p < 1, 'illegal percentage, must be 0 <= p < 1')
   self.v2, self.inplace = not v1, inplace
end

---@param name string
---@param dims integer of a plane
---@return table class
local function plane_dropout(name, dims)
   local function draw(self, input)
      local rank, sizes = check.tensor(input, 'input', dims + 1, dims + 2), input:size()
      for dim = rank - dims + 1, rank do sizes[dim] = 1 end
      self.noise = (self.noise or input.new()):resize(sizes):bernoulli(1 - self.p)
   end
   return dropout(name, draw, function(noise, input) return noise:expandAs(input) end)
end

---In training, sets each plane of a picture to 0 with the chance `p`. In evaluation, scales by `1 - p`.
---@class nn.SpatialDropout: nn.Module
local SpatialDropout = plane_dropout('SpatialDropout', 2)

---@param p? number 0.5 by default
---@param stochasticInference? boolean drops in evaluation too
function SpatialDropout:__init(p, stochasticInference) init(self, p, stochasticInference) end

---As `nn.SpatialDropout`, for planes of three dimensions.
---@class nn.VolumetricDropout: nn.Module
local VolumetricDropout = plane_dropout('VolumetricDropout', 3)

---@param p? number 0.5 by default
---@param stochasticInference? boolean drops in evaluation too
function VolumetricDropout:__init(p, stochasticInference) init(self, p, stochasticInference) end

---In training, adds normal noise. In evaluation, adds its mean.
---@class nn.WhiteNoise: nn.Module
local WhiteNoise = torch.class('nn.WhiteNoise', 'nn.Module')

---@param mean? number 0 by default
---@param deviation? number 0.1 by default
function WhiteNoise:__init(mean, deviation)
   Module.__init(self)
   self.mean, self.std = check.number(mean or 0, 'mean'), check.number(deviation or 0.1, 'std')
   self.noise = torch.Tensor()
end

function WhiteNoise:updateOutput(input)
   local is_random = self.train ~= false and self.std ~= 0
   local noise = is_random and self.noise:resizeAs(input):normal(self.mean, self.std) or self.mean
   return torch.add(self.output, input, noise)
end

function WhiteNoise:updateGradInput(input, gradOutput)
   check.count(gradOutput, 'gradOutput', input)
   return self.gradInput and self.gradInput:resizeAs(input):copy(gradOutput)
end

function WhiteNoise:clearState() return Module.clearState(utils.clear(self, 'noise')) end

function WhiteNoise:__tostring__() return ('%s mean: %f, std: %f'):format(torch.type(self), self.mean, self.std) end

---Passes its input on, and adds to the gradient that of `weight * sum(|x|)`, which it keeps in `loss`.
---@class nn.L1Penalty: nn.Module
local L1Penalty = torch.class('nn.L1Penalty', 'nn.Module')

---@param weight number
---@param sizeAverage? boolean divides the weight by the number of elements
---@param provideOutput? boolean false leaves out the gradient from above
function L1Penalty:__init(weight, sizeAverage, provideOutput)
   Module.__init(self)
   self.l1weight, self.sizeAverage = check.number(weight, 'the weight'), sizeAverage or false
   self.provideOutput = check.flag(provideOutput, 'provideOutput', true)
end

local function weight_for(self, input) return self.l1weight / (self.sizeAverage and input:nElement() or 1) end

function L1Penalty:updateOutput(input)
   check.tensor(input, 'input')
   check.that(input.norm, 'input must hold floating-point numbers, but is %s', input)
   self.loss, self.output = weight_for(self, input) * input:norm(1), input
   return input
end

function L1Penalty:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local adds = self.provideOutput ~= false
   if adds then check.count(gradOutput, 'gradOutput', input) end
   torch.sign(self.gradInput, input):mul(weight_for(self, input))
   return adds and self.gradInput:add(gradOutput) or self.gradInput
end

function L1Penalty:clearState() return Module.clearState(fields.release(self, 'output')) end
