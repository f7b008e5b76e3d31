-- The tables of the manual.
local types_of = require('rcutorch.reference.forms').types_of

local manual = {}

---@param title string
---@return string start of a section
function manual.heading(title) return ('\n## %s\n\n| Name | Forms | Meaning |\n|---|---|---|'):format(title) end

---@param label string
---@param forms reference.Form[]
---@param meaning string
---@return string
function manual.row(label, forms, meaning)
   local calls = {}
   for number, form in ipairs(forms) do
      local types, returns = types_of(form), form.returns
      calls[number] = ('`(%s)`%s%s'):format(form.signature, returns == '' and '' or ' → `' .. returns .. '`',
         types == '' and '' or ' *' .. types .. '*')
   end
   local function cell(text) return (text:gsub('|', '\\|')) end
   return ('| `%s` | %s | %s |'):format(label, cell(table.concat(calls, '<br>')), cell(meaning))
end

return manual
