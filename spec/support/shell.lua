-- For specs that need a process or a folder of their own.
require 'rcutorch'

local shell = { root = paths.cwd() }

function shell.quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

-- Runs a command given as words. Returns all that it printed, and its exit status.
function shell.run(words, folder)
   local quoted = {}
   for position, word in ipairs(words) do quoted[position] = shell.quote(word) end
   local line = 'cd %s && %s </dev/null 2>&1; echo " $?"'
   local pipe = assert(io.popen(line:format(shell.quote(folder or '.'), table.concat(quoted, ' '))))
   local output, status = pipe:read '*a':match '^(.*) (%d+)\n$'
   pipe:close()
   return output, tonumber(status)
end

shell.rcutorch = shell.root .. '/build/bin/rcutorch'
shell.th = shell.root .. '/build/bin/th'

function shell.write(path, text)
   local file = assert(io.open(path, 'wb'))
   assert(file:write(text))
   assert(file:close())
end

function shell.read(path)
   local file = assert(io.open(path, 'rb'))
   local text = file:read '*a'
   file:close()
   return text
end

-- Calls `use` with a new folder, and removes that whatever happens.
function shell.in_folder(use)
   local folder = os.tmpname()
   assert(os.remove(folder))
   assert(paths.mkdir(folder))
   local finished, problem = pcall(use, folder)
   assert(paths.rmall(folder, 'yes'))
   if not finished then error(problem, 0) end
end

-- Runs Lua source as a script in a folder of its own.
function shell.script(source, ...)
   local words, output, status = { shell.rcutorch, 'script.lua', ... }, nil, nil
   shell.in_folder(function(folder)
      shell.write(folder .. '/script.lua', source)
      output, status = shell.run(words, folder)
   end)
   return output, status
end

return shell
