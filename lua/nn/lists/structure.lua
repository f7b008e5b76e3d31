-- Layers that rearrange tables, and copy no tensor on the way forward.
local check = require 'nn.check'
local fields = require 'nn.fields'
local native = require 'nn.native'

local Module = torch.getmetatable 'nn.Module'
local is_tensor, type_of = torch.isTensor, torch.type

---@param self nn.Module
local function init(self)
   Module.__init(self)
   self.output, self.gradInput = {}, {}
end

---@param name string
---@return table class
local function define(name)
   local class = torch.class(name, 'nn.Module')
   class.__init = init
   fields.borrow(class)
   return class
end

---@param value any
---@param name string
---@return table value
local function table_of(value, name)
   check.that(type(value) == 'table', '%s must be a table, not %s', name, value or 'nil')
   return value
end

---Gives `target` the nesting and sizes of `model`, and either zeros or the values of `source`.
---@param target any
---@param model any
---@param source? nn.Activity
---@return any target nil for what is neither a tensor nor a table
local function gradient_for(target, model, source)
   if is_tensor(model) then
      if not rawequal(getmetatable(target), getmetatable(model)) then target = model.new() end
      if not source then return target:resizeAs(model):zero() end
      -- Layers that take indices give an empty gradient, or one of another class.
      if is_tensor(source) and source:dim() == 0 then return target:resizeAs(model):zero() end
      check.tensor(source, 'gradOutput')
      return native.copy_as(target, source:typeAs(target), model)
   end
   if type_of(model) ~= 'table' then return nil end
   if type(target) ~= 'table' then target = {} end
   if source then table_of(source, 'gradOutput') end
   for key in pairs(target) do
      if model[key] == nil then target[key] = nil end
   end
   for key, item in pairs(model) do target[key] = gradient_for(target[key], item, source and source[key]) end
   return target
end

---One item of a table.
---@class nn.SelectTable: nn.Module
local SelectTable = define 'nn.SelectTable'

---@param index integer|string its key; a negative one counts from the end
function SelectTable:__init(index)
   Module.__init(self)
   check.that(index ~= nil, 'an index is required')
   self.index, self.gradInput = index, {}
end

---@param self nn.SelectTable
---@param input table
---@return integer|string
local function key_in(self, input)
   local key = self.index
   if type(key) == 'number' and key < 0 then key = #table_of(input, 'input') + key + 1 end
   check.that((is_tensor(input) or table_of(input, 'input')) and input[key], 'index does not exist in the input table')
   return key
end

function SelectTable:updateOutput(input)
   self.output = input[key_in(self, input)]
   return self.output
end

function SelectTable:updateGradInput(input, gradOutput)
   self.gradInput = gradient_for(self.gradInput, table_of(input, 'input'), { [key_in(self, input)] = gradOutput })
   return self.gradInput
end

function SelectTable:__tostring__() return ('%s(%s)'):format(torch.type(self), self.index) end

---Some consecutive items of a table.
---@class nn.NarrowTable: nn.Module
local NarrowTable = define 'nn.NarrowTable'

---@param offset integer the first
---@param length? integer 1 by default
function NarrowTable:__init(offset, length)
   init(self)
   self.offset, self.length = check.integer(offset, 'offset', 1), check.integer(length or 1, 'length', 0)
end

function NarrowTable:updateOutput(input)
   self.output = { unpack(table_of(input, 'input'), self.offset, self.offset + self.length - 1) }
   return self.output
end

function NarrowTable:updateGradInput(input, gradOutput)
   local placed = {}
   check.list(gradOutput, 'gradOutput', math.min(self.length, #table_of(input, 'input') - self.offset + 1))
   for i, gradient in ipairs(gradOutput) do placed[self.offset + i - 1] = gradient end
   self.gradInput = gradient_for(self.gradInput, input, placed)
   return self.gradInput
end

---The tensors of nested tables in one list, depth first.
---@class nn.FlattenTable: nn.Module
local FlattenTable = define 'nn.FlattenTable'

function FlattenTable:__init()
   init(self)
   self.input_map = {}
end

---The same nesting, with what `change` makes of each item that is not a table.
---@param value any
---@param change fun(item: any): any
---@return any
local function map(value, change)
   if type_of(value) ~= 'table' then return change(value) end
   local result = {}
   for i = 1, #value do result[i] = map(value[i], change) end
   return result
end

---@param left any
---@param right any
---@return boolean
local function is_same(left, right)
   if type_of(left) ~= 'table' or type_of(right) ~= 'table' then return rawequal(left, right) end
   for i = 1, math.max(#left, #right) do
      if not is_same(left[i], right[i]) then return false end
   end
   return true
end

---@param input table
---@return table list
---@return table positions in it, nested as the input is
local function flatten(input)
   local list = {}
   return list, map(table_of(input, 'input'), function(item)
      list[#list + 1] = item
      return #list
   end)
end

function FlattenTable:updateOutput(input)
   local list, positions = flatten(input)
   -- The tables stay the same ones for as long as their contents do.
   if not (is_same(list, self.output) and is_same(positions, self.input_map)) then
      self.output, self.input_map = list, positions
   end
   return self.output
end

function FlattenTable:updateGradInput(input, gradOutput)
   local list, positions = flatten(input)
   check.list(gradOutput, 'gradOutput', #list)
   self.gradInput = map(positions, function(position) return gradOutput[position] end)
   return self.gradInput
end

---@param rows table[]
---@param name string
---@return table[] columns
local function zip(rows, name)
   local columns = {}
   for i, row in ipairs(table_of(rows, name)) do
      for j = 1, check.list(row, 'each item of ' .. name, #table_of(rows[1], 'each item of ' .. name)) do
         columns[j] = columns[j] or {}
         columns[j][i] = row[j]
      end
   end
   return columns
end

---Takes `{{a1, a2}, {b1, b2}, ...}`, and gives `{{a1, b1, ...}, {a2, b2, ...}}`.
---@class nn.ZipTable: nn.Module
local ZipTable = define 'nn.ZipTable'

function ZipTable:updateOutput(input)
   self.output = zip(input, 'input')
   return self.output
end

function ZipTable:updateGradInput(_, gradOutput)
   self.gradInput = zip(gradOutput, 'gradOutput')
   return self.gradInput
end

---Takes `{x, {a, b, ...}}`, and gives `{{x, a}, {x, b}, ...}`.
---@class nn.ZipTableOneToMany: nn.Module
local ZipTableOneToMany = define 'nn.ZipTableOneToMany'

function ZipTableOneToMany:__init()
   init(self)
   self.gradInputEl = torch.Tensor()
end

function ZipTableOneToMany:updateOutput(input)
   check.list(input, 'input', 2)
   self.output = {}
   for i, item in ipairs(table_of(input[2], 'item 2')) do self.output[i] = { input[1], item } end
   return self.output
end

function ZipTableOneToMany:updateGradInput(input, gradOutput)
   check.list(input, 'input', 2)
   check.list(gradOutput, 'gradOutput', #input[2])
   local shares, others = unpack(zip(gradOutput, 'gradOutput'))
   self.gradInput = { native.combine(self.gradInputEl, 'add', input[1], shares), others }
   return self.gradInput
end

function ZipTableOneToMany:clearState() return fields.release(self, 'output', 'gradInput', 'gradInputEl') end
