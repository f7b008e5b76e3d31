-- What `require 'npy4th'` gives.
local rcutorch = require 'rcutorch.module'

return {
   loadnpy = rcutorch.loadnpy, loadnpz = rcutorch.loadnpz, savenpy = rcutorch.savenpy, savenpz = rcutorch.savenpz,
}
