-- The native objects that several Lua states may hold, which the packages `threads` and `tds` wrap.
local class_system = require 'rcutorch.class'

class_system.define('rcutorch.Thread', { module = {} })
return class_system.define('rcutorch.Common', { module = {} })
