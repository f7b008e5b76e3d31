-- The part of Torch7's `dok` with which packages read their arguments. It is xlua's, under another name.
local xlua = require 'xlua'

local dok = { error = xlua.error, unpack = xlua.unpack, unpack_class = xlua.unpack_class, usage = xlua.usage }
rawset(_G, 'dok', dok)
return dok
