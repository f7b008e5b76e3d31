-- Showing pictures: in the terminal where it can, and otherwise in a file.
local arguments = require 'image.arguments'
local files = require 'image.files'
local geometry = require 'image.geometry'
local grid = require 'image.grid'
local native = require 'image.native'

local display = {}

---@param picture Tensor
---@return string
local function png_in_base64(picture) return native.base64(files.compressPNG(picture):storage():string()) end

---@param picture Tensor
---@return string
local function for_kitty(picture)
   local PIECE = 4096
   local data, pieces = png_in_base64(picture), {}
   for start = 1, #data, PIECE do
      local keys, more = start == 1 and 'a=T,f=100,q=2,' or '', start + PIECE <= #data and 1 or 0
      pieces[#pieces + 1] = ('\27_G%sm=%d;%s\27\\'):format(keys, more, data:sub(start, start + PIECE - 1))
   end
   return table.concat(pieces) .. '\n'
end

---@param picture Tensor
---@return string
local function for_iterm(picture) return '\27]1337;File=inline=1:' .. png_in_base64(picture) .. '\a\n' end

---Two pixels to a character, shrunk to fit the terminal.
---@param picture Tensor
---@return string
local function in_half_blocks(picture)
   local height, width = arguments.picture('display', picture)
   local columns, rows = native.terminal_size()
   local factor = math.min(1, (columns > 0 and columns or 80) / width, 2 * (rows > 2 and rows - 2 or 22) / height)
   local small = geometry.scale(picture:float(), width * factor, height * factor):clamp(0, 1):mul(255):round()
   height, width = arguments.picture('display', small)
   local pixels, text = small:view(-1, height, width):expand(3, height, width):permute(2, 3, 1):totable(), {}
   for y = 1, height, 2 do
      for x = 1, width do
         local below = pixels[y + 1] and '48;2;' .. table.concat(pixels[y + 1][x], ';') or '49'
         text[#text + 1] = ('\27[38;2;%s;%sm▀'):format(table.concat(pixels[y][x], ';'), below)
      end
      text[#text + 1] = '\27[0m\n'
   end
   return table.concat(text)
end

---@return (fun(picture: Tensor): string)? render for the terminal of standard output, if it can show pictures
local function renderer()
   if not torch.isatty(io.stdout) then return nil end
   local term, program, colours = os.getenv 'TERM' or '', os.getenv 'TERM_PROGRAM', os.getenv 'COLORTERM'
   if term == 'xterm-kitty' or term == 'xterm-ghostty' then return for_kitty end
   if program == 'iTerm.app' or program == 'WezTerm' then return for_iterm end
   return (colours == 'truecolor' or colours == '24bit') and in_half_blocks or nil
end

---What `display` gives. Passed back as `win`, it makes the next picture replace the file of the last.
---@class image.Window
---@field image? Tensor the last picture
---@field path? string where that was saved

---A window that shows nothing yet. It never gets events, so Torch7's hooks are not taken.
---@return image.Window
function display.window() return {} end

---Shows what `toDisplayTensor` makes. It takes `image`, `zoom`, `min`, `max`, `legend`, `win`, `x`, `y`, `scaleeach`,
---`gui`, `offscreen`, `padding`, `symmetric`, `nrow` and `saturate`: in this order, or by name in a table.
---@param ... any
---@return image.Window
function display.display(...)
   local given =
      arguments.named('image zoom min max legend win x y scaleeach gui offscreen padding symmetric nrow saturate', ...)
   local picture = grid.toDisplayTensor(setmetatable({ input = given.image }, { __index = given }))
   local window, render = given.win or display.window(), renderer()
   window.image = picture
   if given.offscreen then return window end
   if given.zoom then picture = geometry.scale(picture:float(), '*' .. given.zoom, 'simple') end
   if render then
      io.stdout:write(given.legend and given.legend .. '\n' or '', render(picture))
   else
      if not window.path then
         local stem = os.tmpname()
         window.path = stem .. '.png'
         assert(os.rename(stem, window.path))
      end
      files.savePNG(window.path, picture)
      io.stdout:write(given.legend or 'image.display', ': saved in ', window.path, '\n')
   end
   io.stdout:flush()
   return window
end

return display
