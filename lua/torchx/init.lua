-- What rnn, dpnn and the programs on them use of `torchx`: finding a value, joining, and drawing from fixed weights.
local torch = require 'torch'

local torchx = { version = 1 }

---@param x Tensor
---@param value number
---@return integer[] positions in row-major order
local function positions_of(x, value)
   if x:nElement() == 0 then return {} end
   local found = x:eq(value):view(x:nElement()):nonzero()
   return found:nElement() > 0 and found:select(2, 1):totable() or {}
end

---Finds the elements that equal a value.
---@param x Tensor
---@param value number
---@param dim? 2 for a list for each row of a matrix
---@return integer[]|integer[][] positions
function torch.find(x, value, dim)
   if not torch.isTensor(x) then error('find: a tensor expected, got ' .. torch.type(x), 2) end
   if not dim then return positions_of(x, value) end
   if dim ~= 2 or x:dim() ~= 2 then error('find: a dimension can only be 2, of a matrix', 2) end
   local rows = {}
   for row = 1, x:size(1) do rows[row] = positions_of(x:select(1, row), value) end
   return rows
end

---Joins tensors along a dimension, by default the first. A tensor before them receives the result.
---@param ... Tensor|Tensor[]|integer
---@return Tensor
function torch.concat(...)
   local result, parts, dim = ...
   if torch.isTensor(result) then return torch.cat(result, parts, dim or 1) end
   return torch.cat(result, parts or 1)
end

---Draws categories in constant time. Slot `k` keeps its own category with probability `q[k]`, or else gives `J[k]`.
---@class torch.AliasMultinomial
---@field J Tensor
---@field q Tensor
local AliasMultinomial = torch.class 'torch.AliasMultinomial'

---@param weights Tensor a vector
function AliasMultinomial:__init(weights) self.J, self.q = unpack(torch.multinomialAliasSetup(weights:double())) end

---@param output Tensor a LongTensor to fill
---@return Tensor output
function AliasMultinomial:batchdraw(output) return torch.multinomialAlias(output, { self.J, self.q }) end

---@return integer category
function AliasMultinomial:draw() return self:batchdraw(torch.LongTensor(1))[1] end

rawset(_G, 'torchx', torchx)
return torchx
