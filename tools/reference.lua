-- Writes docs/api.md and types/ from the loaded module, so that neither can drift from it.
-- Functions in Rust are described by their overload tables, and those in Lua by their annotations.
-- usage, in the checkout: build/bin/rcutorch tools/reference.lua [FOLDER]    FOLDER defaults to the checkout
local rcutorch = require 'rcutorch'
local native = require 'rcutorch.native'

---@alias reference.Param {name: string, type: string, optional: boolean}

---@class reference.Form
---@field doc string
---@field types? string the element types that have it
---@field signature string
---@field params reference.Param[]
---@field returns string

---@class reference.Surface
---@field name string of its LuaLS class
---@field scope? string of its functions in Rust
---@field holders table[] where its functions are found
---@field is_class? boolean

---@return table[]
local function classes(...)
   local found = {}
   for _, name in ipairs { ... } do found[#found + 1] = torch.getmetatable('torch.' .. name) end
   return found
end

---@type reference.Surface[]
local SURFACES = {
   { name = 'Tensor', scope = 'method', holders = classes('FloatTensor', 'ZFloatTensor'), is_class = true },
   { name = 'Storage', scope = 'storage', holders = classes 'FloatStorage', is_class = true },
   { name = 'torch', scope = 'torch', holders = { torch } },
   { name = 'cutorch', scope = 'cutorch', holders = { cutorch } },
   { name = 'rcutorch', scope = 'rcutorch', holders = { rcutorch } },
   { name = 'File', scope = 'file', holders = classes 'File', is_class = true },
   { name = 'Timer', holders = classes 'Timer', is_class = true },
   { name = 'CmdLine', holders = classes 'CmdLine', is_class = true },
   { name = 'Tester', holders = classes 'Tester', is_class = true },
}

local TYPE_SETS = {
   ['Byte Char Short Int Long Half Float Double ZFloat ZDouble'] = '',
   ['Byte Char Short Int Long Half Float Double'] = 'real', ['Byte Char Short Int Long'] = 'integer',
   ['Half Float Double'] = 'floating', ['Half Float Double ZFloat ZDouble'] = 'floating, complex',
   ['Float Double ZFloat ZDouble'] = 'Float, Double, complex', ['ZFloat ZDouble'] = 'complex',
}

local OPERATORS = {
   Tensor = [[
---@operator add(Tensor|number): Tensor
---@operator sub(Tensor|number): Tensor
---@operator mul(Tensor|number): Tensor
---@operator div(number): Tensor
---@operator mod(number): Tensor
---@operator unm: Tensor
]],
   Storage = '---@operator len: integer\n',
}

---For editors, these have only their usual result, or each caller would have to rule the other one out.
local USUAL_RESULTS = { ['Tensor.select'] = 'Tensor', ['torch.getmetatable'] = 'table' }

---The `@class` and `@alias` comments of the files that have been read, by the name that they declare.
---@type table<string, string>
local declarations = {}

---The `---` lines above a function's definition, in their order.
---@param where table from `debug.getinfo`
---@return string[]
local function comment_above(where)
   local number, comment, found = 0, {}, {}
   for line in io.lines((where.source:gsub('^=', 'lua/'))) do
      number = number + 1
      local text = line:match '^%s*%-%-%-(.*)'
      if text then
         comment[#comment + 1] = text
      else
         local block = '---' .. table.concat(comment, '\n---')
         local name = block:match '@class (rcutorch%.%w+)' or block:match '@alias (rcutorch%.%w+)'
         if name then declarations[name] = block end
         found, comment = number == where.linedefined and comment or found, {}
      end
   end
   return found
end

---@param text string what follows a tag and a name
---@return string type without the prose after it
local function leading_type(text)
   return text:find '^fun%(' and 'function' or text:match '^%b{}' or text:match '^[%w.]+%b<>' or text:match '^%S+'
end

---@param doc string
---@param params reference.Param[]
---@param returns string
---@return reference.Form
local function new_form(doc, params, returns)
   local shown = {}
   for number, param in ipairs(params) do
      shown[number] = (param.optional and '[%s: %s]' or '%s: %s'):format(param.name, param.type)
   end
   return { doc = doc, signature = table.concat(shown, ', '), params = params, returns = returns }
end

---@param doc string
---@param overload string as `fun(x: Tensor, dim?: integer): Tensor`
---@return reference.Form
local function overload_form(doc, overload)
   local list, returns = overload:match '^fun%((.*)%): (.*)'
   local params = {}
   for name, optional, type in list:gmatch '(%w+)(%??): ([^,]+)' do
      params[#params + 1] = { name = name, type = type, optional = optional == '?' }
   end
   return new_form(doc, params, returns)
end

---@param surface reference.Surface
---@param f function
---@return reference.Form[]
local function annotated_forms(surface, f)
   local where = debug.getinfo(f, 'Su')
   local prose, declared, returns, overloads, generics = {}, {}, {}, {}, {}
   local function type_in(text) return generics[leading_type(text)] or leading_type(text) end
   for _, line in ipairs(comment_above(where)) do
      local generic, bound = line:match '^@generic (%w+): (.*)'
      if generic then generics[generic] = bound end
      local name, optional, rest = line:match '^@param ([%w_.]+)(%??) (.*)'
      if name then declared[name] = { name = name, type = type_in(rest), optional = optional == '?' } end
      returns[#returns + 1] = line:find '^@return ' and type_in(line:sub(9)) or nil
      overloads[#overloads + 1] = line:match '^@overload (.*)'
      prose[#prose + 1] = not line:find '^@' and line or nil
   end
   local doc, forms, params = table.concat(prose, ' '), {}, {}
   for number, overload in ipairs(overloads) do forms[number] = overload_form(doc, overload) end
   if #forms > 0 then return forms end
   for number = 1, where.nparams + (where.isvararg and 1 or 0) do
      local name = debug.getlocal(f, number) or '...'
      local receiver = (name == 'self' or name == '_') and { name = 'self', type = surface.name, optional = false }
      params[number] = declared[name] or receiver
         or error(('%s:%d: parameter %s has no type'):format(where.short_src, where.linedefined, name), 0)
   end
   return { new_form(doc, params, table.concat(returns, ', ')) }
end

---A Lua function that wraps a native one of its name is described by that, unless it lists its own forms.
---@param f function
---@return boolean
local function has_overloads(f) return table.concat(comment_above(debug.getinfo(f, 'S'))):find '@overload' ~= nil end

---@param surface reference.Surface
---@return string[] names in order
---@return table<string, reference.Form[]> forms
local function functions_of(surface)
   local names, forms = {}, {}
   for _, entry in ipairs(native.reference()) do
      if entry.scope == surface.scope then forms[entry.name] = entry.forms end
   end
   for _, holder in ipairs(surface.holders) do
      for name, f in pairs(holder) do
         local is_own_lua = type(f) == 'function' and debug.getinfo(f, 'S').source:find '^=rcutorch/'
         if is_own_lua and not name:find '^_' and (not forms[name] or has_overloads(f)) then
            forms[name] = annotated_forms(surface, f)
         end
      end
   end
   for name in pairs(forms) do names[#names + 1] = name end
   table.sort(names)
   return names, forms
end

---@param forms reference.Form[]
---@return string
local function meaning(forms)
   local seen, docs = { [''] = true }, {}
   for _, form in ipairs(forms) do
      if not seen[form.doc] then seen[form.doc], docs[#docs + 1] = true, form.doc end
   end
   return table.concat(docs, ' ')
end

---@param surface reference.Surface
---@param name string
---@param forms reference.Form[]
---@return string
local function table_row(surface, name, forms)
   local calls = {}
   for number, form in ipairs(forms) do
      local types, returns = TYPE_SETS[form.types] or form.types or '', form.returns
      calls[number] = ('`(%s)`%s%s'):format(form.signature, returns == '' and '' or ' → `' .. returns .. '`',
         types == '' and '' or ' *' .. types .. '*')
   end
   local function cell(text) return (text:gsub('|', '\\|')) end
   local label = (surface.is_class and '' or surface.name .. '.') .. name
   return ('| `%s` | %s | %s |'):format(label, cell(table.concat(calls, '<br>')), cell(meaning(forms)))
end

---LuaLS cannot skip an optional parameter that comes before another, so each choice is a list of its own.
---@param form reference.Form
---@return reference.Param[][]
local function parameter_lists(form)
   local lists = { {} }
   for number, param in ipairs(form.params) do
      local splits = param.optional and number < #form.params
      for at = 1, #lists do
         if splits then lists[#lists + 1] = { unpack(lists[at]) } end
         table.insert(lists[at], { name = param.name, type = param.type, optional = param.optional and not splits })
      end
   end
   return lists
end

---@param params reference.Param[]
---@param show fun(param: reference.Param): string
---@param separator string
---@return string
local function joined(params, show, separator)
   local texts = {}
   for number, param in ipairs(params) do texts[number] = show(param) end
   return table.concat(texts, separator)
end

---A call takes the first form that fits, but LuaLS unites the results of all. So a call is listed only once.
---@param forms reference.Form[]
---@return {params: reference.Param[], returns: string}[]
local function distinct_calls(forms)
   local calls, taken = {}, {}
   local function key(params) return joined(params, function(param) return param.type end, ',') end
   for _, form in ipairs(forms) do
      for _, params in ipairs(parameter_lists(form)) do
         local last = params[#params]
         if last and last.optional and taken[key(params)] then params[#params] = nil end
         if not taken[key(params)] then calls[#calls + 1] = { params = params, returns = form.returns } end
         taken[key(params)] = true
      end
   end
   return calls
end

---@param class string
---@param name string
---@param forms reference.Form[]
---@return string
local function definition(class, name, forms)
   local function declared(param) return param.name .. (param.optional and param.name ~= '...' and '?' or '') end
   local calls = distinct_calls(forms)
   for _, call in ipairs(calls) do call.returns = USUAL_RESULTS[class .. '.' .. name] or call.returns end
   local first, lines = calls[1], { '---' .. meaning(forms) }
   for _, param in ipairs(first.params) do
      lines[#lines + 1] = ('---@param %s %s'):format(declared(param), param.type)
   end
   if first.returns ~= '' then lines[#lines + 1] = '---@return ' .. first.returns end
   for number = 2, #calls do
      local list = joined(calls[number].params, function(param) return declared(param) .. ': ' .. param.type end, ', ')
      local returns = calls[number].returns:gsub('(%S+) %.%.%.$', '...: %1'):gsub('^.', ': %0')
      lines[#lines + 1] = ('---@overload fun(%s)%s'):format(list, returns)
   end
   local names = joined(first.params, function(param) return param.name end, ', ')
   lines[#lines + 1] = ('function %s.%s(%s) end\n'):format(class, name, names)
   return table.concat(lines, '\n')
end

local manual = { [[
# API

Generated by `make reference` from the module's overload tables and annotations. For editors,
[types/](../types) holds the same as LuaLS definitions: add that folder to `workspace.library`.

- Brackets mark what may be left out. A method's first parameter is its receiver.
- `res` is the result, which is resized and returned. `torch.f(...)` makes a new one if it is left out; a method that
  takes `res` and an optional `x` works in place without `x`.
- Nearly every maths method is also a function in `torch`; those are listed once, under Tensor.
- The tensors of a call have one class, except that a real one may stand for a complex one. `LongTensor` and
  `ByteTensor` mean their Cuda twins beside Cuda tensors. `~2D` is a required number of dimensions.
- Types in italics are the only ones that have a form. Floating means Half, Float and Double.]] }
local definitions = { [[
---@meta
-- Generated by `make reference`.

---@alias LongTensor Tensor
---@alias ByteTensor Tensor
---@alias IntTensor Tensor
---@alias LongStorage Storage
---@alias torch.File File

---@class torch.Generator

---@class cutorch.Event
---@field waitOn fun(self: cutorch.Event) holds the current stream's later work back until the event has happened

---@alias Extent integer|integer[]
---@alias rcutorch.Kernel fun(options: {grid?: Extent, block?: Extent, shared?: integer}, ...: any)]] }

local repeated = { [[
---@meta
-- Generated by `make reference`. It repeats what the module's Lua source declares, for editors that do not see that.

---@alias Timer torch.Timer
---@alias CmdLine torch.CmdLine
---@alias Tester torch.Tester]] }

local _, methods = functions_of(SURFACES[1])
for _, surface in ipairs(SURFACES) do
   manual[#manual + 1] = ('\n## %s\n\n| Name | Forms | Meaning |\n|---|---|---|'):format(surface.name)
   local is_global = surface.name == 'torch' or surface.name == 'cutorch'
   local is_lua = surface.scope == nil
   local into, class = is_lua and repeated or definitions, (is_lua and 'torch.' or '') .. surface.name
   into[#into + 1] = ('\n---@class %s\n%s%s%s = {}\n'):format(class, OPERATORS[class] or '',
      is_global and '' or 'local ', surface.name)
   local names, forms = functions_of(surface)
   for _, name in ipairs(names) do
      local is_listed = surface.name == 'torch' and methods[name] and meaning(methods[name]) == meaning(forms[name])
      if not is_listed then manual[#manual + 1] = table_row(surface, name, forms[name]) end
      into[#into + 1] = definition(surface.name, name, forms[name])
   end
end
for _, class in ipairs(native.classes()) do
   for _, kind in ipairs { 'Tensor', 'Storage' } do
      definitions[#definitions + 1] = ('---@return %s\nfunction torch.%s%s(...) end'):format(kind, class.stem, kind)
   end
end
for _, name in ipairs { 'Tensor', 'Storage', 'Timer', 'CmdLine', 'Tester', 'DiskFile', 'MemoryFile', 'PipeFile' } do
   local class = name:match 'File$' or name:match '^Tensor' or name:match '^Storage' or 'torch.' .. name
   definitions[#definitions + 1] = ('---@return %s\nfunction torch.%s(...) end'):format(class, name)
end
definitions[#definitions + 1] = '---@return torch.Generator\nfunction torch.Generator() end'
definitions[#definitions + 1] = '---@return cutorch.Event\nfunction cutorch.Event() end'
for name in (table.concat(definitions, '\n') .. table.concat(repeated, '\n')):gmatch 'rcutorch%.%u%w*' do
   if declarations[name] then repeated[#repeated + 1], declarations[name] = '\n' .. declarations[name], nil end
end
definitions[#definitions + 1] = '\nreturn rcutorch'

local files = { ['docs/api.md'] = manual, ['types/rcutorch.lua'] = definitions, ['types/from_lua.lua'] = repeated }
for path, lines in pairs(files) do
   path = (arg[1] or '.') .. '/' .. path
   paths.mkdir(paths.dirname(path))
   local file = assert(io.open(path, 'w'))
   assert(file:write(table.concat(lines, '\n'), '\n'))
   assert(file:close())
end
