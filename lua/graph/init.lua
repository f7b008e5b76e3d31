-- Directed graphs, which nngraph's networks are made of.
local graph = {}
rawset(_G, 'graph', graph)
package.loaded.graph = graph

require 'graph.node'
require 'graph.graph'
require 'graph.drawing'
require('nn.classes').publish(graph, 'graph')
return graph
