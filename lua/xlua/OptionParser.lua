-- Command lines in the style of Python's optparse.

---@class xlua.Option
---@field [integer] string its spellings
---@field dest string the field that it sets
---@field action? 'store'|'store_true'|'store_false'
---@field default? any
---@field req? boolean
---@field help? string
---@field metavar? string

---@class xlua.OptionParser
---@field usage string where `%prog` is the script
---@field option_descriptions xlua.Option[]
---@field option_of table<string, xlua.Option> by spelling
---@field options table<string, any> from the last `parse`
local Parser = {}
Parser.__index = Parser

local SWITCHES = { store_true = true, store_false = false }

---@return string
local function script() return arg and arg[0] or 'interpreted.lua' end

---@param option xlua.Option
function Parser:option(option)
   table.insert(self.option_descriptions, option)
   for _, spelling in ipairs(option) do self.option_of[spelling] = option end
end

---@param option xlua.Option
---@return string spellings such as `-o OUT, --output=OUT`
function Parser.flags(_, option)
   local forms = {}
   for position, spelling in ipairs(option) do
      local value = (#spelling == 2 and ' ' or '=') .. (option.metavar or option.dest:upper())
      forms[position] = spelling .. (SWITCHES[option.action] == nil and value or '')
   end
   return table.concat(forms, ', ')
end

function Parser:help()
   local width = 0
   for _, option in ipairs(self.option_descriptions) do width = math.max(width, #self:flags(option)) end
   io.stdout:write('Usage: ', (self.usage or '%prog'):gsub('%%prog', script) .. '\n\nOptions:\n')
   for _, option in ipairs(self.option_descriptions) do
      local flags = self:flags(option)
      local note = option.req and ' [REQUIRED]' or option.default and (' [default = %s]'):format(option.default) or ''
      io.stdout:write('  ', flags, (' '):rep(width - #flags + 2), option.help or '', note, '\n')
   end
end

---Ends the program with a complaint and the help.
---@param message string
function Parser:fail(message)
   io.stderr:write(message, '\n')
   self:help()
   os.exit(1)
end

---Reads the global `arg`. Values stay strings.
---@param options? table<string, any> to fill; its fields win over the defaults
---@return table<string, any> options
---@return string[] operands the words that are not options
function Parser:parse(options)
   options = options or {}
   self.options, options.__main__ = options, arg ~= nil
   local words, operands = { unpack(arg or {}) }, {}
   while words[1] do
      local word = table.remove(words, 1)
      local spelling, attached = word:match '^(%-%-[^=]+)=(.*)'
      local option = self.option_of[spelling or word]
      if not option then
         if word:find '^%-' then self:fail('invalid option ' .. (spelling or word)) end
         table.insert(operands, word)
      elseif SWITCHES[option.action] ~= nil then
         if attached then self:fail('option takes no argument ' .. spelling) end
         options[option.dest] = SWITCHES[option.action]
      else
         options[option.dest] = attached or table.remove(words, 1) or option.default
            or self:fail('option requires an argument ' .. word)
      end
   end
   if options.help then
      self:help()
      os.exit(0)
   end
   for _, option in ipairs(self.option_descriptions) do
      if options[option.dest] == nil then options[option.dest] = option.default end
      if arg and option.req and not options[option.dest] then self:fail(('option %s is required'):format(option[1])) end
   end
   return options, operands
end

---@param as_file_name? boolean whether to give `-a=1,-b=2`, and not a line for each value
---@param spellings? string[] the options that the file name has; all by default
---@return string
function Parser:tostring(as_file_name, spellings)
   local items, wanted = {}, {}
   if not as_file_name then
      for name, value in pairs(self.options) do table.insert(items, (' + %s = %s\n'):format(name, value)) end
      table.sort(items)
      return ('<%s> configuration:\n%s'):format(script():gsub('%.lua$', ''), table.concat(items))
   end
   for _, spelling in ipairs(spellings or {}) do wanted[spelling] = true end
   for _, option in ipairs(self.option_descriptions) do
      local value = self.options[option.dest]
      local is_wanted = wanted[option[1]] or not next(wanted)
      if value and is_wanted then table.insert(items, ('%s=%s'):format(option[1], value)) end
   end
   return (table.concat(items, ','):gsub('[/ ]', { ['/'] = '|', [' '] = '_' }))
end

---@param as_file_name? boolean
function Parser:summarize(as_file_name) io.write(self:tostring(as_file_name)) end

---@param usage string
---@return xlua.OptionParser
local function new(_, usage)
   local parser = setmetatable({ usage = usage, option_descriptions = {}, option_of = {} }, Parser)
   parser:option { '-h', '--help', action = 'store_true', dest = 'help', help = 'show this help message and exit' }
   return parser
end

return setmetatable(Parser, { __call = new })
