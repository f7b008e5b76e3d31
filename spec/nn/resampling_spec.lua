local layers = require 'spec.support.layers'
local support = require 'spec.support'
local windows = require 'spec.support.windows'

local function check(layer, sizes, axes)
   local x = layers.random(sizes)
   layers.check(layer, x, windows.apply(x, axes, 'sum'))
end

local function nearest(scale)
   return windows.each(function(length) return length * scale end, function(i) return { math.ceil(i / scale) } end)
end

local function linear(count)
   return windows.each(function() return count end, function(i, length)
      local whole, fraction = math.modf(1 + (i - 1) * (length - 1) / math.max(count - 1, 1))
      return { whole, math.min(whole + 1, length), weights = { 1 - fraction, fraction } }
   end)
end

local EDGES = {
   Zero = function() end,
   Replication = function(position, length) return position < 1 and 1 or length end,
   Reflection = function(position, length) return (position < 1 and 2 or 2 * length) - position end,
}

local function padded(kind, before, after)
   return windows.each(function(length) return before + length + after end, function(i, length)
      local position = i - before
      return { position >= 1 and position <= length and position or EDGES[kind](position, length) }
   end)
end

describe('upsampling', function()
   it('repeats the nearest element', function()
      layers.check(nn.SpatialUpSamplingNearest(2), torch.Tensor { { { 1, 2 } } },
         { { { 1, 1, 2, 2 }, { 1, 1, 2, 2 } } })
      check(nn.SpatialUpSamplingNearest(4), { 2, 2, 3, 2 }, { nearest(4), nearest(4) })
      check(nn.UpSampling(2), { 1, 2, 2, 3, 2 }, { nearest(2), nearest(2), nearest(2) })
   end)

   it('interpolates between aligned corners', function()
      layers.check(nn.SpatialUpSamplingBilinear(2), torch.Tensor { { { 1, 4 } } },
         { { { 1, 2, 3, 4 }, { 1, 2, 3, 4 } } })
      check(nn.SpatialUpSamplingBilinear(3), { 2, 1, 3, 4 }, { linear(9), linear(12) })
      check(nn.SpatialUpSamplingBilinear { oheight = 1, owidth = 4 }, { 2, 3, 11 }, { linear(1), linear(4) })
      check(nn.UpSampling({ odepth = 3, oheight = 4, owidth = 7 }, 'trilinear'), { 1, 2, 2, 4, 3 },
         { linear(3), linear(4), linear(7) })
      check(nn.UpSampling(2, 'linear'), { 1, 2, 3, 2 }, { linear(6), linear(4) })
   end)

   it('lays planes out as pixels', function()
      local x = torch.range(1, 8):view(4, 1, 2)
      layers.check(nn.PixelShuffle(2), x, { { { 1, 3, 2, 4 }, { 5, 7, 6, 8 } } })
      layers.check(nn.PixelShuffle(2), x:view(1, 8, 1, 1), { { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } } })
      layers.assert_refuses('not a multiple of 9', nn.PixelShuffle(3), x)
   end)

   it('refuses what it cannot enlarge', function()
      layers.assert_refuses('3D or 4D', nn.SpatialUpSamplingNearest(2), torch.zeros(2, 2))
      layers.assert_refuses('needs odepth', nn.UpSampling({ oheight = 2, owidth = 2 }, 'linear'),
         torch.zeros(1, 1, 1, 1, 1))
      layers.assert_refuses('overflows', nn.SpatialUpSamplingBilinear(2 ^ 30), torch.zeros(1, 9, 9))
      support.assert_error('scale_factor must be a whole number', nn.SpatialUpSamplingNearest, 1.5)
      support.assert_error("mode must be 'nearest' or 'linear'", nn.UpSampling, 2, 'cubic')
   end)
end)

describe('padding', function()
   it('takes zeros, the edge or the mirror image', function()
      local x = torch.Tensor { { { 1, 2, 3 } } }
      layers.assert_output(nn.SpatialZeroPadding(2, 1, 0, 0), x, { { { 0, 0, 1, 2, 3, 0 } } })
      layers.assert_output(nn.SpatialReplicationPadding(2, 1, 0, 0), x, { { { 1, 1, 1, 2, 3, 3 } } })
      layers.assert_output(nn.SpatialReflectionPadding(2, 1, 0, 0), x, { { { 3, 2, 1, 2, 3, 2 } } })
   end)

   for _, kind in ipairs { 'Zero', 'Replication', 'Reflection' } do
      it('grows and crops each side by ' .. kind, function()
         local class = nn['Spatial' .. kind .. 'Padding']
         check(class(2), { 2, 2, 3, 4 }, { padded(kind, 2, 2), padded(kind, 2, 2) })
         check(class(-1, 3, 2, -2), { 2, 5, 4 }, { padded(kind, 2, -2), padded(kind, -1, 3) })
         check(class(-4, 2, 0, 0), { 1, 1, 3 }, { padded(kind, 0, 0), padded(kind, -4, 2) })
         layers.assert_refuses('too small', class(-2), torch.zeros(1, 4, 5))
      end)
   end

   it('repeats the faces of a volume', function()
      local kind = 'Replication'
      check(nn.VolumetricReplicationPadding(1, 0, -1, 2, 4, 1), { 2, 1, 3, 2 },
         { padded(kind, 4, 1), padded(kind, -1, 2), padded(kind, 1, 0) })
   end)

   it('refuses a mirror image longer than the plane', function()
      layers.assert_refuses("less than the input's size 3", nn.SpatialReflectionPadding(3), torch.zeros(1, 4, 3))
   end)
end)
