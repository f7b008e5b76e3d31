-- Running other programs.
local shell = {}

---@param word string
---@return string word for the shell
function shell.quoted(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

---@param line string
---@return boolean succeeded
function shell.run(line)
   io.stdout:flush()
   local status = os.execute(line)
   return status == 0 or status == true
end

---@param line string
---@return string output without its last newline
function shell.output(line)
   local pipe = assert(io.popen(line))
   local output = pipe:read '*a'
   pipe:close()
   return (output:gsub('\n$', ''))
end

return shell
