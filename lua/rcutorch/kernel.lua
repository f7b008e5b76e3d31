-- The class of what `rcutorch.kernel` returns.
local class_system = require 'rcutorch.class'
local native = require 'rcutorch.native'

class_system.define('rcutorch.Kernel', { module = {} }).__call = native.launch
