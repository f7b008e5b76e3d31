local chart = require 'optim.chart'
local check = require 'nn.check'
local paths = require 'paths'

---Writes rows of numbers to a file, separated by tabs, and plots the columns.
---@class optim.Logger
---@field name string the file's
---@field file file*
---@field symbols table<string|integer, (number|string)[]> the values of each column, by its name or its position
---@field names table<string|integer, string> the name of each
---@field idx table<string|integer, string|integer> the key of each name
---@field styles table<string|integer, string[]>
---@field epsfile? string
local Logger = torch.class('optim.Logger')

---@param path? string its folders are made; by default, the rows are printed
---@param timestamp? boolean whether to add the time to the file's name
function Logger:__init(path, timestamp)
   self.name, self.file = path or 'stdout', io.stdout
   if path then
      paths.mkdir(paths.dirname(path))
      local file, problem = io.open(timestamp and path .. os.date '-%Y_%m_%d_%X' or path, 'w')
      check.that(file, 'Logger: cannot write %s', problem)
      self.file, self.epsfile = file --[[@as file*]], path .. '.eps'
   end
   self.symbols, self.styles, self.names, self.idx = {}, {}, {}, {}
   self.empty, self.showPlot, self.logscale, self.defaultStyle = true, true, false, '+'
end

---@param columns table
---@return (string|integer)[] keys positions first, then names in alphabetical order
local function keys_of(columns)
   local keys = {}
   for key in pairs(columns) do keys[#keys + 1] = key end
   table.sort(keys, function(a, b) return type(a) == type(b) and a < b or type(a) < type(b) end)
   return keys
end

---@param self optim.Logger
---@param cell fun(key: string|integer): string|number
local function write_row(self, cell)
   local cells = {}
   for i, key in ipairs(keys_of(self.symbols)) do cells[i] = tostring(cell(key)):gsub('[\t\r\n]', ' ') .. '\t' end
   assert(self.file:write(table.concat(cells), '\n'))
   assert(self.file:flush())
end

---Names the columns, so that `add` can take lists.
---@param names string[]
---@return self
function Logger:setNames(names)
   self.names, self.nsymbols, self.empty, self.symbols, self.idx = names, #names, false, {}, {}
   for key, name in pairs(names) do
      self.symbols[key], self.idx[name], self.styles[key] = {}, key, self.styles[key] or { self.defaultStyle }
   end
   write_row(self, function(key) return names[key] end)
   return self
end

---Writes a row. Without `setNames`, the first row's keys name the columns.
---@param row table<string|integer, number|string> by name or by position
function Logger:add(row)
   local names, values = {}, {}
   for key, value in pairs(row) do
      check.that(type(value) == 'number' or type(value) == 'string', 'Logger: can only log numbers and strings')
      check.that(self.empty or self.symbols[key] or self.idx[key], 'Logger: there is no column %s', key)
      names[key], values[self.symbols[key] and key or self.idx[key] or key] = key, value
   end
   if self.empty then self:setNames(names) end
   write_row(self, function(key)
      return type(values[key]) == 'number' and ('%11.4e'):format(values[key]) or values[key] or ''
   end)
   for key, value in pairs(values) do table.insert(self.symbols[key], value) end
end

---Chooses how columns are drawn: '-' is a line, '+' marks, and '+-' both.
---@param styles table<string|integer, string|string[]> by name or by position
---@return self
function Logger:style(styles)
   for key, style in pairs(styles) do
      check.that(type(style) == 'string' or type(style) == 'table', 'Logger: a style is a string or a table of them')
      self.styles[self.symbols[key] and key or self.idx[key] or key] = type(style) == 'table' and style or { style }
   end
   return self
end

---Makes the vertical axis logarithmic, or not.
---@param is_on boolean
function Logger:setlogscale(is_on) self.logscale = is_on end

---Sets `showPlot`, which changes nothing: plots always go to files.
---@param is_on boolean
function Logger:display(is_on) self.showPlot = is_on end

---Draws the columns in `<path>.svg` and `<path>.eps`. A logger without a file draws a temporary SVG.
---@param ... string the columns to draw; all by default
---@return string? path of the SVG, unless there is nothing to draw
function Logger:plot(...)
   local series = {}
   for _, name in ipairs(... and { ... } or keys_of(self.symbols)) do
      local key = self.symbols[name] and name or self.idx[name]
      check.that(key, 'Logger: there is no column %s', name)
      local style = table.concat(self.styles[key], ' ')
      local has_marks = style:find '[+.]' or style:find 'points'
      series[#series + 1] = {
         name = tostring(self.names[key]), values = self.symbols[key], has_marks = has_marks,
         has_line = style:find '[-~]' or style:find 'lines' or not has_marks,
      }
   end
   local shapes = chart.lay_out(paths.basename(self.name), series, self.logscale)
   if not shapes then return nil end
   self.figure = self.figure or (self.file == io.stdout and paths.tmpname() or self.name) .. '.svg'
   for path, render in pairs { [self.figure] = chart.svg, [self.epsfile or false] = chart.eps } do
      if path then
         local file = torch.DiskFile(path, 'w'):binary()
         file:writeString(render(shapes))
         file:close()
      end
   end
   return self.figure
end
