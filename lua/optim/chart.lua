-- Line charts, laid out once as shapes and then written as SVG or as PostScript.
local chart = {}

local WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM, FONT, MARK = 720, 440, 70, 700, 40, 410, 12, 3
local COLOURS = { '0072b2', 'd55e00', '009e73', 'cc79a7', 'e69f00', '56b4e9', '000000' }
local INK, GRID = '222222', 'dddddd'

---Either strokes, each a list x, y, x, y and so on, or a text. The origin is at the top left.
---@alias optim.Shape {colour: string, strokes?: number[][], text?: string, x?: number, y?: number, anchor?: number}

---Round ticks around a range.
---@param low number
---@param high number
---@param least_gap number
---@return number[] ticks
---@return fun(value: number): number share from 0 at the first tick to 1 at the last
local function axis(low, high, least_gap)
   local size = math.max(math.abs(low), math.abs(high))
   local rough = math.max(high / 6 - low / 6, size * 1e-6, least_gap, 1e-300)
   if high == low then rough = math.max(size > 0 and size / 10 or 1, least_gap, 1e-300) end
   local unit = 10 ^ math.floor(math.log10(rough))
   local gap = unit * (rough <= unit and 1 or rough <= 2 * unit and 2 or rough <= 5 * unit and 5 or 10)
   local first, ticks = math.floor(low / gap), {}
   local last = math.max(math.ceil(high / gap), first + 1)
   for i = first, last do ticks[#ticks + 1] = i * gap end
   return ticks, function(value) return (value / gap - first) / (last - first) end
end

---Values that cannot be drawn, such as NaN, leave gaps.
---@param title string
---@param series {name: string, values: any[], has_line: any, has_marks: any}[]
---@param is_logarithmic? boolean
---@return optim.Shape[]? shapes nil if no value can be drawn
function chart.lay_out(title, series, is_logarithmic)
   local function height_of(value)
      value = tonumber(value) or math.huge
      value = is_logarithmic and math.log10(value) or value
      return math.abs(value) < math.huge and value or nil
   end
   local low, high, count = math.huge, -math.huge, 0
   for _, line in ipairs(series) do
      for i, value in ipairs(line.values) do
         local height = height_of(value)
         if height then low, high, count = math.min(low, height), math.max(high, height), math.max(count, i) end
      end
   end
   if count == 0 then return nil end

   local columns, across = axis(1, count, 1)
   local rows, up = axis(low, high, is_logarithmic and 1 or 0)
   local function x_of(position) return LEFT + across(position) * (RIGHT - LEFT) end
   local function y_of(height) return BOTTOM - up(height) * (BOTTOM - TOP) end
   local grid = {}
   local shapes = { { colour = GRID, strokes = grid } }
   local function write(text, x, y, anchor, colour)
      shapes[#shapes + 1] = { colour = colour or INK, text = text, x = x, y = y, anchor = anchor }
   end
   write(title, (LEFT + RIGHT) / 2, TOP - FONT, 0.5)
   for _, tick in ipairs(columns) do
      grid[#grid + 1] = { x_of(tick), TOP, x_of(tick), BOTTOM }
      write(('%d'):format(tick), x_of(tick), BOTTOM + 1.5 * FONT, 0.5)
   end
   for _, tick in ipairs(rows) do
      grid[#grid + 1] = { LEFT, y_of(tick), RIGHT, y_of(tick) }
      write(('%.8g'):format(is_logarithmic and 10 ^ tick or tick + 0), LEFT - FONT / 2, y_of(tick) + FONT / 3, 1)
   end

   for number, line in ipairs(series) do
      local colour, strokes, run = COLOURS[(number - 1) % #COLOURS + 1], {}, nil
      for i, value in ipairs(line.values) do
         local height = height_of(value)
         local x, y = x_of(i), height and y_of(height)
         local is_alone = not run and not height_of(line.values[i + 1])
         if y and (line.has_marks or is_alone) then
            strokes[#strokes + 1], strokes[#strokes + 2] = { x - MARK, y, x + MARK, y }, { x, y - MARK, x, y + MARK }
         end
         if y and line.has_line and not run then strokes[#strokes + 1] = {} end
         run = y and line.has_line and (run or strokes[#strokes])
         if run then run[#run + 1], run[#run + 2] = x, y end
      end
      shapes[#shapes + 1] = { colour = colour, strokes = strokes }
      write(line.name, RIGHT - FONT, TOP + 1.5 * FONT * number, 1, colour)
   end
   return shapes
end

---@param strokes number[][]
---@param move string a format for the first point of each
---@param draw string and for the others
---@return string
local function trace(strokes, move, draw)
   local words = {}
   for _, stroke in ipairs(strokes) do
      for i = 1, #stroke, 2 do words[#words + 1] = (i == 1 and move or draw):format(stroke[i], stroke[i + 1]) end
   end
   return table.concat(words)
end

local ANCHORS, ENTITIES = { [0.5] = 'middle', [1] = 'end' }, { ['&'] = '&amp;', ['<'] = '&lt;', ['>'] = '&gt;' }

---@param shapes optim.Shape[]
---@return string
function chart.svg(shapes)
   local lines = {
      ('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="%d">')
         :format(WIDTH, HEIGHT, FONT),
      '<rect width="100%" height="100%" fill="white"/>',
   }
   for _, shape in ipairs(shapes) do
      if shape.text then
         local text = shape.text:gsub('[&<>%c]', function(character) return ENTITIES[character] or ' ' end)
         lines[#lines + 1] = ('<text x="%.1f" y="%.1f" text-anchor="%s" fill="#%s">%s</text>')
            :format(shape.x, shape.y, ANCHORS[shape.anchor], shape.colour, text)
      else
         lines[#lines + 1] = ('<path fill="none" stroke="#%s" d="%s"/>')
            :format(shape.colour, trace(shape.strokes, 'M%.1f %.1f', 'L%.1f %.1f'))
      end
   end
   return table.concat(lines, '\n') .. '\n</svg>\n'
end

---@param shapes optim.Shape[]
---@return string
function chart.eps(shapes)
   local lines = {
      '%!PS-Adobe-3.0 EPSF-3.0', ('%%%%BoundingBox: 0 0 %d %d'):format(WIDTH, HEIGHT),
      ('0 %d translate 1 -1 scale /Helvetica findfont [%d 0 0 %d 0 0] makefont setfont'):format(HEIGHT, FONT, -FONT),
   }
   for _, shape in ipairs(shapes) do
      lines[#lines + 1] = shape.colour:gsub('..', '16#%0 255 div ') .. 'setrgbcolor'
      if shape.text then
         local hex = shape.text:gsub('.', function(character) return ('%02x'):format(character:byte()) end)
         lines[#lines + 1] = ('%.1f %.1f moveto <%s> dup stringwidth pop %g mul 0 rmoveto show newpath')
            :format(shape.x, shape.y, hex, -shape.anchor)
      else
         lines[#lines + 1] = trace(shape.strokes, '%.1f %.1f moveto\n', '%.1f %.1f lineto\n') .. 'stroke'
      end
   end
   return table.concat(lines, '\n') .. '\nshowpage\n%%EOF\n'
end

return chart
