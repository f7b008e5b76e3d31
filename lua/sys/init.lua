-- Torch7's `sys`: clocks, shell commands and terminal colours.
local native = require 'rcutorch.native'
local torch = require 'rcutorch.torch'
local paths = require 'paths'

local NAP_SECONDS = 0.25

---@type table<string, any>
local sys = {
   clock = torch.tic, COLORS = require 'sys.colors', fpath = require 'sys.fpath',
   OS = paths.is_mac() and 'macos' or 'linux', prefix = (paths.execdir():gsub('/bin$', '')),
}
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
---@param format? string|integer how much to read, as for `file:read`
---@return string output with its errors, and without the white space around it
function sys.fexecute(command, format)
   local pipe = assert(io.popen('exec 2>&1\n' .. command))
   local output = pipe:read(format or '*a') or ''
   -- The command must not be cut short by a closed pipe.
   local _ = pipe:read '*a'
   pipe:close()
   return output:match '^%s*(.*%S)' or ''
end

---@param command string
---@return string output all of it, as from `fexecute`
function sys.execute(command) return sys.fexecute(command) end

for name, command in pairs { ls = 'ls ', ll = 'ls -l ', la = 'ls -a ', lla = 'ls -la ' } do
   ---@param words? string for the shell, so that `*.t7` works
   ---@return string
   sys[name] = function(words) return sys.execute(command .. (words or '')) end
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

---@param number number
---@return boolean
function sys.isNaN(number) return number ~= number end

rawset(_G, 'sys', sys)
return sys
