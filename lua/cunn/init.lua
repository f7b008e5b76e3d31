-- Every layer of nn takes Cuda tensors by itself, so this adds only the container for several GPUs.
require 'nn'
require 'cunn.data_parallel'
require('nn.classes').publish({ DataParallelTable = nn.DataParallelTable }, 'cunn')

local cunn = rawget(_G, 'cunn') or {}
rawset(_G, 'cunn', cunn)
return cunn
