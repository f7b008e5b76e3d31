-- nn's layers under the names and with the fields of cudnn.torch. Each family is a file here.
local FAMILIES = {
   'convolution',
   'activations',
   'normalisation',
   'criteria',
   'functional',
   'pooling',
   'rnn',
   'convert',
}

local native = require 'nn.native'
local precision = require 'nn.precision'
require 'nn'

local cudnn = {
   ---The series of cuDNN that is used, as cuDNN numbers it. `rcutorch doctor` gives the exact version.
   version = 90000,
   ---Times the likeliest plans for each new shape of convolution, and keeps the quickest.
   benchmark = false,
   ---Allows plans that need much memory.
   fastest = false,
   typemap = {
      ['torch.CudaHalfTensor'] = 'CUDNN_DATA_HALF',
      ['torch.CudaBFloat16Tensor'] = 'CUDNN_DATA_BFLOAT16',
      ['torch.CudaTensor'] = 'CUDNN_DATA_FLOAT',
      ['torch.CudaDoubleTensor'] = 'CUDNN_DATA_DOUBLE',
   },
   -- These sized a workspace that was kept. Ours is borrowed for each call, so they change nothing.
   useFindEx = false, initialWorkspaceBytes = 1024, reservedGPUBytes = 2 ^ 20, maxWorkspaceGPUMemPercent = 95,
}
rawset(_G, 'cudnn', cudnn)
package.loaded.cudnn = cudnn

---Checks a choice of the types to sum in, which changes nothing: halves are always summed in floats.
---@param choices? table<string, string> values of `typemap`, by its keys
function cudnn.configureMath(choices)
   for class, sum in pairs(choices or {}) do
      local is_usual = sum == cudnn.typemap[class] or precision.WIDER[class] and sum == 'CUDNN_DATA_FLOAT'
      require('nn.check').that(is_usual, 'configureMath: %s cannot be summed as %s', class, sum)
   end
end

---Forgets the plans of the current stream, so that they are chosen again.
function cudnn.reset() native.forget_convolution_plans() end

for _, family in ipairs(FAMILIES) do require('cudnn.' .. family) end
require('nn.classes').publish(cudnn, 'cudnn')
return cudnn
