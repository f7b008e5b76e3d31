-- Runs a program in a pseudo-terminal, and types at it.
local assert = require 'luassert'
local ffi = require 'ffi'
local shell = require 'spec.support.shell'

ffi.cdef [[
   int terminal_open(int) asm("posix_openpt");
   int terminal_unlock(int) asm("unlockpt");
   const char* terminal_name(int) asm("ptsname");
   int terminal_close(int) asm("close");
   long terminal_read(int, void*, size_t) asm("read");
   long terminal_write(int, const void*, size_t) asm("write");
   typedef struct { int file; short events, happened; } terminal_wait;
   int terminal_poll(terminal_wait*, unsigned long, int) asm("poll");
]]

local O_RDWR, O_NOCTTY, O_CLOEXEC, POLLIN = 2, 0x100, 0x80000, 1
local PATIENCE_SECONDS = 60

local Terminal = {}
Terminal.__index = Terminal

function Terminal:type(keys) assert.equal(#keys, tonumber(ffi.C.terminal_write(self.file, keys, #keys))) end

-- Waits for a text. Gives what was shown up to it, without control codes.
function Terminal:expect(text)
   local buffer, deadline = ffi.new 'char[4096]', os.time() + PATIENCE_SECONDS
   while true do
      self.shown = self.shown:gsub('\27%[[%d;?]*%a', ''):gsub('[\r\a]', '')
      local first, last = self.shown:find(text, 1, true)
      if first then
         local before = self.shown:sub(1, first - 1)
         self.shown = self.shown:sub(last + 1)
         return before
      end
      assert(os.time() < deadline, ('%q did not come after %q'):format(text, self.shown))
      if ffi.C.terminal_poll(ffi.new('terminal_wait', self.file, POLLIN), 1, 100) > 0 then
         local count = tonumber(ffi.C.terminal_read(self.file, buffer, 4096))
         self.shown = self.shown .. ffi.string(buffer, math.max(0, count))
      end
   end
end

-- Types a line at the prompt. Gives what is printed before the next prompt.
function Terminal:enter(keys)
   self:type(keys .. '\r')
   self:expect '\n'
   return self:expect 'th> '
end

-- Calls `use` with the terminal of a command, whose home is `folder`. Gives the exit status.
return function(words, folder, use)
   local file = ffi.C.terminal_open(O_RDWR + O_NOCTTY + O_CLOEXEC)
   assert(file >= 0 and ffi.C.terminal_unlock(file) == 0)
   local quoted, name = {}, ffi.string(ffi.C.terminal_name(file))
   for position, word in ipairs(words) do quoted[position] = shell.quote(word) end
   local line = 'cd %s && env --default-signal=INT -u XDG_STATE_HOME HOME="$PWD" TERM=xterm'
      .. ' setsid -cw %s <>%s >&0 2>&0; echo $?'
   local pipe = assert(io.popen(line:format(shell.quote(folder), table.concat(quoted, ' '), name)))
   local finished, problem = pcall(use, setmetatable({ file = file, shown = '' }, Terminal))
   if not finished then ffi.C.terminal_close(file) end
   local status = pipe:read '*n'
   pipe:close()
   if not finished then error(problem, 0) end
   ffi.C.terminal_close(file)
   return status
end
