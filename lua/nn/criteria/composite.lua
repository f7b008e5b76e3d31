-- Criteria that are made of others.
local check = require 'nn.check'
local outcome = require('nn.errors').outcome
local rethrow = require('nn.errors').rethrow
local utils = require 'nn.utils'
local watch = require 'rcutorch.profile.watch'

local Criterion = nn.Criterion

---Calls a method of the `i`th criterion, and gives its first result.
---@param self nn.MultiCriterion|nn.ParallelCriterion
---@param i integer
---@param method string
---@param input nn.Activity
---@param target any
---@return any
local function call(self, i, method, input, target)
   local criterion = self.criterions[i]
   local ok, result = watch.pcall(criterion[method], criterion, input, target)
   if not ok then
      rethrow(result, criterion, method, input, target, ('In %d criterion of %s:\n'):format(i, torch.type(self)))
   end
   return result
end

---Defines a class whose loss is a weighted sum of others.
---@param name string
---@param share fun(self: table, i: integer, input: any, target: any): any, any what the `i`th criterion is given
---@return table class
local function weighted_sum(name, share)
   local class = torch.class('nn.' .. name, 'nn.Criterion')

   function class:updateOutput(input, target)
      local sum = 0
      for i in ipairs(self.criterions) do
         sum = sum + self.weights[i] * call(self, i, 'updateOutput', share(self, i, input, target))
      end
      self.output = sum
      return sum
   end

   function class:updateGradInput(input, target)
      self.gradInput = utils.recursiveFill((utils.recursiveResizeAs(self.gradInput, input)), 0)
      for i in ipairs(self.criterions) do
         local gradient = call(self, i, 'updateGradInput', share(self, i, input, target))
         utils.recursiveAdd((share(self, i, self.gradInput, target)), self.weights[i], gradient)
      end
      return self.gradInput
   end

   return class
end

---@param self nn.MultiCriterion|nn.ParallelCriterion
---@param criterion nn.Criterion
---@param weight? number
---@return integer position
---@return number weight
local function append(self, criterion, weight)
   check.that(type(criterion) == 'table', 'no criterion provided')
   weight = check.number(weight or 1, 'the weight')
   table.insert(self.criterions, criterion)
   return #self.criterions, weight
end

---A weighted sum of criteria, which all get the same input and target.
---@class nn.MultiCriterion: nn.Criterion
---@field criterions nn.Criterion[]
local MultiCriterion = weighted_sum('MultiCriterion', function(_, _, input, target) return input, target end)

function MultiCriterion:__init()
   Criterion.__init(self)
   self.criterions, self.weights = {}, torch.DoubleStorage()
end

---Adds a criterion.
---@param criterion nn.Criterion
---@param weight? number 1 by default
---@return self
function MultiCriterion:add(criterion, weight)
   local position, value = append(self, criterion, weight)
   self.weights:resize(position)[position] = value
   return self
end

---A weighted sum of criteria, each of which gets its own item of the input and of the target.
---@class nn.ParallelCriterion: nn.Criterion
---@field criterions nn.Criterion[]
local ParallelCriterion = weighted_sum('ParallelCriterion', function(self, i, input, target)
   if self.repeatTarget then return input[i], target end
   return input[i], target[i]
end)

---@param repeatTarget? boolean gives each criterion the whole target
function ParallelCriterion:__init(repeatTarget)
   Criterion.__init(self)
   self.criterions, self.weights, self.gradInput, self.repeatTarget = {}, {}, {}, repeatTarget
end

---Adds a criterion.
---@param criterion nn.Criterion
---@param weight? number 1 by default
---@return self
function ParallelCriterion:add(criterion, weight)
   local position, value = append(self, criterion, weight)
   self.weights[position] = value
   return self
end

function ParallelCriterion:type(class, cache)
   self.gradInput = {}
   return Criterion.type(self, class, cache)
end

---A criterion of the input and the target once they have been through modules, whose parameters are not trained.
---@class nn.ModuleCriterion: nn.Criterion
local ModuleCriterion = torch.class('nn.ModuleCriterion', 'nn.Criterion')

---@param criterion nn.Criterion
---@param inputModule? nn.Module
---@param targetModule? nn.Module
---@param castTarget? boolean false keeps `type` from converting `targetModule`
function ModuleCriterion:__init(criterion, inputModule, targetModule, castTarget)
   check.that(type(criterion) == 'table' and criterion.forward, 'no criterion provided')
   self.criterion, self.inputModule, self.targetModule = criterion, inputModule, targetModule
   self.castTarget = check.flag(castTarget, 'castTarget', true)
   if inputModule and #(inputModule:parameters() or {}) > 0 then
      print "Warning: nn.ModuleCriterion doesn't support parameter updates"
   end
end

function ModuleCriterion:updateOutput(input, target)
   self.input = self.inputModule and self.inputModule:forward(input)
   self.target = self.targetModule and self.targetModule:forward(target)
   self.output = self.criterion:forward(self.input or input, self.target or target)
   return self.output
end

function ModuleCriterion:updateGradInput(input, target)
   local gradient = self.criterion:backward(self.input or input, self.target or target)
   self.gradInput = self.inputModule and self.inputModule:backward(input, gradient) or gradient
   return self.gradInput
end

function ModuleCriterion:type(class, cache)
   local spared = self.castTarget == false and self.targetModule or nil
   if spared then self.targetModule, self.target = nil, nil end
   local ok, message = pcall(Criterion.type, self, class, cache)
   self.targetModule = spared or self.targetModule
   if not ok then error(message, 0) end
   return self
end

---A criterion as a module: it takes the table `{input, target}`, and its output is a number.
---@class nn.CriterionTable: nn.Module
local CriterionTable, Module = torch.class('nn.CriterionTable', 'nn.Module')

---@param criterion nn.Criterion
function CriterionTable:__init(criterion)
   Module.__init(self)
   check.that(type(criterion) == 'table', 'no criterion provided')
   self.criterion, self.gradInput = criterion, { criterion.gradInput }
end

---@param self nn.CriterionTable
---@param method string
---@param input table
---@return any
local function delegate(self, method, input)
   check.list(input, 'input')
   local criterion = self.criterion
   return (outcome(criterion, method, input[1], input[2], pcall(criterion[method], criterion, unpack(input))))
end

function CriterionTable:updateOutput(input)
   self.output = delegate(self, 'updateOutput', input)
   return self.output
end

function CriterionTable:updateGradInput(input)
   self.gradInput = { delegate(self, 'updateGradInput', input) }
   return self.gradInput
end

function CriterionTable:clearState()
   Module.clearState(self)
   self.gradInput = { self.criterion.gradInput }
   return self
end
