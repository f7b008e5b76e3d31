-- Stands in for Torch7's `sys` module: clocks, shell commands and terminal colours.
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'
local paths = require 'paths'

local NAP_SECONDS = 0.25

---@type table<string, any>
local sys = { clock = torch.tic, OS = paths.is_mac() and 'macos' or 'linux' }
for _, name in ipairs { 'basename', 'concat', 'dirname', 'dirp', 'filep' } do sys[name] = paths[name] end

---@return 'linux'|'macos'
function sys.uname() return sys.OS end

---@param seconds number
function sys.sleep(seconds)
   -- In short naps, between which Ctrl-C can strike.
   while type(seconds) == 'number' and seconds > NAP_SECONDS and seconds < math.huge do
      native.sleep(NAP_SECONDS)
      seconds = seconds - NAP_SECONDS
   end
   native.sleep(seconds)
end

---@param microseconds number
function sys.usleep(microseconds) sys.sleep(microseconds / 1e6) end

local started = sys.clock()

function sys.tic() started = sys.clock() end

---@param verbose? boolean whether to print it too
---@return number seconds since `tic`
function sys.toc(verbose)
   local seconds = sys.clock() - started
   if verbose then print(seconds) end
   return seconds
end

---@param command string for the shell
---@return string output with its errors, and without the white space around it
function sys.execute(command)
   local pipe = assert(io.popen('exec 2>&1\n' .. command))
   local output = pipe:read '*a'
   pipe:close()
   return output:match '^%s*(.*%S)' or ''
end
sys.fexecute = sys.execute

---@return string? folder of the calling file
---@return string? name of that file
function sys.fpath()
   local file = paths.thisfile(nil, 3)
   return file and paths.dirname(file), file and paths.basename(file)
end

---@param text string
---@param separator string a pattern
---@return string[]
function sys.split(text, separator)
   local pieces, start = {}, 1
   while start <= #text do
      local first, last = text:find(separator, start)
      if not first or last < first then first, last = #text + 1, #text end
      if first > 1 then table.insert(pieces, text:sub(start, first - 1)) end
      start = last + 1
   end
   return pieces
end

---Escape sequences: `red` is plain, `Red` bold and `_red` the background.
sys.COLORS = { none = '\27[0m' }
for number, name in ipairs { 'black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white' } do
   sys.COLORS[name] = ('\27[0;%dm'):format(29 + number)
   sys.COLORS[name:gsub('^.', string.upper)] = ('\27[1;%dm'):format(29 + number)
   sys.COLORS['_' .. name] = ('\27[%dm'):format(39 + number)
end

rawset(_G, 'sys', sys)
return sys
