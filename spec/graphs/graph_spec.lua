local files = require 'spec.support.files'
local shell = require 'spec.support.shell'
local support = require 'spec.support'
require 'graph'

local path = files.scratch(before_each, after_each)

-- Words such as 'ab' are edges from a to b.
local function made_of(words)
   local g, nodes = graph.Graph(), setmetatable({}, { __index = function(nodes, name)
      nodes[name] = graph.Node(name)
      return nodes[name]
   end })
   for from, to in words:gmatch '(%a)(%a)' do g:add(graph.Edge(nodes[from], nodes[to], from .. to)) end
   return g, nodes
end

local function spelled(nodes)
   local letters = {}
   for i, node in ipairs(nodes) do letters[i] = node.data end
   return table.concat(letters)
end

local function visited(node, method)
   local order = {}
   node[method](node, function(met) order[#order + 1] = met end)
   return spelled(order)
end

describe('a graph', function()
   it('is searched, turned round and copied', function()
      local g, nodes = made_of 'ab ac bd cd ec df'
      assert.same({ 'abcdef', 'ae', 'f' }, { spelled(g.nodes), spelled(g:roots()), spelled(g:leaves()) })
      assert.same({ 'abcdf', 'fdbca' }, { visited(nodes.a, 'bfs'), visited(nodes.a, 'dfs') })
      assert.equal('abdfcdf', visited(nodes.a, 'visit'))
      nodes.b.visited = true
      assert.equal('acdf', visited(nodes.a, 'visit'))

      local reversed, twins = g:reverse()
      assert.same({ 'f', 'bc' }, { spelled(reversed:roots()), spelled(twins[nodes.d].children) })
      assert.same({ 'abcdef', 'bd' }, { spelled(g:clone().nodes), g:clone().edges[3].weight })
      assert.is_false(rawequal(nodes.a, g:clone().nodes[1]))
      assert.equal('cdf', spelled(nodes.c:graph().nodes))
      support.assert_error('graph.Edge', g.add, g, nodes.a)
   end)

   it('is sorted so that every edge leads forward', function()
      local rng = support.rng(1)
      for _ = 1, 20 do
         local words = {}
         for i = 1, 30 do
            local from = rng(97, 110)
            words[i] = string.char(from, rng(from + 1, 111))
         end
         local g = made_of(table.concat(words, ' '))
         local order = spelled((g:topsort()))
         assert.same({ #g.nodes, false }, { #order, g:hasCycle() })
         for _, word in ipairs(words) do assert.matches(word:sub(1, 1) .. '.*' .. word:sub(2), order) end
      end
   end)

   it('finds a cycle wherever it is', function()
      for _, words in ipairs { 'aa', 'ab ba', 'ab bc cb cd', 'ab cd dc' } do
         local g = made_of(words)
         assert.is_true(g:hasCycle(), words)
         support.assert_error('Graph has cycles', g.topsort, g)
      end
      local _, nodes = made_of 'ab bc cb cd'
      assert.same({ true, false }, { nodes.a:hasCycle(), nodes.d:hasCycle() })
   end)
end)

describe('a drawing', function()
   local g, nodes = made_of 'ab'
   nodes.a.data = 'x\\"]; n9 -> n9 &lt;\n'
   nodes.b.graphNodeAttributes = function() return { ['a b'] = 'node', color = 'red' } end

   it("keeps users' text as text", function()
      assert.equal(table.concat({
         'digraph G {', 'node [shape=oval];', [[labelloc=t; label="say \"hi\"";]],
         [[n1[label="Node1\nx\\\"]; n9 -> n9 &amp;lt;\n"];]], [[n2["a b"="node" color=red label="Node2\nb"];]],
         'n1 -> n2;', '}\n',
      }, '\n'), g:todot 'say "hi"')
   end)

   -- Runs a script with a folder of its own for programs.
   local function run(source)
      local script = 'require "graph" local g = graph.Graph() g:add(graph.Edge(graph.Node(1), graph.Node(2))) '
      local luajit = files.shell 'command -v luajit'
      return (shell.run({
         'env', 'PATH=' .. path 'bin', 'LUA_CPATH=' .. package.cpath, luajit, '-l', 'rcutorch', '-e', script .. source,
      }, path '.'))
   end

   it('names the package that is missing, and keeps the source', function()
      assert.matches('install the package graphviz', run 'graph.dot(g, "title", "out")')
      assert.matches('n1 -> n2', files.read(path 'out.dot'), 1, true)
   end)

   it("gives Graphviz names as single words, and reads its layout", function()
      paths.mkdir(path 'bin')
      files.write(path 'bin/dot', [[#!/bin/sh
         case $2 in
            -Tplain) printf 'graph 1 2 4\nnode n2 1 1 0 0\nnode n1 0.5 3 0 0\nstop\n' ;;
            -Tbad) echo 'no such format' >&2 ;;
            *) read -r first; printf '%s|' "$@" "$first" ;;
         esac]])
      shell.run { 'chmod', '+x', path 'bin/dot' }
      run [[graph.dot(g, nil, "-it's $(x)") graph.graphvizFile(g, "a'; b", "c.png")]]
      assert.equal('-Kdot|-Tsvg|digraph G {|', files.read(path "-it's $(x).svg"))
      assert.equal("-Ka'; b|-Tpng|digraph G {|", files.read(path 'c.png'))
      assert.equal('0.25 0.75 0.5 0.25', run 'io.write(table.concat(graph.graphvizLayout(g):view(4):totable(), " "))')
      assert.matches('graphviz failed: no such format', run 'graph.graphvizFile(g, nil, "c.bad")')
   end)
end)
