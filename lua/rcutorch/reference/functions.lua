-- The forms of the module's Lua functions and classes.
local forms = require 'rcutorch.reference.forms'
local source = require 'rcutorch.reference.source'

local functions = {}

---@param f function
---@param comment string[]
---@param is_method? boolean
---@return reference.Form[]
function functions.forms_of(f, comment, is_method)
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
   return takes_any and forms.of_comment(comment) or functions.forms_of(init, comment, true)
end

---@param class table one that has a `@class` comment
---@return reference.Form[] forms with the description of the class
function functions.constructor(class)
   local doc, list = forms.split_comment(source.declarations[class.__typename].lines), constructor_of(class)
   for _, form in ipairs(list) do form.doc, form.returns = (doc .. ' ' .. form.doc):gsub(' $', ''), '' end
   return list
end

return functions
