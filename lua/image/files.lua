-- Loading and saving. Files are read by their content, whichever function is asked.
local check = require('image.arguments').check
local native = require 'image.native'

local files = {}

local CLASSES = { byte = 'torch.ByteTensor', float = 'torch.FloatTensor', double = 'torch.DoubleTensor' }
local DEFAULT_QUALITY = 75

---@param decode fun(source: any, depth: integer?, class: string): Tensor
---@param source any
---@param depth? integer
---@param type_name? string
---@return Tensor
local function read(decode, source, depth, type_name)
   check(not type_name or CLASSES[type_name], 'load', "the type must be 'byte', 'float' or 'double', not %s", type_name)
   local class = CLASSES[type_name] or torch.getdefaulttensortype()
   local picture = decode(source, depth or nil, class)
   if depth == 1 and picture:size(1) == 3 then picture = native.rgb2y(picture)[1] end
   return picture:type(class)
end

---Reads a JPEG, PNG, PPM or PGM file. Floats run from 0 to 1.
---@param path string
---@param depth? 1|3 channels; by default, those of the file. Colour that is read as 1 gives height x width.
---@param type_name? 'byte'|'float'|'double' by default, the default tensor type
---@return Tensor
function files.load(path, depth, type_name) return read(native.load, path, depth, type_name) end

---As `load`, from a file's bytes.
---@param bytes Tensor a ByteTensor
---@param depth? 1|3
---@param type_name? 'byte'|'float'|'double'
---@return Tensor
function files.decompress(bytes, depth, type_name) return read(native.decompress, bytes, depth, type_name) end

---The channels, height and width of a file's picture, from its header.
---@param path string
---@return Tensor sizes a LongTensor
function files.getSize(path) return torch.LongTensor { native.getSize(path) } end

files.loadJPG, files.loadPNG, files.loadPPM = files.load, files.load, files.load
files.decompressJPG, files.decompressPNG = files.decompress, files.decompress
files.getJPGsize, files.getPNGsize, files.getPPMsize = native.getSize, native.getSize, native.getSize

---@param format string
---@param channels? integer that it must have
---@return fun(path: string, picture: Tensor)
local function saver(format, channels)
   return function(path, picture)
      check(torch.isTensor(picture), 'save', 'a picture is a tensor, not %s', torch.type(picture))
      local has = picture:dim() == 3 and picture:size(1) or 1
      check(has == (channels or has), 'save', '%s needs a picture of %s channels, not %d', path, channels, has)
      native.save(picture, format, DEFAULT_QUALITY, path)
   end
end

files.saveJPG, files.savePNG, files.savePPM, files.savePGM = saver 'jpg', saver 'png', saver('pnm', 3), saver('pnm', 1)

---@param picture Tensor
---@param quality? number from 0 to 100, default 75
---@return Tensor bytes a ByteTensor
function files.compressJPG(picture, quality) return native.compress(picture, 'jpg', quality or DEFAULT_QUALITY) end

---@param picture Tensor
---@return Tensor bytes a ByteTensor
function files.compressPNG(picture) return native.compress(picture, 'png', DEFAULT_QUALITY) end

---By suffix.
---@type table<string, {loader: function, saver: function, sizer: function}>
files.supported_filetypes = {}
for suffix, save in pairs {
   jpg = files.saveJPG, jpeg = files.saveJPG, png = files.savePNG, ppm = files.savePPM, pgm = files.savePGM,
} do
   local filetype = { loader = files.load, saver = save, sizer = native.getSize }
   files.supported_filetypes[suffix], files.supported_filetypes[suffix:upper()] = filetype, filetype
end

---@param suffix string without its dot
---@return boolean
function files.is_supported(suffix) return files.supported_filetypes[suffix] ~= nil end

---Writes the format that the path's suffix names. Floats are clamped to between 0 and 1.
---@param path string
---@param picture Tensor
function files.save(path, picture)
   check(type(path) == 'string', 'save', 'the path must be a string, not %s', torch.type(path))
   local filetype = files.supported_filetypes[(path:match '%.(%a+)$' or ''):lower()]
   check(filetype, 'save', 'unknown image type: %s must end in .jpg, .jpeg, .png, .ppm or .pgm', path)
   filetype.saver(path, picture)
end

---@param depth integer
---@return Tensor
local function sample(depth)
   local class = torch.getdefaulttensortype()
   return native.sample(depth, class):type(class)
end

---A photograph of 3 x 512 x 512.
---@return Tensor
function files.lena() return sample(3) end

---A grey photograph of 257 x 271.
---@return Tensor
function files.fabio() return sample(1)[1] end

return files
