-- Softmax and its relatives. They work along a vector, the rows of a matrix, or the planes of a picture or a batch.
local native = require 'nn.native'
local utils = require 'nn.utils'

local softmax, softmax_gradient = native.softmax, native.softmax_gradient

---@param name string
---@param is_log boolean
---@return table class
local function define(name, is_log)
   local class = torch.class('nn.' .. name, 'nn.Module')

   function class:updateOutput(input) return softmax(self.output, input, is_log) end

   function class:updateGradInput(_, gradOutput)
      return self.gradInput and softmax_gradient(self.gradInput, self.output, gradOutput, is_log)
   end

   return class
end

---`exp(x)` over its sum: along the first dimension of a tensor that has 1 or 3, and the second of one with 2 or 4.
---@class nn.SoftMax: nn.Module
define('SoftMax', false)

---The logarithm of `nn.SoftMax`, accurate where that is too small to hold.
---@class nn.LogSoftMax: nn.Module
define('LogSoftMax', true)

---`nn.SoftMax`, named for its use on the planes of pictures.
---@class nn.SpatialSoftMax: nn.Module
define('SpatialSoftMax', false)

---`nn.LogSoftMax`, named for its use on the planes of pictures.
---@class nn.SpatialLogSoftMax: nn.Module
define('SpatialLogSoftMax', true)

---`nn.SoftMax` of `-x`.
---@class nn.SoftMin: nn.Module
local SoftMin, parent = torch.class('nn.SoftMin', 'nn.Module')

function SoftMin:updateOutput(input) return softmax(self.output, torch.neg(self.output, input), false) end

function SoftMin:updateGradInput(_, gradOutput)
   return self.gradInput and softmax_gradient(self.gradInput, self.output, gradOutput, false):neg()
end

function SoftMin:clearState() return parent.clearState(utils.clear(self, 'mininput')) end
