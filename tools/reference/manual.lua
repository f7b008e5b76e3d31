-- The tables of the manual.
local manual = {}

local TYPE_SETS = {
   ['Byte Char Short Int Long Half Float Double ZFloat ZDouble'] = '',
   ['Byte Char Short Int Long Half Float Double'] = 'real', ['Byte Char Short Int Long'] = 'integer',
   ['Half Float Double'] = 'floating', ['Half Float Double ZFloat ZDouble'] = 'floating, complex',
   ['Float Double ZFloat ZDouble'] = 'Float, Double, complex', ['ZFloat ZDouble'] = 'complex',
}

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
      local types, returns = TYPE_SETS[form.types] or form.types or '', form.returns
      calls[number] = ('`(%s)`%s%s'):format(form.signature, returns == '' and '' or ' → `' .. returns .. '`',
         types == '' and '' or ' *' .. types .. '*')
   end
   local function cell(text) return (text:gsub('|', '\\|')) end
   return ('| `%s` | %s | %s |'):format(label, cell(table.concat(calls, '<br>')), cell(meaning))
end

return manual
