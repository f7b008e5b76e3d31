local nccl = require 'nccl.collectives'

rawset(_G, 'nccl', nccl)
return nccl
