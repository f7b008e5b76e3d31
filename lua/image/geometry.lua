-- Moving pixels. Each function takes a result first, which may be left out or be the source. Positions count from 0.
local arguments = require 'image.arguments'
local native = require 'image.native'

local check, picture, whole = arguments.check, arguments.picture, arguments.whole
local with_destination = arguments.with_destination

local geometry = {}

---The part of a picture that starts at `x`, `y`.
---@param src Tensor
---@param x integer
---@param y integer
---@param width integer
---@param height integer
---@return Tensor view
local function region(src, x, y, width, height)
   return src:narrow(src:dim() - 1, y + 1, height):narrow(src:dim(), x + 1, width)
end

---The height and width of a result that gives the sizes.
---@param name string
---@param dst Tensor
---@param src Tensor
---@return integer height
---@return integer width
local function sizes_given_by(name, dst, src)
   local height, width = picture(name, dst)
   check(dst:dim() == src:dim() and (src:dim() == 2 or dst:size(1) == src:size(1)), name,
      'src and dst depths do not match')
   return height, width
end

---@param size any the longer side, or 'WxH', '^shorter side', '*factor' or '*numerator/denominator'
---@param width integer
---@param height integer
---@return number width
---@return number height
local function sizes_described_by(size, width, height)
   local text = tostring(size)
   local times, over = tonumber(size), math.max(width, height)
   local columns, rows = text:match '^(%d+)x(%d+)$'
   if columns then return whole('scale', columns), whole('scale', rows) end
   if text:find '^%^' then
      times, over = tonumber(text:sub(2)), math.min(width, height)
   elseif text:find '^%*' then
      times, over = tonumber(text:match '^%*([^/]*)'), tonumber(text:match '/(.*)' or 1) or 0
   end
   check(times and over > 0, 'scale', "could not find valid dest size in '%s': give 256, 'WxH', '^256' or '*2/3'", text)
   return width * times / over, height * times / over
end

---`scale(src, width, height, [mode])`, `scale(src, size, [mode])` or `scale(dst, src, [mode])`.
---The mode is 'bilinear' by default, or 'bicubic' or 'simple'.
geometry.scale = with_destination(1, function(dst, src, first, second, third)
   local height, width = picture('scale', src)
   local mode
   if dst then
      mode, height, width = first, sizes_given_by('scale', dst, src)
   elseif tonumber(second) then
      mode, width, height = third, first, second
   else
      mode, width, height = second, sizes_described_by(first, width, height)
   end
   height, width = math.max(whole('scale', height), 1), math.max(whole('scale', width), 1)
   return native.scale(dst or src.new(), src, height, width, mode or 'bilinear')
end)

---The share of the spare width and height that lies before a crop.
local ANCHORS = { c = { 0.5, 0.5 }, tl = { 0, 0 }, tr = { 1, 0 }, bl = { 0, 1 }, br = { 1, 1 } }

---`crop([dst], src, x1, y1, x2, y2)`, `crop([dst], src, anchor, width, height)` or `crop(dst, src, x1, y1)`.
---The part is scaled to the sizes of a `dst` that has some.
geometry.crop = with_destination(1, function(dst, src, x, y, right, bottom)
   local full_height, full_width = picture('crop', src)
   local width, height
   if type(x) == 'string' and not tonumber(x) then
      local anchor = ANCHORS[x]
      check(anchor, 'crop', "the anchor must be one of: c | tl | tr | bl | br, not '%s'", x)
      width, height = whole('crop', y), whole('crop', right)
      x, y = math.floor((full_width - y) * anchor[1]), math.floor((full_height - right) * anchor[2])
   elseif dst and not right then
      height, width = sizes_given_by('crop', dst, src)
   else
      check(tonumber(x) and tonumber(y) and tonumber(right) and tonumber(bottom), 'crop', 'two corners are needed')
      width, height = whole('crop', right - x), whole('crop', bottom - y)
   end
   x, y = whole('crop', x), whole('crop', y)
   check(width > 0 and height > 0, 'crop', 'the crop would be %d x %d pixels', width, height)
   check(x >= 0 and y >= 0 and x + width <= full_width and y + height <= full_height, 'crop',
      'crop goes outside bounds of src: %d x %d at %d, %d in %d x %d', width, height, x, y, full_width, full_height)
   local part = region(src, x, y, width, height)
   if not dst then return part:clone() end
   if dst:dim() == 0 or dst:isSameSizeAs(part) then return dst:resizeAs(part):copy(part) end
   return geometry.scale(dst, part)
end)

---`translate([dst], src, x, y)` moves a picture right and down. What it leaves becomes black.
geometry.translate = with_destination(1, function(dst, src, x, y)
   local height, width = picture('translate', src)
   x, y = whole('translate', x), whole('translate', y)
   height, width = height - math.abs(y), width - math.abs(x)
   local moved = src.new():resizeAs(src):zero()
   if height > 0 and width > 0 then
      local part = region(src, math.max(-x, 0), math.max(-y, 0), width, height)
      region(moved, math.max(x, 0), math.max(y, 0), width, height):copy(part)
   end
   return dst and dst:resizeAs(src):copy(moved) or moved
end)

---`flip([dst], src, dim)` reverses one dimension of any tensor.
geometry.flip = with_destination(1, function(dst, src, dim)
   check(torch.isTensor(src), 'flip', 'a tensor was expected, not %s', torch.type(src))
   check(type(dim) == 'number' and dim % 1 == 0 and dim >= 1 and dim <= src:dim(), 'flip',
      'Bad flip dimension: %s of %d', tostring(dim), src:dim())
   return (dst or src.new()):index(src, dim, torch.LongTensor():range(src:size(dim), 1, -1))
end)

---The classes of loaded pictures, which have a quicker way than indexing pixel by pixel.
local MIRRORED = { ['torch.ByteTensor'] = true, ['torch.FloatTensor'] = true, ['torch.DoubleTensor'] = true }

---`hflip([dst], src)` swaps left and right.
geometry.hflip = with_destination(1, function(dst, src)
   picture('hflip', src)
   if MIRRORED[src:type()] then return native.hflip(dst or src.new(), src) end
   return geometry.flip(dst, src, src:dim())
end)

---`vflip([dst], src)` swaps top and bottom.
geometry.vflip = with_destination(1, function(dst, src)
   picture('vflip', src)
   return geometry.flip(dst, src, src:dim() - 1)
end)

---`rotate([dst], src, radians, [mode])` turns counterclockwise. The mode is 'simple' by default, or 'bilinear'.
geometry.rotate = with_destination(1, function(dst, src, angle, mode)
   picture('rotate', src)
   return native.rotate(dst or src.new(), src, angle, mode or 'simple')
end)

---`polar([dst], src, [interpolation], [mode])` has a row for each angle and a column for each radius.
---The interpolation is 'simple' or 'bilinear'; the mode is 'valid', or 'full' to reach the corners.
for name, is_logarithmic in pairs { polar = false, logpolar = true } do
   geometry[name] = with_destination(1, function(dst, src, interpolation, mode)
      local height = math.max(picture(name, src))
      local width = height
      if dst then height, width = sizes_given_by(name, dst, src) end
      dst = dst or src.new()
      return native.polar(dst, src, height, width, interpolation or 'simple', mode or 'valid', is_logarithmic)
   end)
end

---`warp([dst], src, field, [mode], [is_relative], [clamp_mode], [pad_value])` reads each pixel from the row and column
---that a field of 2 x height x width gives: by default, as a step from the pixel's own.
geometry.warp = with_destination(2, function(dst, src, field, mode, is_relative, clamp_mode, pad_value)
   picture('warp', src)
   check(not pad_value or clamp_mode == 'pad', 'warp', "pad_value can only be specified if clamp_mode = 'pad'")
   dst, is_relative = dst or src.new(), is_relative ~= false
   return native.warp(dst, src, field, mode or 'bilinear', is_relative, clamp_mode or 'clamp', pad_value or 0)
end)

---`affinetransform([dst], src, matrix, [mode], [translation], [clamp_mode], [pad_value])` reads the pixel at `p` from
---`matrix * p - translation`, where points are a row and a column, counted from the centre.
geometry.affinetransform = with_destination(2, function(dst, src, matrix, mode, translation, clamp_mode, pad_value)
   local height, width = picture('affinetransform', src)
   check(torch.isTensor(matrix) and matrix:isSize(torch.LongStorage { 2, 2 }), 'affinetransform',
      'the matrix must be a tensor of 2 x 2')
   translation = torch.isTensor(translation) and translation:totable() or translation or { 0, 0 }
   check(type(translation) == 'table' and #translation == 2, 'affinetransform', 'the translation must be two numbers')
   local rows = torch.DoubleTensor():range(1, height):add(-(height + 1) / 2):view(height, 1):expand(height, width)
   local columns = torch.DoubleTensor():range(1, width):add(-(width + 1) / 2):view(1, width):expand(height, width)
   local steps = torch.DoubleTensor(2, height, width)
   for axis, own in ipairs { rows, columns } do
      steps[axis]:mul(rows, matrix[axis][1]):add(matrix[axis][2], columns):csub(own):csub(translation[axis])
   end
   return geometry.warp(dst, src, steps, mode, true, clamp_mode, pad_value)
end)

return geometry
