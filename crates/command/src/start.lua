-- Sets Lua's paths, loads the module without a look at the current folder, and runs the command.
---@type rcutorch.Host, string[], string?
local host, words, own_module = ...

---The templates of an environment variable, with the usual ones at its `;;` or else at its end.
---@param variable string
---@param usual string
---@return string
local function templates(variable, usual)
   local given = os.getenv(variable)
   if not given then return usual end
   local before, after = given:match '^(.-);;(.*)$'
   return (table.concat({ before or given, usual, after }, ';'):gsub('^;', ''):gsub(';$', ''))
end

package.path, package.cpath = templates('LUA_PATH', host.path), templates('LUA_CPATH', host.cpath)

local function load_tool(name) return assert(loadstring(host.tool(name), '=' .. name))(name) end
for _, name in ipairs(host.tools) do package.preload[name] = load_tool end

local file, problem = own_module, nil
if not file then file, problem = package.searchpath('rcutorch', ((';' .. package.cpath):gsub(';[^/;][^;]*', ''))) end
if file then package.preload.rcutorch, problem = package.loadlib(file, 'luaopen_rcutorch') end
if not package.preload.rcutorch then
   io.stderr:write('rcutorch: the module is not installed: ', tostring(problem), '\n')
   return 1
end
require 'rcutorch'
return require('rcutorch.command').run(words, host)
