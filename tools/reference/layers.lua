-- The reference of nn and the packages around it. What exists comes from loading them, and what it means from comments.
local definitions = require 'tools.reference.definitions'
local forms = require 'tools.reference.forms'
local manual = require 'tools.reference.manual'
local source = require 'tools.reference.source'

local PACKAGES = { 'nn', 'cudnn', 'graph', 'nngraph', 'optim' }

---Each title, and how the paths of its classes start. The longest match counts.
local SECTIONS = {
   { 'Every layer', 'nn/module' },
   { 'Containers', 'nn/containers/' },
   { 'Products and distances', 'nn/linear', 'nn/products', 'nn/distances', 'nn/scaling', 'nn/weight_norm' },
   { 'Lookup and sparse input', 'nn/lookup_table', 'nn/sparse/' },
   { 'Convolutions', 'nn/convolution/' },
   { 'Pooling and resampling', 'nn/pooling/', 'nn/resampling/' },
   { 'Normalisation', 'nn/normalisation', 'nn/convolution/normalisation' },
   { 'Activations', 'nn/activations/' },
   { 'Dropout and noise', 'nn/noise' },
   { 'Shapes and reductions', 'nn/shapes/', 'nn/reductions' },
   { 'Tables of tensors', 'nn/lists/' },
   { 'Every criterion', 'nn/criterion' },
   { 'Criteria', 'nn/criteria/' },
   { 'The rest of nn', 'nn/' },
   { 'cunn', 'cunn/' }, { 'cudnn', 'cudnn/' }, { 'nngraph', 'nngraph/' }, { 'graph', 'graph/' }, { 'optim', 'optim/' },
}

---What nngraph makes of calling and subtracting layers.
local OPERATORS = { call = '(any)', sub = '(any)', unm = '' }

---@class reference.Entry
---@field name string
---@field forms reference.Form[]

---@param holder table
---@return string[] names that are public
local function names_in(holder)
   local names = {}
   for name in pairs(holder) do names[#names + 1] = type(name) == 'string' and name:match '^%a.*' or nil end
   table.sort(names)
   return names
end

---@param f function
---@param comment string[]
---@param is_method? boolean
---@return reference.Form[]
local function forms_of(f, comment, is_method)
   return forms.of_comment(comment, function(declared)
      local params = {}
      for _, name in ipairs { select(is_method and 2 or 1, unpack(forms.parameter_names(f))) } do
         params[#params + 1] = declared[name] or { name = name, type = 'any', optional = false }
      end
      return params
   end)
end

---The arguments are in the class's comment, or on its `__init`, or else are its parent's.
---@param class? table
---@return reference.Form[]
local function constructor_of(class)
   if not class then return forms.of_comment {} end
   local declaration, init = source.declarations[class.__typename], rawget(class, '__init')
   if declaration and table.concat(declaration.lines):find '@param' then return forms.of_comment(declaration.lines) end
   local comment = source.comment_of(init)
   if not comment then return constructor_of(getmetatable(class)) end
   local takes_any = forms.parameter_names(init)[2] == '...'
   if takes_any and not table.concat(comment):find '@' then return constructor_of(getmetatable(class)) end
   return takes_any and forms.of_comment(comment) or forms_of(init, comment, true)
end

---The methods that a class adds to its parent's. A comment may be on the function, on its assignment or in a `@field`.
---@param class table
---@param declaration reference.Declaration
---@return reference.Entry[]
local function methods_of(class, declaration)
   local parent, methods, fields = getmetatable(class), {}, {}
   for _, line in ipairs(declaration.lines) do
      local name, signature, doc = line:match '^@field (%w+) (fun%b(): %S+) (.*)'
      if name then fields[name] = { forms.of_signature(doc:gsub('^.', string.upper) .. '.', signature) } end
   end
   for _, name in ipairs(names_in(class)) do
      local own = source.comment_of(class[name])
      if own and name ~= 'new' and not (parent and parent[name]) then
         local assigned = source.comments[declaration.path][('%s.%s'):format(declaration.variable, name)] or {}
         local list = fields[name] or table.concat(assigned):find '@' and forms.of_comment(assigned)
            or forms_of(class[name], own, true)
         if #assigned > 0 then list[1].doc = forms.split_comment(assigned) end
         methods[#methods + 1] = { name = name, forms = list }
      end
   end
   return methods
end

---@param label string
---@param list reference.Form[]
---@param remark? string
---@return string row with a line for each parameter that has a note
local function row(label, list, remark)
   local lines = { forms.meaning(list) .. (remark or '') }
   for _, param in ipairs(list[1].params) do
      if (param.note or '') ~= '' then lines[#lines + 1] = ('`%s`: %s'):format(param.name, param.note) end
   end
   return manual.row(label, list, table.concat(lines, '<br>'))
end

---@param name string
---@param list reference.Form[]
---@param returns? string
---@return string
local function definition(name, list, returns)
   for _, form in ipairs(list) do form.is_positional = true end
   return definitions.of_function(name, list, returns)
end

local rows, types = {}, { '---@meta\n-- Generated by `make reference`. It repeats what nn and its kin declare.' }
for _, section in ipairs(SECTIONS) do rows[section] = {} end

---@param path string
---@return string[] rows of its section
local function rows_for(path)
   local best, longest = nil, 0
   for _, section in ipairs(SECTIONS) do
      for _, start in ipairs { unpack(section, 2) } do
         if path:find('^lua/' .. start) and #start > longest then best, longest = section, #start end
      end
   end
   return rows[best]
end

---@param name string
---@param class table
local function add_class(name, class)
   local declaration = source.declarations[name] or error(name .. ' has no ---@class comment', 0)
   local into, constructor = rows_for(declaration.path), constructor_of(class)
   local doc, tags = forms.split_comment(declaration.lines)
   local parent, methods = getmetatable(class), methods_of(class, declaration)
   local kinship = parent and not parent.__typename:find '%._' and getmetatable(parent) and parent.__typename
   for _, form in ipairs(constructor) do form.doc, form.returns = (doc .. ' ' .. form.doc):gsub(' $', ''), '' end
   into[#into + 1] = row(name, constructor, kinship and (' Extends `%s`.'):format(kinship) or nil)

   local block = { '\ndo', '---' .. doc }
   for _, tag in ipairs(tags) do block[#block + 1] = not tag:find '^@param' and '---' .. tag or nil end
   for _, operator in ipairs(name == 'nn.Module' and names_in(OPERATORS) or {}) do
      block[#block + 1] = ('---@operator %s%s: nngraph.Node'):format(operator, OPERATORS[operator])
   end
   block[#block + 1] = 'local Class = {}\n'
   for _, method in ipairs(methods) do
      if forms.meaning(method.forms) ~= '' then into[#into + 1] = row(':' .. method.name, method.forms) end
      local is_field = table.concat(declaration.lines):find('@field ' .. method.name .. ' ')
      if not is_field then block[#block + 1] = definition('Class:' .. method.name, method.forms) end
   end
   types[#types + 1] = table.concat(block, '\n') .. 'end\n'
   types[#types + 1] = definition(name, constructor, name)
end

---Adds the classes and functions of a table, and then those of the tables in it.
---@param path string
---@param holder table
local function add_table(path, holder)
   local package_name, inner = path:match '^%w+', {}
   types[#types + 1] = ('\n%s = {}\n'):format(path)
   for _, name in ipairs(names_in(holder)) do
      local value, full = holder[name], path .. '.' .. name
      local comment = source.comment_of(value)
      if comment then
         local list, into = forms_of(value, comment), rows_for('lua/' .. package_name .. '/')
         into[#into + 1] = row(full, list)
         types[#types + 1] = definition(full, list)
      elseif type(value) ~= 'table' then
         types[#types + 1] = path == package_name and ('%s = %s\n'):format(full, tostring(value)) or nil
      elseif torch.getmetatable(full) then
         add_class(full, torch.getmetatable(full))
      elseif path == package_name then
         inner[#inner + 1] = name
      end
   end
   for _, name in ipairs(inner) do add_table(path .. '.' .. name, holder[name]) end
end

require 'cunn'
for _, name in ipairs(PACKAGES) do require(name) end
for _, name in ipairs(PACKAGES) do add_table(name, require(name)) end
for _, block in ipairs(definitions.missing_from(table.concat(types, '\n'), '%l+%.[%u_]%w*')) do
   types[#types + 1] = block
end

local page = { [[
# Layers

nn, cunn, cudnn, nngraph, graph and optim, generated by `make reference` from their source. For editors,
[types/](../types) holds the same as LuaLS definitions.

- Brackets mark what may be left out.
- A row such as `:noBias` is a method of the class above it. A class also has the methods of what it extends, which is
  `nn.Module` or `nn.Criterion` unless it says otherwise.
- An `nn.Activity` is a tensor, or tables of them.
- An `optim.Objective` takes `x`, and returns a value and its gradient.]] }
for _, section in ipairs(SECTIONS) do
   page[#page + 1] = manual.heading(section[1]) .. '\n' .. table.concat(rows[section], '\n')
end

return { ['docs/layers.md'] = page, ['types/layers.lua'] = types }
