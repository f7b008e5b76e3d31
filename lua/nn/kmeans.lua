local check = require 'nn.check'
local native = require 'nn.native'
local rows = require 'nn.rows'

---Gives the number of the nearest row of `weight` for each sample. `loss` is then the sum of the squared distances.
---Gradient descent moves each centre toward the mean of its samples, whatever `gradOutput` is.
---@class nn.Kmeans: nn.Module
local Kmeans, parent = torch.class('nn.Kmeans', 'nn.Module')

---@param k integer the number of centres
---@param dim integer the length of a sample
---@param scale? number takes the place of the scale that `backward` is given
function Kmeans:__init(k, dim, scale)
   parent.__init(self)
   self.k, self.dim, self.scale, self.loss = check.integer(k, 'k', 1), check.integer(dim, 'dim', 1), scale, 0
   self.weight, self.gradWeight, self.clusterSampleCount = torch.Tensor(k, dim), torch.zeros(k, dim), torch.zeros(k)
   self:reset()
end

function Kmeans:reset(bound) self.weight:uniform(-(bound or 1), bound or 1) end

---@param self nn.Kmeans
---@param input any
---@return integer count
local function count_samples(self, input)
   check.tensor(check.class(input, 'input', self.weight), 'input', 2)
   return rows.of(input, 'input', self.dim):size(1)
end

---@param samples Tensor
---@param centres Tensor
---@return Tensor squares of the distances, samples by centres
local function squared_distances(samples, centres)
   local repeated = native.repeated(samples.new(), samples, 2, centres:size(1))
   return (repeated - centres:expandAs(repeated)):pow(2):sum(3):select(3, 1)
end

---Makes random samples the centres.
---@param input Tensor
function Kmeans:initRandom(input)
   local count = count_samples(self, input)
   check.that(count >= self.k, 'there must be at least %d samples', self.k)
   for i = 1, self.k do self.weight[i]:copy(input[torch.random(count)]) end
end

---Makes a random sample the first centre, and draws each next one from the samples that are farthest from all so far.
---@param input Tensor
---@param p? number the share of the samples that are too near to be drawn; 0.95 by default
function Kmeans:initKmeansPlus(input, p)
   local count = count_samples(self, input)
   p = p or self.p or 0.95
   check.that(p >= 0 and p <= 1, 'p must be from 0 to 1')
   self.p = p
   self.weight[1]:copy(input[torch.random(count)])
   local nearest = input.new(count, 1):fill(math.huge)
   for i = 2, self.k do
      local _, order = nearest:cmin(squared_distances(input, self.weight:sub(i - 1, i - 1))):sort(1, true)
      self.weight[i]:copy(input[order[torch.random(math.max(1, math.ceil((1 - p) * count)))][1]])
   end
end

---@param self nn.Kmeans
---@param input Tensor
---@return Tensor labels
---@return Tensor squares
local function assign(self, input)
   local count = count_samples(self, input)
   local squares, labels = squared_distances(input, self.weight):min(2)
   return labels:view(count), squares
end

function Kmeans:updateOutput(input)
   local labels, squares = assign(self, input)
   self.loss = squares:sum()
   return self.output:resize(labels:size()):copy(labels)
end

function Kmeans:updateGradInput(input) return self.gradInput and self.gradInput:resize(input:size()):zero() end

function Kmeans:accGradParameters(input, _, scale)
   local labels = assign(self, input)
   local counts = self.clusterSampleCount:zero():indexAdd(1, labels, input.new(labels:size()):fill(1))
   local sums = self.weight:clone():zero():indexAdd(1, labels, self.weight:index(1, labels):csub(input))
   self.gradWeight:add(self.scale or scale or 1, rows.divided(sums, counts:view(-1, 1):clone():cmax(1)))
end
