-- Layers whose output is a view of their input. One that needs a contiguous tensor copies any other.
local check = require 'nn.check'
local native = require 'nn.native'

local Module = torch.getmetatable 'nn.Module'

---@param self nn.Module
---@param input Tensor
---@param gradOutput Tensor
---@return Tensor
local function view_back(self, input, gradOutput)
   self.gradInput = native.view_as(self.gradInput or gradOutput.new(), gradOutput, input)
   return self.gradInput
end

---@param self nn.Module
---@param count? integer
---@return nn.Module self
local function set_sample_rank(self, count)
   self.numInputDims = check.sample_rank(count)
   return self
end

---@param sizes table numbers, or one LongStorage
---@return Storage sizes
---@return integer product of those that are not -1
local function read_sizes(sizes)
   if torch.isStorage(sizes[1]) then sizes = sizes[1]:totable() end
   local product, unknown = 1, 0
   for dim, size in ipairs(sizes) do
      sizes[dim] = check.size(size, 'a size', -1)
      if sizes[dim] < 0 then unknown = unknown + 1 else product = product * sizes[dim] end
   end
   check.that(unknown <= 1, 'only one dimension can be at -1')
   return torch.LongStorage(sizes), product
end

---The input under other sizes. Elements that are left over make a batch, in a new first dimension.
---@class nn.View: nn.Module
local View = torch.class('nn.View', 'nn.Module')

---@param ... integer|Storage sizes, of which one may be -1
function View:__init(...)
   Module.__init(self)
   self:resetSize(...)
end

---Changes the sizes.
---@param ... integer|Storage
---@return self
function View:resetSize(...)
   self.size, self.numElements = read_sizes { ... }
   return self
end

---Says how many dimensions one sample has, so that a batch of one stays a batch, and -1 stays within a sample.
View.setNumInputDims = set_sample_rank

function View:updateOutput(input)
   local rank, batch = check.tensor(input, 'input'), 1
   local leading = rank - (self.numInputDims or rank)
   for dim = 1, leading do batch = batch * input:size(dim) end
   local sizes, surplus = self.size:totable(), input:nElement() / batch / self.numElements
   if surplus % 1 ~= 0 then
      local given = table.concat(input:size():totable(), 'x')
      check.fail('input view (%s) and desired view (%s) do not match', given, table.concat(sizes, 'x'))
   end
   for dim = 1, #sizes do
      if sizes[dim] == -1 then surplus = 1 end
   end
   if leading > 0 or surplus > 1 then table.insert(sizes, 1, batch * surplus) end
   self.output = (self.output or input.new()):view(input:contiguous(), unpack(sizes))
   return self.output
end

View.updateGradInput = view_back

function View:__tostring__() return ('%s(%s)'):format(torch.type(self), table.concat(self.size:totable(), ', ')) end

---The input under other sizes, or each sample of a batch.
---@class nn.Reshape: nn.Module
local Reshape = torch.class('nn.Reshape', 'nn.Module')

---@param ... integer|Storage|boolean sizes, and then whether the input is a batch. By default it is one unless it
---has just that many elements and its first size is not 1.
function Reshape:__init(...)
   Module.__init(self)
   local sizes = { ... }
   if type(sizes[#sizes]) == 'boolean' then self.batchMode = table.remove(sizes) end
   self.size = read_sizes(sizes)
   self.batchsize, self.nelement = torch.LongStorage { 0, unpack(self.size:totable()) }, 1
   for dim = 1, #self.size do self.nelement = self.nelement * self.size[dim] end
end

function Reshape:updateOutput(input)
   check.tensor(input, 'input')
   local is_batch, sizes = self.batchMode, self.size
   if is_batch == nil then is_batch = input:nElement() ~= self.nelement or input:size(1) == 1 end
   if is_batch then
      sizes = self.batchsize
      sizes[1] = input:size(1)
   end
   return self.output:view(input:contiguous(), sizes)
end

Reshape.updateGradInput = view_back

function Reshape:clearState() return Module.clearState(nn.utils.clear(self, '_input', '_gradOutput')) end

function Reshape:__tostring__() return ('%s(%s)'):format(torch.type(self), table.concat(self.size:totable(), 'x')) end

---Makes each sample a vector.
---@class nn.Collapse: nn.Module
local Collapse = torch.class('nn.Collapse', 'nn.Module')

---@param nInputDim integer the dimensions of one sample
function Collapse:__init(nInputDim)
   Module.__init(self)
   self.nInputDim = check.integer(nInputDim, 'nInputDim', 0)
end

function Collapse:updateOutput(input)
   if check.tensor(input, 'input') <= self.nInputDim then return self.output:view(input:contiguous(), -1) end
   return self.output:view(input:contiguous(), input:size(1), -1)
end

Collapse.updateGradInput, Collapse.clearState = view_back, Reshape.clearState

---The input itself if it is contiguous, and otherwise a copy. The same goes for the gradient.
---@class nn.Contiguous: nn.Module
local Contiguous = torch.class('nn.Contiguous', 'nn.Module')

function Contiguous:updateOutput(input) return native.view_as(self.output, input, input) end

Contiguous.updateGradInput = view_back

---Drops dimensions of size 1.
---@class nn.Squeeze: nn.Module
local Squeeze = torch.class('nn.Squeeze', 'nn.Module')

---@param dim? integer the one to drop; by default, all
---@param numInputDims? integer the dimensions of one sample, so that a batch's first is kept
function Squeeze:__init(dim, numInputDims)
   Module.__init(self)
   self.dim, self.numInputDims = dim and check.integer(dim, 'dim'), check.sample_rank(numInputDims)
end

---Says how many dimensions one sample has.
Squeeze.setNumInputDims = set_sample_rank

function Squeeze:updateOutput(input)
   local only, rank = check.dimension(input, self.dim or 1, self.numInputDims)
   local view = input
   for dim = self.dim and only or rank, only, -1 do
      if view:size(dim) == 1 and view:dim() > 1 then view = view:select(dim, 1) end
   end
   return self.output:set(view)
end

Squeeze.updateGradInput = view_back

---Adds a dimension of size 1.
---@class nn.Unsqueeze: nn.Module
local Unsqueeze = torch.class('nn.Unsqueeze', 'nn.Module')

---@param pos integer where it goes
---@param numInputDims? integer the dimensions of one sample; by default, those of the first input
function Unsqueeze:__init(pos, numInputDims)
   Module.__init(self)
   self.pos, self.numInputDims = check.integer(pos, 'the position'), check.sample_rank(numInputDims)
end

---Says how many dimensions one sample has.
Unsqueeze.setNumInputDims = set_sample_rank

function Unsqueeze:updateOutput(input)
   local rank = check.tensor(input, 'input', self.numInputDims, math.huge)
   native.repeated(self.output, input, self.pos + rank - (self.numInputDims or rank), 1)
   self.numInputDims = self.numInputDims or rank
   return self.output
end

Unsqueeze.updateGradInput = view_back

function Unsqueeze:__tostring__() return ('%s(dim %d)'):format(torch.type(self), self.pos) end

---Repeats the input along a new dimension, without copying it.
---@class nn.Replicate: nn.Module
local Replicate = torch.class('nn.Replicate', 'nn.Module')

---@param nFeatures integer how many times
---@param dim? integer where the new dimension goes; 1 by default
---@param ndim? integer the dimensions of one sample
function Replicate:__init(nFeatures, dim, ndim)
   Module.__init(self)
   -- Some programs set the count only once they know their input.
   self.nfeatures, self.dim, self.ndim = nFeatures, check.integer(dim or 1, 'dim', 1), check.sample_rank(ndim)
end

---@param self nn.Replicate
---@param result Tensor
---@param input Tensor
---@return Tensor result
---@return integer dim
local function replicate(self, result, input)
   local is_batch = check.tensor(input, 'input') > (self.ndim or math.huge)
   local dim = (self.dim or 1) + (is_batch and 1 or 0)
   return native.repeated(result, input, dim, check.size(self.nfeatures, 'nFeatures', 1)), dim
end

function Replicate:updateOutput(input) return (replicate(self, self.output, input)) end

function Replicate:updateGradInput(input, gradOutput)
   local model, dim = replicate(self, input.new(), input)
   return self.gradInput:sum(check.shaped(gradOutput, 'gradOutput', model), dim):resizeAs(input)
end

---Swaps dimensions, and copies the result into a contiguous tensor.
---@class nn.Transpose: nn.Module
local Transpose = torch.class('nn.Transpose', 'nn.Module')

---@param ... integer[] pairs of dimensions, swapped in turn
function Transpose:__init(...)
   Module.__init(self)
   self.permutations = { ... }
   for _, pair in ipairs(self.permutations) do
      for i = 1, check.list(pair, 'a pair of dimensions', 2) do check.integer(pair[i], 'a dimension', 1) end
   end
end

---Says how many dimensions one sample has, so that those of a batch are not counted.
Transpose.setNumInputDims = set_sample_rank

---@param self nn.Transpose
---@param x Tensor
---@return Tensor
local function transposed(self, x)
   local rank = check.tensor(x, 'input')
   local leading = rank - (self.numInputDims or rank)
   for _, pair in ipairs(self.permutations) do x = x:transpose(pair[1] + leading, pair[2] + leading) end
   return x
end

function Transpose:updateOutput(input)
   input = transposed(self, input)
   return native.copy_as(self.output, input, input)
end

function Transpose:updateGradInput(input, gradOutput)
   local target = transposed(self, self.gradInput:resizeAs(input))
   native.copy_as(target, gradOutput, target)
   return self.gradInput
end
