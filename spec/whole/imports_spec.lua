-- The layers of docs/architecture.md, read from the paths that the Rust sources name.
local shell = require 'spec.support.shell'

-- Under each module, its children from the top down. Each may name only those after it.
local ORDERS = {
   [''] = 'binding threading formats ops context tensor memory backend layout class dtype error',
   ['backend::cuda'] = 'primitives libraries runtime',
}

-- Modules whose children are in no fixed order, but in no circle either.
local ACYCLIC = { 'binding', 'formats', 'ops' }

-- `a::{b, c::{d}}` becomes `a::b` and `a::c::d`.
local function expand(text, paths)
   local head, group = text:match '^([%w_:]*)(%b{})'
   if not group then
      paths[#paths + 1] = text:match '^[%w_:]*'
      return paths
   end
   local items = group:sub(2, -2):gsub('%b{}', function(inner) return (inner:gsub(',', ';')) end)
   for item in items:gmatch '[^,%s][^,]*' do expand(head .. item:gsub(';', ','), paths) end
   return paths
end

-- Pairs of a file's module and an absolute path that its code names.
local function imports_of(file, source)
   local module, found = file:gsub('^src/', ''):gsub('%.rs$', ''):gsub('/mod$', ''):gsub('/', '::'), {}
   source = source:gsub('//[^\n]*', ''):gsub('\n#%[cfg%(test%)%]\nmod tests.*', '')
   for start, root in source:gmatch '()%f[%w_:]([%w_]+)::' do
      for _, path in ipairs((root == 'crate' or root == 'super') and expand(source:sub(start), {}) or {}) do
         local base, rest = root == 'super' and '::' .. module or '', path:gsub('^crate::', '')
         while rest:find '^super::' do base, rest = base:gsub('::[%w_]+$', ''), rest:sub(#'super::' + 1) end
         found[#found + 1] = { module, (base .. '::' .. rest):sub(3) }
      end
   end
   return found
end

-- For each child of `parent`, the other children that it names.
local function graph_under(parent, imports)
   local pattern, graph = '^' .. (parent == '' and '' or parent .. '::') .. '([%l_%d]+)', {}
   for _, import in ipairs(imports) do
      local from, to = import[1]:match(pattern), import[2]:match(pattern)
      if from and to and from ~= to then
         graph[from] = graph[from] or {}
         graph[from][to] = import[1]
      end
   end
   return graph
end

local function upward(graph, order)
   local ranks, found = {}, {}
   for name in order:gmatch '%S+' do ranks[name] = order:find('%f[%w]' .. name .. '%f[%W]') end
   for from, targets in pairs(graph) do
      for to, module in pairs(targets) do
         if assert(ranks[from], from) > (ranks[to] or math.huge) then found[#found + 1] = module .. ' -> ' .. to end
      end
   end
   return found
end

local function circle(graph)
   local state = {}
   local function visit(name, trail)
      if state[name] then return state[name] == 'open' and trail or nil end
      state[name] = 'open'
      for to in pairs(graph[name] or {}) do
         local found = visit(to, trail .. ' -> ' .. to)
         if found then return found end
      end
      state[name] = 'done'
   end
   for name in pairs(graph) do
      local found = visit(name, name)
      if found then return found end
   end
end

describe('imports', function()
   local imports = {}
   for file in shell.run { 'find', 'src', '-name', '*.rs' }:gmatch '[^\n]+' do
      for _, import in ipairs(imports_of(file, shell.read(file))) do imports[#imports + 1] = import end
   end

   for parent, order in pairs(ORDERS) do
      it(('point down the layers of crate::%s'):format(parent), function()
         local graph = graph_under(parent, imports)
         assert.is_not_nil(graph[order:match '%S+'])
         assert.same({}, upward(graph, order))
      end)
   end

   for _, parent in ipairs(ACYCLIC) do
      it('make no circle within ' .. parent, function() assert.is_nil(circle(graph_under(parent, imports))) end)
   end

   it('are found in groups, through super, and in the middle of code', function()
      local source = 'use crate::{error::Error, ops::{b, c}};\nfn f() { super::super::tensor::g() }'
      local found = upward(graph_under('', imports_of('src/memory/a.rs', source)), ORDERS[''])
      table.sort(found)
      assert.same({ 'memory::a -> ops', 'memory::a -> tensor' }, found)
      local there = imports_of('src/ops/b.rs', 'use super::c;')[1]
      local back = imports_of('src/ops/c/mod.rs', 'use crate::ops::b::f;')[1]
      assert.is_string(circle(graph_under('ops', { there, back })))
   end)
end)
