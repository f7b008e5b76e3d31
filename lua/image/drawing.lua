-- Text and rectangles on RGB pictures. Colours are three numbers from 0 to 255. What falls outside is left out.
local arguments = require 'image.arguments'
local font = require 'image.font'

local check, whole = arguments.check, arguments.whole

local drawing = {}

local RED = { 255, 0, 0 }

---@class image.DrawOptions
---@field color? number[] default red
---@field inplace? boolean whether to draw on the picture itself
---@field lineWidth? integer default 1
---@field bg? number[] behind text; none by default
---@field size? integer of text's pixels, default 1
---@field wrap? boolean whether text goes on in the next line at the right edge, default true

---@param name string
---@param src Tensor
---@param options image.DrawOptions
---@return Tensor
local function canvas(name, src, options)
   arguments.picture(name, src)
   check(src:dim() == 3 and src:size(1) == 3, name, 'the picture must be 3 x height x width')
   for _, colour in pairs { options.color, options.bg } do
      check(type(colour) == 'table' and tonumber(colour[1]) and tonumber(colour[2]) and tonumber(colour[3]), name,
         'a colour is a list of three numbers')
   end
   return options.inplace and src or src:clone()
end

---Paints a rectangle whose corner counts from 0, or the pixels in it that a mask marks.
---@param out Tensor
---@param colour number[]
---@param box integer[] left, top, width and height
---@param mask? Tensor stretched over the box
local function paint(out, colour, box, mask)
   for dim = 2, 3 do
      local start, length = box[4 - dim], box[6 - dim]
      local first, last = math.max(start, 0), math.min(start + length, out:size(dim)) - 1
      if first > last then return end
      out = out:narrow(dim, first + 1, last - first + 1)
      if mask then
         local positions = torch.DoubleTensor():range(first - start, last - start):div(length / mask:size(dim - 1))
         mask = mask:index(dim - 1, positions:long():add(1))
      end
   end
   local white = torch.type(out) == 'torch.ByteTensor' and 255 or 1
   for channel = 1, 3 do
      local value = math.floor(math.min(math.max(colour[channel], 0), 255)) * white / 255
      if mask then out[channel]:maskedFill(mask, value) else out[channel]:fill(value) end
   end
end

---Draws text in cells of 6 x 8 pixels, the first with its corner at `x`, `y`, which count from 0.
---@param src Tensor
---@param text? string
---@param x? integer default 1
---@param y? integer default 1
---@param options? image.DrawOptions
---@return Tensor
function drawing.drawText(src, text, x, y, options)
   options = options or {}
   local left, top, size = whole('drawText', x or 1), whole('drawText', y or 1), whole('drawText', options.size or 1)
   check(size >= 1, 'drawText', 'the size must be at least 1, not %d', size)
   local out = canvas('drawText', src, options)
   text = tostring(text or '')
   if not text:find '%S' then return out end
   local width, height = font.WIDTH * size, font.HEIGHT * size
   for line in (text:gsub('\r', '') .. '\n'):gmatch '(.-)\n' do
      local pen = left
      for character in line:gmatch '.[\128-\191]*' do
         if options.wrap ~= false and pen + width >= out:size(3) then pen, top = 0, top + height end
         local cell = { pen, top, width, height }
         if options.bg and options.bg[1] ~= -1 then paint(out, options.bg, cell) end
         paint(out, options.color or RED, cell, font.glyph(character))
         pen = pen + width
      end
      top = top + height
   end
   return out
end

---Draws a rectangle's outline, centred on corners that count from 1.
---@param src Tensor
---@param x1? integer
---@param y1? integer
---@param x2? integer
---@param y2? integer
---@param options? image.DrawOptions
---@return Tensor
function drawing.drawRect(src, x1, y1, x2, y2, options)
   options = options or {}
   local out = canvas('drawRect', src, options)
   if not (x1 and y1 and x2 and y2) then return out end
   local thickness = whole('drawRect', options.lineWidth or 1)
   local function edge(at) return whole('drawRect', at) - 1 - math.floor(thickness / 2) end
   local left, right = edge(math.min(x1, x2)), edge(math.max(x1, x2))
   local top, bottom = edge(math.min(y1, y2)), edge(math.max(y1, y2))
   local colour = options.color or RED
   for _, x in ipairs { left, right } do paint(out, colour, { x, top, thickness, bottom - top + thickness }) end
   for _, y in ipairs { top, bottom } do paint(out, colour, { left, y, right - left + thickness, thickness }) end
   return out
end

return drawing
