-- Colour spaces and colour maps.
local arguments = require 'image.arguments'
local native = require 'image.native'

local check = arguments.check

local colours = {}

-- Each is `convert([dst], src)`.
for name in ('rgb2y rgb2yuv yuv2rgb rgb2hsl hsl2rgb rgb2hsv hsv2rgb rgb2lab lab2rgb rgb2nrgb'):gmatch '%S+' do
   colours[name] = native[name]
end

---@param name string
---@param count any
---@return Tensor numbers doubles from 1 to `count`
local function levels(name, count)
   check(type(count) == 'number' and count >= 1, name, 'there must be at least one colour, not %s', tostring(count))
   return torch.DoubleTensor():range(1, arguments.whole(name, count))
end

---Colours that are easy to tell apart.
---@param count integer
---@return Tensor map count x 3
function colours.colormap(count)
   local hsl = torch.DoubleTensor(3, levels('colormap', count):size(1), 1):fill(0.5)
   local vividness = 0
   for n = 1, hsl:size(2) do
      hsl[{ 1, n, 1 }], hsl[{ 2, n, 1 }] = (n - 1) * 39 % 360 / 360, 0.3 + math.fmod(vividness, 0.7)
      vividness = vividness + 1 / 9
   end
   return torch.Tensor(hsl:size(2), 3):copy(native.hsl2rgb(hsl):select(3, 1):t())
end

---@param name string
---@param count number
---@return Tensor map 3 x count doubles
local function jet(name, count)
   local heat = levels(name, count):mul(4):div(count)
   local map = torch.DoubleTensor(3, heat:size(1))
   for channel, peak in ipairs { 3, 2, 1 } do map[channel]:add(heat, -peak):abs():neg():add(1.5):clamp(0, 1) end
   return map
end

---Colours from blue through green to red.
---@param count integer
---@return Tensor map count x 3
function colours.jetColormap(count)
   local map = jet('jetColormap', count):t()
   return torch.Tensor(map:size()):copy(map)
end

---`y2jet([dst], src)` colours levels that count from 1 by the `jetColormap` of the greatest.
colours.y2jet = arguments.with_destination(1, function(dst, src)
   if torch.isTensor(src) and src:dim() == 1 then src = src:contiguous():view(1, -1) end
   local height, width = arguments.picture('y2jet', src)
   check(src:nElement() == height * width, 'y2jet', 'the picture must have one channel, not %d', src:size(1))
   check(src:min() > 0, 'y2jet', 'levels count from 1, but one is %s', src:min())
   local map = jet('y2jet', src:max())
   if torch.type(src) == 'torch.ByteTensor' then map:mul(255):round() end
   local coloured = map:index(2, src:long():clone():view(-1):cmax(1))
   return (dst or src.new()):resize(3, height, width):copy(coloured:view(3, height, width))
end)

return colours
