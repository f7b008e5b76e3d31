-- Layers that pass their input on as it is, or ignore it.
local check = require 'nn.check'
local errors = require 'nn.errors'
local fields = require 'nn.fields'
local utils = require 'nn.utils'

local Module = torch.getmetatable 'nn.Module'

---@param self nn.Module
---@param input nn.Activity
---@return nn.Activity
local function zero_gradient(self, input)
   self.gradInput = utils.recursiveFill(utils.recursiveResizeAs(self.gradInput, input), 0)
   return self.gradInput
end

---Returns whatever it is given.
---@class nn.Identity: nn.Module
local Identity = torch.class('nn.Identity', 'nn.Module')

function Identity:updateOutput(input)
   self.output = input
   return input
end

function Identity:updateGradInput(_, gradOutput)
   self.gradInput = gradOutput
   return gradOutput
end

fields.borrow(Identity)

---As `Identity`, and prints the sizes of what goes through it, in both directions.
---@class nn.PrintSize: nn.Module
local PrintSize = torch.class('nn.PrintSize', 'nn.Module')

---@param prefix? string
function PrintSize:__init(prefix)
   Module.__init(self)
   self.prefix = prefix or 'PrintSize'
end

function PrintSize:updateOutput(input)
   print(self.prefix .. ':input', errors.describe(input))
   self.output = input
   return input
end

function PrintSize:updateGradInput(_, gradOutput)
   print(self.prefix .. ':gradOutput', errors.describe(gradOutput))
   self.gradInput = gradOutput
   return gradOutput
end

fields.borrow(PrintSize)

---Passes the input on, and lets no gradient back.
---@class nn.ZeroGrad: nn.Module
local ZeroGrad = torch.class('nn.ZeroGrad', 'nn.Module')

ZeroGrad.updateGradInput = zero_gradient

function ZeroGrad:updateOutput(input) return self.output:set(check.class(input, 'input', self.output)) end

---Passes the input on, and multiplies the gradient by `-lambda`.
---@class nn.GradientReversal: nn.Module
local GradientReversal = torch.class('nn.GradientReversal', 'nn.Module')

GradientReversal.__version, GradientReversal.updateOutput = 2, ZeroGrad.updateOutput

---@param lambda? number 1 by default
function GradientReversal:__init(lambda)
   Module.__init(self)
   self:setLambda(lambda or 1)
end

---Changes the factor.
---@param lambda number
function GradientReversal:setLambda(lambda) self.lambda = check.number(lambda, 'lambda') end

function GradientReversal:updateGradInput(input, gradOutput)
   return self.gradInput:mul(check.shaped(gradOutput, 'gradOutput', input), -(self.lambda or 1))
end

---Gives one value whatever the input, once for each sample of a batch.
---@class nn.Constant: nn.Module
local Constant = torch.class('nn.Constant', 'nn.Module')

Constant.updateGradInput = zero_gradient

---@param value number|Tensor
---@param nInputDim? integer the dimensions of one sample
function Constant:__init(value, nInputDim)
   Module.__init(self)
   self.value = type(value) == 'number' and torch.Tensor { value } or value
   self.nInputDim = check.sample_rank(nInputDim)
   check.tensor(self.value, 'the value')
end

function Constant:updateOutput(input)
   local value = self.value --[[@as Tensor]]
   if self.nInputDim and check.tensor(input, 'input') > self.nInputDim then
      value = value:expand(input:size(1), unpack(value:size():totable()))
   end
   return (utils.recursiveCopy(self.output, value))
end
