-- Penlight's modules as globals, which load on first use.
local installed = require 'rcutorch.installed'
local rocks = require 'rcutorch.rocks'

local NAMES = [[
   app array2d class compat comprehension config data dir file func input lapp lexer luabalanced operator path permute
   pretty seq sip stringio stringx tablex template test text types url utils xml Date List Map MultiMap OrderedMap Set
]]

---The names that have not been read yet.
---@type table<string, boolean>
local waiting = {}
for name in NAMES:gmatch '%S+' do waiting[name] = true end

---Why those that were read did not load.
---@type table<string, string>
local problems = {}

local penlight = {}

---Loads a global. A script may use such a name for itself, so one that does not load is nil.
---@param name any
---@return table?
function penlight.global(name)
   if not waiting[name] then return nil end
   waiting[name] = nil
   local loaded, module = pcall(installed, 'pl.' .. name)
   if not loaded then
      problems[name] = rocks.advice(tostring(module):match "module '(.-)' not found") or tostring(module)
      return nil
   end
   rawset(_G, name, module)
   return module
end

---@param message string of an error
---@return string hint to add, if it is about a global that did not load
function penlight.hint(message)
   local name = message:match "global '([%w_]+)' %(a nil value%)"
   return problems[name] and ("\nIf Penlight's `%s` is meant: %s"):format(name, problems[name]) or ''
end

function penlight.install()
   local outer = getmetatable(_G)
   if not outer then setmetatable(_G, { __index = function(_, name) return penlight.global(name) end }) end
   -- `'%d items' % 3`
   local strings = getmetatable ''
   strings.__mod = strings.__mod or function(format, values)
      installed('pl.text').format_operator()
      return format % values
   end
end

---`luajit -l rcutorch` stands in for `th`. A program that loads the module itself keeps its globals as they are.
function penlight.install_if_preloaded()
   local words, position = rawget(_G, 'arg'), -1
   while type(words) == 'table' and words[position] do
      local word = words[position] == '-l' and words[position + 1] or tostring(words[position]):match '^%-l(.+)'
      if word == 'rcutorch' then return penlight.install() end
      position = position - 1
   end
end

return penlight
