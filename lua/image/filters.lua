-- Kernels, and what is computed by convolving with them.
local arguments = require 'image.arguments'
local geometry = require 'image.geometry'

local check, named, picture = arguments.check, arguments.named, arguments.picture

local filters = {}

---@param x Tensor
---@return boolean
local function is_byte(x) return torch.type(x) == 'torch.ByteTensor' end

---Copies doubles, which for bytes are rounded and saturate.
---@param result Tensor
---@param values Tensor
---@return Tensor result
local function store(result, values) return result:copy(is_byte(result) and values:clamp(0, 255):round() or values) end

---Half the square of each pixel's distance from the mean, in deviations. Both are fractions of the size.
---@param size any
---@param sigma number
---@param mean? number
---@return Tensor
local function exponents(size, sigma, mean)
   check(type(size) == 'number' and size >= 1, 'gaussian', 'a size must be at least 1, not %s', tostring(size))
   check(sigma ~= 0, 'gaussian', 'sigma must not be 0')
   return torch.DoubleTensor():range(1, size):csub((mean or 0.5) * size + 0.5):div(sigma * size):pow(2):div(2)
end

local PLANE_PARAMETERS = 'size sigma amplitude normalize width height sigma_horz sigma_vert mean_horz mean_vert tensor'

---@param given table<string, any> by the names of PLANE_PARAMETERS
---@param sigma number the default
---@return Tensor
local function plane_exponents(given, sigma)
   local height, width = given.height or given.size or 3, given.width or given.size or 3
   if given.tensor then
      check(given.tensor:dim() == 2, 'gaussian', 'expecting 2D tensor')
      height, width = picture('gaussian', given.tensor)
   end
   local down = exponents(height, given.sigma_vert or given.sigma or sigma, given.mean_vert)
   local across = exponents(width, given.sigma_horz or given.sigma or sigma, given.mean_horz)
   return down:view(-1, 1):repeatTensor(1, across:size(1)):add(across:view(1, -1))
end

---@param given table<string, any>
---@param values Tensor
---@return Tensor
local function kernel_of(given, values)
   values:mul(given.amplitude or 1)
   if given.normalize then values:div(values:sum()) end
   return store(given.tensor or torch.Tensor(values:size()), values)
end

---Takes `size` (3), `sigma` (0.25 of the size), `amplitude` (1), `normalize`, `width`, `height`, `sigma_horz`,
---`sigma_vert`, `mean_horz`, `mean_vert` (0.5) and a `tensor` to fill: in this order, or by name in a table.
---@param ... any
---@return Tensor
function filters.gaussian(...)
   local given = named(PLANE_PARAMETERS, ...)
   -- Unlike the other kernels, this one is centred on the whole part of its size.
   local function whole(size) return type(size) == 'number' and math.floor(size) or size end
   local sizes = { size = whole(given.size), width = whole(given.width), height = whole(given.height) }
   given = setmetatable(sizes, { __index = given })
   return kernel_of(given, plane_exponents(given, 0.25):neg():exp())
end

---Takes `size`, `sigma`, `amplitude`, `normalize`, `mean` and `tensor`, as `gaussian` does.
---@param ... any
---@return Tensor
function filters.gaussian1D(...)
   local given = named('size sigma amplitude normalize mean tensor', ...)
   check(not given.tensor or given.tensor:dim() == 1, 'gaussian1D', 'expecting 1D tensor')
   local size = given.tensor and given.tensor:size(1) or given.size or 3
   return kernel_of(given, exponents(size, given.sigma or 0.25, given.mean):neg():exp())
end

---The Laplacian of a Gaussian, negated. It takes what `gaussian` takes, but `sigma` is 0.1 by default.
---@param ... any
---@return Tensor
function filters.laplacian(...)
   local given = named(PLANE_PARAMETERS, ...)
   local power = plane_exponents(given, 0.1):neg()
   return kernel_of(given, (power + 1):cmul(power:exp()))
end

---`convolve([dst], src, kernel, [mode])`, where the mode is 'valid' by default, or 'full' or 'same'.
---A kernel of two dimensions serves every channel.
filters.convolve = arguments.with_destination(2, function(dst, src, kernel, mode)
   local height, width = picture('convolve', src)
   local rows, columns = picture('convolve', kernel)
   local extent = ({ valid = 'V', full = 'F', same = 'F' })[mode or 'valid']
   check(extent, 'convolve', "mode must be one of: full | valid | same, not '%s'", tostring(mode))
   if kernel:dim() < src:dim() then kernel = kernel:typeAs(src):repeatTensor(src:size(1), 1, 1) end
   if mode ~= 'same' then return torch.conv2(dst or src.new(), src, kernel, extent) end
   local band = torch.conv2(src, kernel, extent):narrow(src:dim() - 1, math.ceil(rows / 2), height)
   local middle = band:narrow(src:dim(), math.ceil(columns / 2), width)
   return (dst or src.new()):resizeAs(middle):copy(middle)
end)

---`gaussianpyramid([dst], src, scales)` gives a list of pictures, each sampled from the one before after a blur.
---@param ... any
---@return Tensor[]
function filters.gaussianpyramid(...)
   local pyramid, src, scales = ...
   if torch.isTensor(pyramid) then pyramid, src, scales = {}, ... end
   local height, width = picture('gaussianpyramid', src)
   check(type(pyramid) == 'table' and type(scales) == 'table', 'gaussianpyramid', 'the scales must be a list')
   local blur, last = filters.gaussian { normalize = true, tensor = torch.DoubleTensor(3, 3) }, src
   for n, scale in ipairs(scales) do
      local level = geometry.scale(last, width * scale, height * scale, 'simple')
      pyramid[n] = pyramid[n] and pyramid[n]:resizeAs(level):copy(level) or level
      last = scales[n + 1] and store(level:clone(), filters.convolve(level:double(), blur, 'same'))
   end
   return pyramid
end

---Local contrast normalisation of a grey picture, which loses the margin that the kernel needs.
---@param src Tensor
---@param kernel? Tensor by default, a Gaussian of 9 x 9
---@return Tensor doubles
function filters.lcn(src, kernel)
   local height, width = picture('lcn', src)
   check(src:nElement() == height * width, 'lcn', 'grayscale image expected')
   kernel = kernel and kernel:double()
      or filters.gaussian { sigma = 1.591 / 9, normalize = true, tensor = torch.DoubleTensor(9, 9) }
   local x = torch.DoubleTensor(height, width):copy(src)
   local deviation = x:std()
   x:csub(x:mean()):div(deviation > 0 and deviation or 1)
   local mean = torch.conv2(x, kernel)
   local variance = torch.conv2(torch.pow(x, 2), kernel):addcmul(-1, mean, mean)
   local left, top = math.floor(kernel:size(2) / 2), math.floor(kernel:size(1) / 2)
   return geometry.crop(mean:clone(), x, left, top):csub(mean):cdiv(variance:cmax(1):sqrt())
end

---How many of a kernel's ones meet a one, at each pixel.
---@param name string
---@param slide fun(x: Tensor, kernel: Tensor): Tensor
---@param src Tensor
---@param kernel Tensor?
---@param outside number
---@return Tensor counts
---@return number most
local function hits(name, slide, src, kernel, outside)
   kernel = kernel and kernel:double() or torch.DoubleTensor(3, 3):fill(1)
   local height, width = picture(name, src)
   local rows, columns = picture(name, kernel)
   check(src:dim() == 2 and kernel:dim() == 2, name, 'the picture and the kernel must have 2 dimensions')
   check(rows * columns % 2 == 1, name, "the kernel's sizes must be odd, not %d x %d", rows, columns)
   local padded = torch.DoubleTensor(height + rows - 1, width + columns - 1):fill(outside)
   padded:narrow(1, (rows + 1) / 2, height):narrow(2, (columns + 1) / 2, width):copy(src)
   return slide(padded, kernel), kernel:sum()
end

---Erodes a picture of zeros and ones.
---@param src Tensor
---@param kernel? Tensor by default, 3 x 3 ones
---@param outside? number default 1
---@return Tensor
function filters.erode(src, kernel, outside)
   local counts, most = hits('erode', torch.conv2, src, kernel, outside or 1)
   return counts:eq(most):typeAs(src)
end

---Dilates a picture of zeros and ones.
---@param src Tensor
---@param kernel? Tensor by default, 3 x 3 ones
---@param outside? number default 0
---@return Tensor
function filters.dilate(src, kernel, outside)
   return hits('dilate', torch.xcorr2, src, kernel, outside or 0):gt(0):typeAs(src)
end

return filters
