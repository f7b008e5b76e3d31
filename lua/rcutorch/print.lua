-- Tensors and storages as text, laid out as Torch7 does it, and as ztorch does for the complex classes.
local torch = require 'rcutorch.torch'

local LINE_WIDTH = 80

---A real number, or a complex one as `{re, im}`.
---@alias rcutorch.Printable number|number[]

---How all the elements of one tensor are written.
---@class rcutorch.Style
---@field conversion string a `string.format` conversion, less its `%`
---@field width? integer of a column; without one the columns are neither aligned nor wrapped
---@field scale? number a common factor, printed once

---@class rcutorch.Survey
---@field smallest number the least magnitude; of complex numbers, that of the parts that are not 0
---@field largest number the greatest magnitude
---@field whole boolean whether all are integers
---@field nan boolean whether any is NaN

---Takes a nested list into `found`.
---@param found rcutorch.Survey
---@param values table
---@param depth integer 0 for the parts of a complex number
local function survey(found, values, depth)
   for _, value in ipairs(values) do
      if type(value) == 'table' then
         survey(found, value, depth - 1)
      elseif value ~= 0 or depth > 0 then
         local magnitude = math.abs(value)
         if magnitude < found.smallest then found.smallest = magnitude end
         if magnitude > found.largest then found.largest = magnitude end
         if magnitude ~= math.floor(magnitude) then found.whole = false end
         if magnitude ~= magnitude then found.nan = true end
      end
   end
end

---@param values table nested `depth` deep
---@param depth integer
---@param complex boolean
---@return rcutorch.Style
local function choose_style(values, depth, complex)
   local found = { smallest = math.huge, largest = 0, whole = not complex, nan = false }
   survey(found, values, depth)
   found.smallest = math.min(found.smallest, found.largest)
   local has_small_part = complex and found.smallest > 0 and found.smallest < 1e-4
   if found.nan then return { conversion = has_small_part and '.4e' or 'f' } end

   -- Digits before the point; zero or less for a fraction.
   local function digits(magnitude)
      if magnitude == 0 then return complex and 0 or 1 end
      return math.floor(math.log10(magnitude)) + 1
   end
   local function columns(width, suffix, scale)
      return { conversion = width .. suffix, width = width, scale = scale }
   end
   local fewest, most = digits(found.smallest), digits(found.largest)
   if found.whole then
      return most > 9 and columns(11, '.4e') or columns(most + 1, 'd')
   elseif most - fewest > 4 or most == math.huge or has_small_part and most == 0 then
      local long_exponent = math.max(math.abs(fewest), math.abs(most)) > 99
      return columns(long_exponent and 12 or 11, '.4e')
   elseif most < 0 or most > 5 then
      return columns(7, '.4f', 10 ^ (most - 1))
   end
   return columns(math.max(most, 1) + 6, '.4f')
end

---@param style rcutorch.Style
---@param list rcutorch.Printable[]
---@param first integer
---@param last integer
---@param separator string
---@return string
local function join(style, list, first, last, separator)
   local real_format, scale = '%' .. style.conversion, style.scale or 1
   local complex_format = real_format .. '%+' .. style.conversion .. 'i'
   local cells = {}
   for position = first, last do
      local value = list[position]
      cells[#cells + 1] = type(value) == 'table' and complex_format:format(value[1] / scale, value[2] / scale)
         or real_format:format(value / scale)
   end
   return table.concat(cells, separator)
end

---@param style rcutorch.Style
---@return string
local function scale_line(style)
   return style.scale and ('%g *\n'):format(style.scale) or ''
end

---@param style rcutorch.Style
---@param list rcutorch.Printable[]
---@return string
local function vector(style, list)
   return scale_line(style) .. join(style, list, 1, #list, '\n') .. '\n'
end

---A matrix, cut into blocks of columns when it is wider than a line.
---@param style rcutorch.Style
---@param rows rcutorch.Printable[][]
---@param indent string
---@return string
local function matrix(style, rows, indent)
   local count = #rows[1]
   local per_block = style.width and math.floor((LINE_WIDTH - #indent) / (style.width + 1)) or count
   local margin = style.scale and indent .. ' ' or indent
   local blocks = {}
   for first = 1, count, per_block do
      local last = math.min(first + per_block - 1, count)
      local lines = {}
      for number, row in ipairs(rows) do
         lines[number] = join(style, row, first, last, ' ')
      end
      local title = per_block < count and ('Columns %d to %d\n%s'):format(first, last, indent) or ''
      local factor = style.scale and scale_line(style) .. margin or ''
      blocks[#blocks + 1] = title .. factor .. table.concat(lines, '\n' .. margin) .. '\n'
   end
   return indent .. table.concat(blocks, '\n')
end

---Every matrix of a tensor of three or more dimensions under its indices, the first of which changes fastest.
---@param style rcutorch.Style
---@param values table
---@param sizes integer[]
---@return string
local function slices(style, values, sizes)
   local count = 1
   for dim = 1, #sizes - 2 do count = count * sizes[dim] end
   local parts = {}
   for number = 1, count do
      local rows, indices, rest = values, {}, number - 1
      for dim = 1, #sizes - 2 do
         indices[dim] = rest % sizes[dim] + 1
         rest = math.floor(rest / sizes[dim])
         rows = rows[indices[dim]]
      end
      parts[number] = ('(%s,.,.) = \n%s'):format(table.concat(indices, ','), matrix(style, rows, ' '))
   end
   return table.concat(parts, '\n')
end

---@param name string
---@return boolean
local function is_complex(name)
   return name:find('^torch%.Z') ~= nil
end

---@param tensor Tensor
---@return string
local function tensor_text(tensor)
   local name, rank = torch.typename(tensor), tensor:dim()
   if rank == 0 then return ('[%s with no dimension]\n'):format(name) end
   local complex, sizes = is_complex(name), tensor:size():totable()
   local footer = ('[%s of %s %s]\n'):format(name, complex and 'dimension' or 'size', table.concat(sizes, 'x'))
   if tensor:nElement() == 0 then return footer end

   local values = tensor:totable()
   local style = choose_style(values, rank, complex)
   if rank == 1 then return vector(style, values) .. footer end
   if rank == 2 then return matrix(style, values, '') .. footer end
   return slices(style, values, sizes) .. footer
end

---@param storage Storage
---@return string
local function storage_text(storage)
   local name, values = torch.typename(storage), storage:totable()
   local complex = is_complex(name)
   local body = #values > 0 and vector(choose_style(values, 1, complex), values) or ''
   return ('%s%s[%s of size %d]\n'):format(complex and '\n' or '', body, name, #values)
end

---The positions of a dimension that an abbreviation shows. The gap follows the first `edge` of them.
---@param size integer
---@param edge integer
---@return integer[]
local function edges(size, edge)
   local positions = {}
   local count = math.min(size, 2 * edge)
   for at = 1, count do positions[at] = at > edge and size - count + at or at end
   return positions
end

---@param texts string[] for the `edges` of a dimension
---@param size integer
---@param separator string
---@return string
local function join_edges(texts, size, separator)
   if size > #texts then table.insert(texts, #texts / 2 + 1, '...') end
   return table.concat(texts, separator)
end

---The corners of the first and last matrices. It reads no other elements.
---@param x Tensor|Storage that has elements
---@return string
local function abbreviated_text(x)
   local name = torch.typename(x)
   ---@type any
   local tensor = torch.isStorage(x) and torch.getconstructortable((name:gsub('Storage$', 'Tensor')))(x) or x
   local sizes, complex = tensor:size():totable(), is_complex(name)
   local height, width, count = sizes[#sizes - 1] or sizes[1], #sizes > 1 and sizes[#sizes] or 1, 1
   for dim = 1, #sizes - 2 do count = count * sizes[dim] end

   local titles, corners = {}, {}
   for at, number in ipairs(edges(count, 1)) do
      local slice, indices, rows = tensor, {}, {}
      for dim = 1, #sizes - 2 do
         indices[dim] = number == 1 and 1 or sizes[dim]
         slice = slice:select(1, indices[dim])
      end
      for row_at, row in ipairs(edges(height, 4)) do
         local line = #sizes > 1 and slice:select(1, row) or slice:narrow(1, row, 1)
         rows[row_at] = {}
         for column_at, column in ipairs(edges(width, complex and 2 or 3)) do
            rows[row_at][column_at] = line:narrow(1, column, 1):totable()[1]
         end
      end
      titles[at], corners[at] = #indices > 0 and ('(%s,.,.) = \n'):format(table.concat(indices, ',')) or '', rows
   end

   local style, blocks = choose_style(corners, 3, complex), {}
   for at, rows in ipairs(corners) do
      local lines = {}
      for row_at, row in ipairs(rows) do
         local cells = {}
         for column = 1, #row do cells[column] = join(style, row, column, column, '') end
         lines[row_at] = join_edges(cells, width, ' ')
      end
      blocks[at] = titles[at] .. scale_line(style) .. join_edges(lines, height, '\n')
   end
   return ('%s\n[%s of size %s]\n'):format(join_edges(blocks, count, '\n\n'), name, table.concat(sizes, 'x'))
end

return { tensor = tensor_text, storage = storage_text, abbreviated = abbreviated_text }
