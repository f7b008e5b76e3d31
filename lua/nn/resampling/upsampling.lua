local add_passes = require 'nn.resampling.passes'
local check = require 'nn.check'

local Module = torch.getmetatable 'nn.Module'

---@alias nn.OutputSizes {odepth?: integer, oheight: integer, owidth: integer}

---@param layer table
---@param size integer|nn.OutputSizes
---@param mode string
---@param rank integer of the largest input
local function construct(layer, size, mode, rank)
   Module.__init(layer)
   if torch.type(size) == 'table' and mode == 'linear' then
      layer.oheight, layer.owidth = check.integer(size.oheight, 'oheight', 1), check.integer(size.owidth, 'owidth', 1)
      layer.odepth = rank == 5 and size.odepth and check.integer(size.odepth, 'odepth', 1) or nil
   else
      layer.scale_factor = check.integer(size, 'scale_factor', 1)
   end
   -- Torch7 needs these in a checkpoint.
   layer.inputSize, layer.outputSize = torch.LongStorage(rank):fill(0), torch.LongStorage(rank):fill(0)
end

---@param layer table
---@param mode string
---@return string rule
---@return integer ...
local function spatial(layer, mode)
   if layer.scale_factor then return mode, layer.scale_factor, layer.scale_factor end
   return 'linear to', layer.oheight, layer.owidth
end

---Repeats each element of `[batch x] planes x height x width` in a square.
---@class nn.SpatialUpSamplingNearest: nn.Module
local Nearest = torch.class('nn.SpatialUpSamplingNearest', 'nn.Module')

---@param scale integer
function Nearest:__init(scale) construct(self, scale, 'nearest', 4) end

add_passes(Nearest, function(layer) return spatial(layer, 'nearest') end)

---Resizes each plane of `[batch x] planes x height x width` by linear interpolation. The corners keep their values.
---@class nn.SpatialUpSamplingBilinear: nn.Module
---@field scale_factor? integer
---@field oheight? integer
---@field owidth? integer
local Bilinear = torch.class('nn.SpatialUpSamplingBilinear', 'nn.Module')

---@param size integer|nn.OutputSizes a factor, or the sizes of the output
function Bilinear:__init(size) construct(self, size, 'linear', 4) end

add_passes(Bilinear, function(layer) return spatial(layer, 'linear') end)

function Bilinear:__tostring__()
   return ('%s(%s)'):format(torch.type(self), self.scale_factor or self.oheight .. ', ' .. self.owidth)
end

---As `nn.SpatialUpSamplingNearest` or `nn.SpatialUpSamplingBilinear`, for `batch x planes x [depth x] height x width`.
---@class nn.UpSampling: nn.Module
---@field scale_factor? integer
---@field oheight? integer
---@field owidth? integer
---@field odepth? integer
local UpSampling = torch.class('nn.UpSampling', 'nn.Module')

local MODES = { nearest = 'nearest', linear = 'linear', bilinear = 'linear', trilinear = 'linear' }

---@param size integer|nn.OutputSizes a factor, or the sizes of the output if it is linear
---@param mode? 'nearest'|'linear' the first by default
function UpSampling:__init(size, mode)
   self.mode = MODES[mode or 'nearest'] or check.fail("mode must be 'nearest' or 'linear', not %s", mode)
   construct(self, size, self.mode, 5)
end

add_passes(UpSampling, function(layer, input)
   local rule, height, width = spatial(layer, layer.mode)
   if check.tensor(input, 'input', 4, 5) == 4 then return rule, height, width end
   return rule, layer.scale_factor or layer.odepth or check.fail('a volume needs odepth'), height, width
end)

function UpSampling:__tostring__()
   local size = self.scale_factor and self.scale_factor .. 'x'
      or (self.odepth and self.odepth .. 'x' or '') .. self.oheight .. 'x' .. self.owidth
   return ('%s(%s, %s)'):format(torch.type(self), size, self.mode)
end

---Lays each r * r planes out as one that is r times as high and wide, for `[batch x] planes x height x width`.
---@class nn.PixelShuffle: nn.Module
local PixelShuffle = torch.class('nn.PixelShuffle', 'nn.Module')

---@param upscaleFactor integer r
function PixelShuffle:__init(upscaleFactor)
   Module.__init(self)
   self.upscaleFactor, self.upscaleFactorSquared = check.integer(upscaleFactor, 'upscaleFactor', 1), upscaleFactor ^ 2
end

---@param layer nn.PixelShuffle
---@param x Tensor
---@return Storage sizes of the output for this input
local function shuffled_sizes(layer, x)
   local last, r = check.tensor(check.class(x, 'input', layer.output), 'input', 3, 4), layer.upscaleFactor
   local sizes = x:size()
   check.that(sizes[last - 2] % r ^ 2 == 0, 'the planes of %s are not a multiple of %d', x, r ^ 2)
   sizes[last - 2], sizes[last - 1], sizes[last] = sizes[last - 2] / r ^ 2, sizes[last - 1] * r, sizes[last] * r
   return sizes
end

---@param layer nn.PixelShuffle
---@param x Tensor contiguous, in the input's shape
---@return Tensor view with the elements in the output's order
local function shuffled(layer, x)
   local r = layer.upscaleFactor
   return x:view(-1, r, r, x:size(x:dim() - 1), x:size(x:dim())):permute(1, 4, 2, 5, 3)
end

function PixelShuffle:updateOutput(input)
   local sizes = shuffled_sizes(self, input)
   return self.output:resize(sizes):copy(shuffled(self, input:contiguous()))
end

function PixelShuffle:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   gradOutput = check.shaped(gradOutput, 'gradOutput', input, shuffled_sizes(self, input))
   shuffled(self, self.gradInput:resizeAs(input)):copy(gradOutput)
   return self.gradInput
end

function PixelShuffle:clearState()
   -- Torch7's checkpoints hold these buffers.
   self._shuffleIn, self._shuffleOut = nil, nil
   return Module.clearState(self)
end
