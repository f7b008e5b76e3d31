-- Runs Lua in a process of its own, for what would spoil this one: other settings, lost contexts, exits.
local assert = require 'luassert'
local shell = require 'spec.support.shell'

local child = {}

local PRELUDE = [[
   local rcutorch = require 'rcutorch'
   local function say(...)
      local words = {}
      for i = 1, select('#', ...) do words[i] = tostring((select(i, ...))) end
      print('> ' .. table.concat(words, ' '))
   end
]]

-- The words of a command that runs `source` with settings such as 'A=1 B=2'. The source has `rcutorch` and `say`.
function child.command(source, settings)
   local words = { 'env', 'LUA_CPATH=' .. package.cpath }
   for setting in (settings or ''):gmatch '%S+' do words[#words + 1] = setting end
   for _, word in ipairs { 'luajit', '-e', PRELUDE .. source } do words[#words + 1] = word end
   return words
end

-- What a command gave to `say`, line by line. It must end well.
function child.said(words)
   local output, status = shell.run(words)
   assert.equal(0, status, output)
   local lines = {}
   for line in ('\n' .. output):gmatch '\n> ([^\n]*)' do lines[#lines + 1] = line end
   return lines
end

function child.run(source, settings) return child.said(child.command(source, settings)) end

return child
