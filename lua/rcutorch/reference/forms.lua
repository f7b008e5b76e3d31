-- The ways to call a function, from its annotations.
local forms = {}

local TYPE_SETS = {
   ['Byte Char Short Int Long Half BFloat16 Float Double ZFloat ZDouble'] = '',
   ['Byte Char Short Int Long Half BFloat16 Float Double'] = 'real', ['Byte Char Short Int Long'] = 'integer',
   ['Half BFloat16 Float Double'] = 'floating', ['Half BFloat16 Float Double ZFloat ZDouble'] = 'floating, complex',
   ['Float Double ZFloat ZDouble'] = 'Float, Double, complex', ['ZFloat ZDouble'] = 'complex',
}

---@alias reference.Param {name: string, type: string, optional: boolean, note?: string}

---@class reference.Form
---@field doc string
---@field types? string the element types that have it
---@field signature string
---@field params reference.Param[]
---@field returns string
---@field is_positional? boolean whether a parameter that is left out must be given as nil

---@param text string what follows a tag and a name
---@return string type
---@return string note the prose after it
local function split_type(text)
   local type = text:match '^%S-fun%b():%s%S+' or text:match '^%S-fun%b()' or text:match '^%b{}'
      or text:match '^[%w.]+%b<>' or text:match '^%S+'
   while type:find ',$' do type = type .. text:match('^ %S+', #type + 1) end
   return type:gsub('fun%(.*', 'function'), text:match('^%S*%s*(.*)', #type + 1)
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
function forms.of_signature(doc, overload)
   local list, returns = overload:match '^fun(%b()):? ?(.*)'
   local params = {}
   for name, optional, type in list:sub(2, -2):gmatch '([%w.]+)(%??): ([^,]+)' do
      params[#params + 1] = { name = name, type = type, optional = optional == '?' }
   end
   return new_form(doc, params, returns)
end

---@param lines string[] a comment
---@return string prose
---@return string[] tags each with the lines that continue it
function forms.split_comment(lines)
   local prose, tags = {}, {}
   for _, line in ipairs(lines) do
      if line:find '^@' then
         tags[#tags + 1] = line
      elseif #tags > 0 then
         tags[#tags] = tags[#tags] .. ' ' .. line
      else
         prose[#prose + 1] = line
      end
   end
   return table.concat(prose, ' '), tags
end

---@param lines string[] a comment
---@param parameters? fun(declared: table<string, reference.Param>): reference.Param[] by default, all that it declares
---@return reference.Form[]
function forms.of_comment(lines, parameters)
   local doc, tags = forms.split_comment(lines)
   local overloads, params, declared, returns, generics = {}, {}, {}, {}, {}
   local function type_in(text)
      local type, note = split_type(text)
      return generics[type] or type, note
   end
   for _, line in ipairs(tags) do
      local generic, bound = line:match '^@generic (%w+):? ?(.*)'
      if generic then generics[generic] = bound ~= '' and bound or 'any' end
      local name, optional, rest = line:match '^@param ([%w_.]+)(%??) (.*)'
      if name then
         local type, note = type_in(rest)
         declared[name] = { name = name, type = type, optional = optional == '?', note = note }
         params[#params + 1] = declared[name]
      end
      returns[#returns + 1] = line:find '^@return ' and type_in(line:sub(9)) or nil
      overloads[#overloads + 1] = line:find '^@overload ' and forms.of_signature(doc, line:sub(11)) or nil
   end
   if #overloads > 0 then return overloads end
   return { new_form(doc, parameters and parameters(declared) or params, table.concat(returns, ', ')) }
end

---@param f function
---@return string[] names of its parameters
function forms.parameter_names(f)
   local where, names = debug.getinfo(f, 'u'), {}
   for number = 1, where.nparams + (where.isvararg and 1 or 0) do names[number] = debug.getlocal(f, number) or '...' end
   return names
end

---@param list reference.Form[]
---@return string
function forms.meaning(list)
   local seen, docs = { [''] = true }, {}
   for _, form in ipairs(list) do
      if not seen[form.doc] then seen[form.doc], docs[#docs + 1] = true, form.doc end
   end
   return table.concat(docs, ' ')
end

---@param form reference.Form
---@return string types the only element types that have it, or nothing
function forms.types_of(form) return TYPE_SETS[form.types] or form.types or '' end

return forms
