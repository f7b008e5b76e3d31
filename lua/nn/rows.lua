-- Arithmetic on the rows of matrices, for layers that are written in tensor ops.
local check = require 'nn.check'
local utils = require 'nn.utils'

local rows = {}

---A matrix itself, or a vector as a matrix of one row.
---@param x any
---@param name string
---@param width? integer that each row must have
---@return Tensor
function rows.of(x, name, width)
   local rank = check.tensor(x, name, 1, 2)
   check.that(not width or x:size(rank) == width, 'size mismatch: %s must have rows of %s, but is %s', name, width, x)
   return rank == 2 and x or utils.addSingletonDimension(x, 1)
end

---Raises norms to `floor`, or to the least that their class can hold, so that they can divide.
---@param norms Tensor
---@param floor number
---@return Tensor norms
function rows.above(norms, floor)
   return norms:cmax(torch.type(norms):find 'Half' and math.max(floor, 1e-7) or floor)
end

---The rows divided by a column.
---@param matrix Tensor
---@param column Tensor
---@return Tensor
function rows.divided(matrix, column) return matrix.new():cdiv(matrix, column:expandAs(matrix)) end

---The rows scaled to length 1, and a column of their lengths, which are at least `floor`.
---@param matrix Tensor
---@param floor number
---@return Tensor directions
---@return Tensor norms
function rows.directions(matrix, floor)
   local norms = rows.above(matrix:norm(2, 2), floor)
   return rows.divided(matrix, norms), norms
end

---The gradient of a matrix, from that of its directions.
---@param gradient Tensor
---@param directions Tensor
---@param norms Tensor
---@return Tensor gradient
---@return Tensor along the part of each row of the given gradient that lies along its direction
function rows.through_directions(gradient, directions, norms)
   local along = gradient.new():cmul(gradient, directions):sum(2)
   local across = gradient.new():addcmul(gradient, -1, directions, along:expandAs(directions))
   return across:cdiv(norms:expandAs(across)), along
end

return rows
