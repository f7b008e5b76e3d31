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

---The scopes of functions in Rust, by the manual's names for what holds them.
local SCOPES = {
   Tensor = 'method', Storage = 'storage', File = 'file', torch = 'torch', cutorch = 'cutorch', rcutorch = 'rcutorch',
}

---@param value any
---@return table? class that it is, or that it is an instance of
local function class_of(value)
   local name = type(value) == 'table' and rawget(value, '__typename') or torch.typename(value)
   return name and torch.getmetatable(name)
end

local NATIVE = native.reference()

---@param holder any
---@param name string
---@return string? description of a function in Rust
local function native_function(holder, name)
   local class = class_of(holder)
   local owner = class and tostring(class.__typename):match '^torch%..-(%u%l+)$'
   for global in pairs(SCOPES) do owner = rawequal(holder, rawget(_G, global)) and global or owner end
   for _, entry in ipairs(NATIVE) do
      local is_meant = entry.scope == SCOPES[owner] and entry.name == name
      if is_meant then return described(owner .. '.' .. name, entry.forms) end
   end
end

---@param class_name? string
---@return table<string, string[]> comments of its methods, by their names
local function method_comments(class_name)
   local declared, found = source.declarations[class_name], {}
   for defined, comment in pairs(declared and source.comments[declared.path] or {}) do
      local variable, name = tostring(defined):match '^(%w+)%.(.*)'
      if name and variable == declared.variable then found[name] = comment end
   end
   return found
end

---Overrides and wrappers have no comment. It is then in a class that they extend, or where they are assigned.
---@param path string
---@param class? table
---@return string[]?
local function comment_elsewhere(path, class)
   local name = path:match '[%w_]*$'
   if class then return method_comments(class.__typename)[name] or comment_elsewhere(path, getmetatable(class)) end
   local folder = path:match '^(%w+)%.[%w_]+$'
   for file, comments in pairs(source.comments) do
      for defined, comment in pairs(file:match '^lua/(%w+)' == folder and comments or {}) do
         if tostring(defined):match '^%l+%.(.*)' == name then return comment end
      end
   end
end

---@param path string
---@param holder any
---@param f function
---@return string
local function function_text(path, holder, f)
   local name, comment = path:match '[%w_]*$', source.comment_of(f) or {}
   local text = holder and not table.concat(comment):find '@overload' and native_function(holder, name)
   if text then return text end
   if #comment == 0 then comment = comment_elsewhere(path, class_of(holder)) or comment end
   if #comment == 0 and debug.getinfo(f, 'S').what == 'C' then return path .. ' is a function without a description' end
   return described(path, functions.forms_of(f, comment, forms.parameter_names(f)[1] == 'self'))
end

---@param title string
---@param holder any
---@return string listing of its public fields
local function listing(title, holder)
   local public = {}
   for _, field in ipairs(names.of(holder)) do public[#public + 1] = field:match '^%a.*' end
   if #public == 0 then public = names.of(method_comments(title)) end
   return ('%s has:\n%s'):format(title, wrapped(table.concat(public, ' ')))
end

---@param class table
---@return string
local function class_text(class)
   local name = class.__typename
   local fields = listing(name, class)
   if source.declarations[name] then return described(name, functions.constructor(class)) .. '\n' .. fields end
   return type(class.new) == 'function' and function_text(name, nil, class.new) .. '\n' .. fields or fields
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
   -- The classes of tds hand their methods to instances only.
   local declared = value == nil and method_comments(before)[name]
   if declared then return described(path, forms.of_comment(declared)) end
   if value == nil or not path:find '^[%a_]' then return ('%s is not known'):format(path) end
   if type(value) == 'function' then return function_text(path, holder, value) end
   local class = class_of(value) or value == torch.Tensor and torch.getmetatable(torch.getdefaulttensortype())
   if class and class.__typename then return class_text(class) end
   if type(value) ~= 'table' and not class then return ('%s is a %s'):format(path, torch.type(value)) end
   return listing(torch.typename(value) or path, value)
end
