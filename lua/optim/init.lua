-- Optimisers, and the bookkeeping of training runs.
local optim = {}
rawset(_G, 'optim', optim)
package.loaded.optim = optim

-- Scripts count on optim to bring these.
require 'xlua'

for _, part in ipairs {
   'descent', 'adaptive', 'conjugate', 'quasi_newton', 'line_search', 'proximal', 'evolution', 'differences', 'logger',
   'confusion',
} do
   require('optim.' .. part)
end
for name, value in pairs(optim) do package.loaded['optim.' .. name] = value end
require('nn.classes').publish(optim, 'optim')
return optim
