-- Neural networks. Each family of layers is a file or a folder here, and comes after those that it builds on.
local FAMILIES = {
   'module',
   'criterion',
   'containers.container',
   'containers.sequential',
   'containers.concat',
   'containers.parallel',
   'containers.decorators',
   'containers.gpu',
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
   'shapes.views',
   'shapes.slices',
   'shapes.passing',
   'shapes.conversions',
   'lists.arithmetic',
   'lists.structure',
   'lists.stacking',
   'lists.mixture',
   'reductions',
   'scaling',
   'products',
   'distances',
   'weight_norm',
   'sparse.partial',
   'sparse.pairs',
   'sparse.keyed',
   'kmeans',
   'maxout',
   'layer_norm',
   'stochastic_gradient',
}

local nn = {}
rawset(_G, 'nn', nn)
package.loaded.nn = nn
rawset(table, 'unpack', rawget(table, 'unpack') or unpack)

nn.utils = require 'nn.utils'
for _, family in ipairs(FAMILIES) do require('nn.' .. family) end
nn.Jacobian, nn.SparseJacobian = unpack(require 'nn.jacobian')
nn.hessian = require 'nn.hessian'
require 'nn.THNN'
require('nn.classes').publish(nn, 'nn')
require('rcutorch.command.penlight').install_if_preloaded()
-- Loading Torch7's nn drew four numbers, so a script that seeds first gets its weights only if we do.
for _ = 1, 4 do torch.random() end
return nn
