-- `torch.CmdLine`: options and arguments of a script, their help text, and a log of what it prints.
local torch = require 'rcutorch.torch'

---@class rcutorch.CmdLineEntry
---@field key string as it is typed, with its dashes
---@field help? string
---@field type? string
---@field default? any only options have one

---@class torch.CmdLine
---@field options table<string, rcutorch.CmdLineEntry> by key
---@field arguments rcutorch.CmdLineEntry[]
---@field helplines (string|rcutorch.CmdLineEntry)[]
local CmdLine = torch.class 'torch.CmdLine'

local HELP_KEYS = { ['-h'] = true, ['-help'] = true, ['--help'] = true }

---@param entry rcutorch.CmdLineEntry
---@return string name of its field in the parsed table
local function field_of(entry) return (entry.key:gsub('^%-+', '')) end

---@param entry rcutorch.CmdLineEntry
---@return string
local function label_of(entry) return entry.default ~= nil and entry.key or '<' .. field_of(entry) .. '>' end

---@param argseparator? string what `string` puts between settings
---@param keyseparator? string and between a name and its value
function CmdLine:__init(argseparator, keyseparator)
   self.argseparator, self.keyseparator = argseparator or ',', keyseparator or '='
   self.options, self.arguments, self.helplines = {}, {}, {}
end

---Adds a line to the help text.
---@param line? string
function CmdLine:text(line)
   if line ~= nil and type(line) ~= 'string' then error('text: string expected, got ' .. type(line), 2) end
   table.insert(self.helplines, line or '')
end

---A positional argument, which must be given.
---@param key string
---@param help? string
---@param kind? 'string'|'number'
function CmdLine:argument(key, help, kind)
   local entry = { key = key, help = help, type = kind }
   table.insert(self.arguments, entry)
   table.insert(self.helplines, entry)
end

---A boolean option takes no value: naming it inverts its default.
---@param key string
---@param default string|number|boolean
---@param help? string
---@param kind? string
function CmdLine:option(key, default, help, kind)
   if default == nil then error(('option %s has no default value'):format(key), 2) end
   if kind and kind ~= type(default) then error(('option %s has wrong default type value'):format(key), 2) end
   self.options[key] = { key = key, default = default, help = help, type = type(default) }
   table.insert(self.helplines, self.options[key])
end

---The settings with no options given.
---@return table settings
function CmdLine:default()
   local settings = {}
   for _, option in pairs(self.options) do settings[field_of(option)] = option.default end
   return settings
end

---Prints the help text.
---@param words? table the script's `arg`, for its name
function CmdLine:help(words)
   local usage, width = { 'Usage:', words and words[0] }, 0
   table.insert(usage, '[options]')
   for _, argument in ipairs(self.arguments) do table.insert(usage, label_of(argument)) end
   io.write(table.concat(usage, ' '), '\n')

   for _, line in ipairs(self.helplines) do
      if type(line) == 'table' then width = math.max(width, #label_of(line)) end
   end
   for _, line in ipairs(self.helplines) do
      if type(line) == 'table' then
         local label, default = label_of(line), line.default ~= nil and (' [%s]'):format(line.default) or ''
         io.write('  ', label, (' '):rep(width - #label), line.help and ' ' .. line.help or '', default, '\n')
      else
         io.write(line, '\n')
      end
   end
end

---Reports a misuse with the help text, and ends the process.
---@param message string
function CmdLine:error(message)
   io.stderr:write(message, '\n')
   self:help()
   os.exit(1)
end

---@param parser torch.CmdLine
---@param entry rcutorch.CmdLineEntry
---@param word any
---@return any
local function value_of(parser, entry, word)
   if (entry.type or 'string') == 'string' then return word end
   local noun = entry.default ~= nil and 'option' or 'argument'
   return entry.type == 'number' and tonumber(word)
      or parser:error(('invalid type for %s %s (should be %s)'):format(noun, entry.key, entry.type))
end

---The settings by name. On `-help` or a misuse it prints the help text and ends the process.
---@param words? string[] by default the script's `arg`
---@return table settings
function CmdLine:parse(words)
   words = words or rawget(_G, 'arg') or {}
   local settings, waiting, positional = self:default(), nil, 0
   for _, word in ipairs(words) do
      local option = self.options[word]
      if waiting then
         settings[field_of(waiting)], waiting = value_of(self, waiting, word), nil
      elseif HELP_KEYS[word] then
         self:help(words)
         os.exit(0)
      elseif option and option.type == 'boolean' then
         settings[field_of(option)] = not option.default
      elseif option then
         waiting = option
      else
         positional = positional + 1
         local argument = self.arguments[positional] or self:error('invalid argument: ' .. word)
         settings[field_of(argument)] = value_of(self, argument, word)
      end
   end
   if waiting then self:error('missing argument for option ' .. waiting.key) end
   if positional < #self.arguments then self:error('not enough arguments') end
   return settings
end

---A name for an experiment: the prefix, the arguments, and the options that differ from their defaults.
---@param prefix? string
---@param settings table
---@param ignore? table<string, boolean> true leaves a setting out; false keeps it even at its default
---@return string
function CmdLine:string(prefix, settings, ignore)
   ignore = ignore or {}
   local parts, changed = { prefix or '' }, {}
   local function mention(list, entry)
      local field = field_of(entry)
      local value = settings[field]
      if value == nil or ignore[field] or (value == entry.default and ignore[field] == nil) then return end
      table.insert(list, field .. self.keyseparator .. (type(value) == 'boolean' and (value and 't' or 'f') or value))
   end
   for _, argument in ipairs(self.arguments) do mention(parts, argument) end
   for _, option in pairs(self.options) do mention(changed, option) end
   table.sort(changed)
   for _, setting in ipairs(changed) do table.insert(parts, setting) end
   return table.concat(parts, self.argseparator)
end

---After `log`, sends what is printed to the file alone.
function CmdLine:silent() self.silentio = true end

---Starts each line of the log with the time.
---@param name? string
---@param format? string as for `os.date`
function CmdLine:addTime(name, format)
   local label = name and ('[%s]: '):format(name):gsub('%%', '%%%%') or ''
   self.dateformat = (format or '%Y-%m-%d %H:%M:%S') .. label
end

---`print` as it was before any log, so that a second log replaces the first.
local print_to_screen

---From now on, `print` also writes to a file, which starts with the settings.
---@param file string|file*
---@param settings? table
function CmdLine:log(file, settings)
   if io.type(file --[[@as file*]]) ~= 'file' then file = assert(io.open(file --[[@as string]], 'w')) end
   ---@cast file file*
   print_to_screen = print_to_screen or print
   local function print_and_log(...)
      if not self.silentio then print_to_screen(...) end
      if self.dateformat then file:write(os.date(self.dateformat) --[[@as string]], ' ') end
      for position = 1, select('#', ...) do file:write(tostring((select(position, ...))), ' ') end
      file:write '\n'
      file:flush()
   end
   rawset(_G, 'print', print_and_log)
   print_and_log(('[program started on %s]'):format(os.date()))
   print_and_log '[command line arguments]'
   for name, value in pairs(settings or {}) do print_and_log(name, value) end
   print_and_log '[----------------------]'
end
