-- Reads statements, runs them and prints their results.
local complete = require 'rcutorch.command.complete'
local show = require 'rcutorch.command.show'
local text_of = require 'rcutorch.print'
local traceback = require 'rcutorch.command.traceback'

---Results with more than this are abbreviated. `print` shows everything.
local MOST_ELEMENTS, MOST_ENTRIES = 1000, 100

---@class rcutorch.Editor
---@field read fun(self: rcutorch.Editor, prompt: string): string|false|nil false after Ctrl-C, nil at the end
---@field remember fun(self: rcutorch.Editor, statement: string)

---For input that is no terminal, and for another LuaJIT.
---@type rcutorch.Editor
local PLAIN_EDITOR = {
   read = function(_, prompt)
      io.stdout:write(prompt):flush()
      return io.stdin:read '*l' or io.stdout:write '\n' and nil
   end,
   remember = function() end,
}

---@param statement string
---@return function? chunk which returns the statement's values, if it is an expression
---@return string? problem
local function compile(statement)
   local code = statement:gsub('^%s*=', '')
   local expression, first_problem = loadstring('return ' .. code, '=stdin')
   if expression then return expression end
   local chunk, problem = loadstring(code, '=stdin')
   return chunk, first_problem and first_problem:find "'<eof>'$" and first_problem or problem
end

---@param statement string
---@return boolean
local function is_unfinished(statement)
   if statement:find '^%s*[?$]' then return false end
   local chunk, problem = compile(statement)
   return not chunk and tostring(problem):find "near '<eof>'$" ~= nil
end

---@param editor rcutorch.Editor
---@return string? statement nil at the end of the input
local function read_statement(editor)
   local statement = editor:read 'th> '
   while statement and is_unfinished(statement) do
      local line = editor:read '..> '
      if line == nil then break end
      statement = line and statement .. '\n' .. line
   end
   return statement == false and '' or statement --[[@as string?]]
end

---@param value any
---@param levels integer
---@return string
local function result_text(value, levels)
   if show.is_plain(value) and levels > 0 then return show.table(value, levels, MOST_ENTRIES) end
   local count = torch.isTensor(value) and value:nElement() or torch.isStorage(value) and value:size() or 0
   return count > MOST_ELEMENTS and text_of.abbreviated(value) or tostring(value)
end

---@param levels integer
---@param is_quiet boolean
---@param ... any
local function report(levels, is_quiet, ...)
   if select('#', ...) == 0 then return end
   rawset(_G, '_LAST', (...))
   if is_quiet then return end
   local text = ''
   for position = 1, select('#', ...) do
      local separator = (position == 1 or text:find '\n$') and '' or '\t'
      text = text .. separator .. result_text(select(position, ...), levels)
   end
   io.stdout:write((text:gsub('\n$', '')), '\n')
end

---@param statement string
---@param levels integer
---@return function? run
---@return string? problem
local function prepare(statement, levels)
   local sign, rest = statement:match '^%s*([?$])%s*(.-)%s*$'
   if sign == '?' then return function() io.stdout:write(require 'rcutorch.command.help'(rest), '\n') end end
   if sign == '$' then return function() os.execute(rest) end end
   local chunk, problem = compile(statement)
   if not chunk then return nil, problem end
   return function() return report(levels, statement:find ';%s*$' ~= nil, chunk()) end
end

---@param environment rcutorch.Environment
return function(environment)
   local host, editor = environment.host, PLAIN_EDITOR
   if torch.isatty(io.stdin) then
      print(('rcutorch %s. Type ? for help, and Ctrl-D to leave.'):format(require('rcutorch.module').version))
      editor = host and host.editor(complete) or editor
   end
   environment.given._LAST = true

   ---Ctrl-C can strike only in here.
   ---@param run function
   ---@return boolean succeeded
   ---@return any problem
   local function interruptibly(run)
      if not host then return xpcall(run, traceback) end
      host.catch_interrupts(false)
      local succeeded, problem = xpcall(run, traceback)
      host.defer_interrupts()
      return succeeded, problem
   end

   while true do
      if host then host.defer_interrupts() end
      local statement = read_statement(editor)
      if not statement or statement == 'exit' then break end
      if statement:find '%S' then editor:remember(statement) end
      local run, problem = prepare(statement, environment.levels)
      if run then problem = select(3, pcall(interruptibly, run)) end
      io.stdout:flush()
      if problem then io.stderr:write(problem, '\n') end
   end
   if host then host.catch_interrupts(true) end
end
