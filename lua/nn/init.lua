-- Neural networks. Each family of layers is a file or a folder here, and comes after those that it builds on.
local FAMILIES = {
   'module',
   'criterion',
   'containers.container',
   'containers.sequential',
   'linear',
   'convolution.layers',
   'convolution.rearranged',
   'convolution.unshared',
   'convolution.normalisation',
   'activations.formulas',
   'activations.constants',
   'activations.rectifiers',
   'activations.softmax',
   'noise',
   'normalisation',
   'lookup_table',
   'criteria.elementwise',
   'criteria.classes',
   'criteria.pairs',
   'criteria.composite',
   'pooling',
   'resampling',
}

local nn = {}
rawset(_G, 'nn', nn)
package.loaded.nn = nn
rawset(table, 'unpack', rawget(table, 'unpack') or unpack)

nn.utils = require 'nn.utils'
for _, family in ipairs(FAMILIES) do require('nn.' .. family) end
require('nn.classes').publish(nn, 'nn')
return nn
