-- `?name` at the prompt, from the same tables and comments as the manual.
local files = require 'rcutorch.files'
local forms = require 'rcutorch.reference.forms'
local functions = require 'rcutorch.reference.functions'
local installed = require 'rcutorch.installed'
local names = require 'rcutorch.command.names'
local native = require 'rcutorch.native'
local source = require 'rcutorch.reference.source'

local WIDTH = 80

local GUIDE = [[
expression   prints its values, large ones abbreviated, unless it ends with ;
_LAST        the first value of the last expression
?name        describes a function, method, class or package: ?torch.cat, ?x:narrow, ?nn.Linear, ?optim
$ command    runs it in the shell
who()        lists your globals
Tab          completes names, and files inside a string
Up, Ctrl-R   recall and search earlier statements
Ctrl-C       stops the statement that is running
Ctrl-D       leaves, as does exit]]

---@param text string
---@return string text in indented lines
local function wrapped(text)
   local lines = {}
   for word in text:gmatch '%S+' do
      if #lines == 0 or #lines[#lines] + 1 + #word > WIDTH then table.insert(lines, '  ') end
      lines[#lines] = lines[#lines] .. ' ' .. word
   end
   return table.concat(lines, '\n')
end

---@param label string
---@param list reference.Form[]
---@return string
local function described(label, list)
   local lines = {}
   for _, form in ipairs(list) do
      local types, returns = forms.types_of(form), form.returns == '' and '' or ' -> ' .. form.returns
      table.insert(lines, ('%s(%s)%s%s'):format(label, form.signature, returns, types == '' and '' or '   ' .. types))
   end
   if forms.meaning(list):find '%S' then table.insert(lines, wrapped(forms.meaning(list))) end
   for _, param in ipairs(list[1].params) do
      if (param.note or '') ~= '' then table.insert(lines, wrapped(('%s: %s'):format(param.name, param.note))) end
   end
   return table.concat(lines, '\n')
end

---@param holder any
---@return string? scope of its functions in Rust
local function scope_of(holder)
   local name = torch.typename(holder) or type(holder) == 'table' and rawget(holder, '__typename') or ''
   return holder == torch and 'torch' or holder == cutorch and 'cutorch' or holder == _G.rcutorch and 'rcutorch'
      or ({ Tensor = 'method', Storage = 'storage', File = 'file' })[name:match '^torch%..-(%u%l+)$']
end

---@param holder any
---@param name string
---@param f function
---@return reference.Form[]
local function function_forms(holder, name, f)
   local comment, scope = source.comment_of(f), scope_of(holder)
   if not (comment and table.concat(comment):find '@overload') then
      for _, entry in ipairs(scope and native.reference() or {}) do
         if entry.scope == scope and entry.name == name then return entry.forms end
      end
   end
   -- An override may leave its description to the class that it extends.
   local class = torch.typename(holder) and torch.getmetatable(torch.typename(holder))
   while class and comment and #comment == 0 do
      comment, class = source.comment_of(rawget(class, name)) or comment, getmetatable(class)
   end
   return functions.forms_of(f, comment or {}, forms.parameter_names(f)[1] == 'self')
end

---@param path string
---@return any value with a class for its constructor
local function find(path)
   local first = path:match '^[%w_]*'
   local is_unloaded = rawget(_G, first) == nil and files[first .. '/init.lua']
   local value = names.resolve(path, is_unloaded and { [first] = installed(first) } or _G)
   return type(value) == 'table' and torch.getmetatable(path) or value
end

---@param question string such as `torch.cat`, `x:narrow`, `narrow` or `nn.Linear`
---@return string
return function(question)
   if question == '' then return GUIDE end
   local path = question:gsub('%s*%(.*', '')
   local before, name = path:match '^(.*)[.:]([%w_]+)$'
   local holder = before and find(before) or not before and find(path) == nil and torch.getmetatable 'torch.FloatTensor'
   local value = holder and not torch.getmetatable(path) and names.resolve(name or path, holder) or find(path)
   if value == nil then return ('%s is not known'):format(path) end
   if type(value) == 'function' then
      local is_foreign = not source.comment_of(value) and debug.getinfo(value, 'S').what == 'C' and not scope_of(holder)
      if is_foreign then return ('%s is a function without a description'):format(path) end
      return described(path, function_forms(holder, name or path, value))
   end

   local class_name = type(value) == 'table' and rawget(value, '__typename') or torch.typename(value)
   local class = class_name and torch.getmetatable(class_name)
   if class and source.declarations[class_name] then return described(class_name, functions.constructor(class)) end
   if not class and type(value) ~= 'table' then return ('%s is a %s'):format(path, type(value)) end
   local public = {}
   for _, field in ipairs(names.of(class or value)) do public[#public + 1] = field:match '^%a.*' end
   return ('%s has:\n%s'):format(class_name or path, wrapped(table.concat(public, ' ')))
end
