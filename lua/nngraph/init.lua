-- Networks as graphs: calling a layer on nodes makes a node, and nn.gModule runs the graph between two lists of them.
require 'nn'
require 'graph'

local nngraph = {}
rawset(_G, 'nngraph', nngraph)
package.loaded.nngraph = nngraph

for _, part in ipairs { 'node', 'adapters', 'wiring', 'network', 'inspecting' } do require('nngraph.' .. part) end

local publish = require('nn.classes').publish
publish(nngraph, 'nngraph')
publish({ gModule = nn.gModule, ModuleFromCriterion = nn.ModuleFromCriterion }, 'nn')
return nngraph
