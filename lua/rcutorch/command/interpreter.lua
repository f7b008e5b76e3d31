-- Runs what the options ask for: statements, a script, the prompt.
local ffi = require 'ffi'
local environment = require 'rcutorch.command.environment'
local traceback = require 'rcutorch.command.traceback'

---How long the jobs of a pool may go on after the script has failed.
local GRACE_SECONDS = 1

local LONG_OPTIONS = {
   ['--interactive'] = '-i', ['--globals'] = '-g', ['--gglobals'] = '-gg', ['--async'] = '-a', ['--gfx'] = '-x',
}
local SWITCHES = {}
for switch in ('-i -v -E -g -gg -a -x'):gmatch '%S+' do SWITCHES[switch] = true end

---@param list string
---@return string ... its parts between commas
local function parts(list)
   local found = {}
   for part in list:gmatch '[^,]+' do table.insert(found, part) end
   return unpack(found)
end

---The options that take a value. Each gives a function to run, with its arguments, or else nil and a message.
---@type table<string, fun(value: string): function?, any>
local STEPS = {
   e = function(code) return loadstring(code, '=(command line)') end,
   l = function(name) return _G.require, name end,
   O = function(settings) return require('jit.opt').start, parts(settings) end,
   j = function(command)
      local name, list = command:match '^([^=]*)=?(.*)$'
      local start = jit[name] or package.preload['jit.' .. name] and require('jit.' .. name).start
      if type(start) ~= 'function' then return nil, ("unknown LuaJIT command '%s'"):format(name) end
      return start, parts(list)
   end,
}

---For `-a`.
local function load_async() rawset(_G, 'async', _G.require 'async') end

local function run_async_prompt()
   local async = _G.require 'async'
   async.repl()
   async.go()
end

---For `-x`. The package sets the global `gfx`.
local function show_graphics()
   _G.require 'gfx.js'
   for _, step in ipairs { 'startserver', 'clear', 'show' } do rawget(_G, 'gfx')[step]() end
end

ffi.cdef 'int rcutorch_setenv(const char*, const char*, int) asm("setenv");'

---Lets a `luajit` that the script starts find the modules of the command's tree.
---@param tree string
local function export_paths(tree)
   local libraries = ('%s/lib/lua/5.1/?.so;%s/lib64/lua/5.1/?.so;'):format(tree, tree)
   local sources = (';%s/share/lua/5.1/?.lua;%s/share/lua/5.1/?/init.lua'):format(tree, tree)
   ffi.C.rcutorch_setenv('LUA_CPATH', libraries .. (os.getenv 'LUA_CPATH' or ';'), 1)
   ffi.C.rcutorch_setenv('LUA_PATH', (os.getenv 'LUA_PATH' or ';') .. sources, 1)
end

---@class rcutorch.Options
---@field switches table<string, boolean>
---@field steps {letter: string, value: string}[]
---@field script integer the position of the first word that is no option

---@param words string[]
---@return rcutorch.Options?
---@return string? problem
local function parse(words)
   local options = { switches = {}, steps = {}, script = 1 }
   while (words[options.script] or ''):find '^%-.' do
      local word = LONG_OPTIONS[words[options.script]] or words[options.script]
      local letter, value = word:sub(2, 2), word:sub(3)
      options.script = options.script + 1
      if word == '--' then break end
      if SWITCHES[word] then
         options.switches[word] = true
      elseif STEPS[letter] then
         if value == '' and letter ~= 'O' then value, options.script = words[options.script], options.script + 1 end
         if not value then return nil, ('the option %s needs a value'):format(word) end
         options.switches['-' .. letter] = true
         table.insert(options.steps, { letter = letter, value = value })
      else
         return nil, ('unknown option %s'):format(word)
      end
   end
   return options
end

---@param words string[]
---@param host rcutorch.Host
---@param usage string
---@return integer status
return function(words, host, usage)
   local name = words[0]:match '[^/]*$'

   ---@param run function?
   ---@param ... any its arguments, or the reason that there is none
   ---@return boolean succeeded
   local function attempt(run, ...)
      local succeeded, problem = false, ...
      if run then
         host.catch_interrupts(true)
         succeeded, problem = xpcall(run, traceback, ...)
      end
      if succeeded then return true end
      io.stdout:flush()
      io.stderr:write(('%s: %s\n'):format(name, problem))
      local sync = package.loaded['threads.sync']
      if sync then sync.deadline = torch.tic() + GRACE_SECONDS end
      return false
   end

   if (words[1] or ''):find '^%-b' then
      local rest = { '-' .. words[1]:sub(3), unpack(words, 2) }
      return attempt(require('jit.bcsave').start, unpack(rest, rest[1] == '-' and 2 or 1)) and 0 or 1
   end
   local options, problem = parse(words)
   if not options then
      io.stderr:write(('%s: %s\n%s'):format(name, problem, usage))
      return 2
   end
   local switches, script = options.switches, words[options.script]
   local arguments = {}
   for position = 0, #words do arguments[position - options.script] = words[position] end
   rawset(_G, 'arg', arguments)

   if switches['-E'] then package.path, package.cpath = host.path, host.cpath end
   export_paths(host.tree)
   environment.install(host)
   if switches['-v'] then print(('%s, in rcutorch %s'):format(jit.version, require('rcutorch.module').version)) end
   local start = not switches['-E'] and os.getenv 'LUA_INIT'
   if start then
      local file = start:match '^@(.*)'
      if file and not attempt(loadfile(file)) then return 1 end
      if not file and not attempt(loadstring(start, '=LUA_INIT')) then return 1 end
   end
   if switches['-a'] and not attempt(load_async) or switches['-x'] and not attempt(show_graphics) then return 1 end
   if switches['-g'] or switches['-gg'] then environment.globals.monitor_G(switches['-gg']) end
   for _, step in ipairs(options.steps) do
      if not attempt(STEPS[step.letter](step.value)) then return 1 end
   end

   local is_idle = not (script or switches['-e'] or switches['-v'] or switches['-i'] or switches['-a'])
   local wants_prompt = switches['-i'] or is_idle and torch.isatty(io.stdin)
   if script or is_idle and not wants_prompt then
      local chunk, syntax_problem = loadfile(script ~= '-' and script or nil)
      if not attempt(chunk, unpack(chunk and arguments or { syntax_problem })) then return 1 end
   end
   if switches['-a'] then return attempt(run_async_prompt) and 0 or 1 end
   if wants_prompt then environment.globals.repl() end
   return 0
end
