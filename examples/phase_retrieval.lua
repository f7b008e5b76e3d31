-- Recovers a picture from the magnitudes of its Fourier transform, which are all that a detector records of
-- diffracted light. The method is Fienup's hybrid input-output: go back and forth between the two domains, and in each
-- impose what is known. Here that is the magnitudes, and that the picture is positive inside an outline and 0 outside.
--
-- usage: rcutorch examples/phase_retrieval.lua [-side 512] [-iterations 600] [-output phase_retrieval.pgm]
require 'rcutorch'

local cmd = torch.CmdLine()
cmd:text 'Recovers a picture from its diffraction magnitudes.'
cmd:option('-side', 512, 'width and height of the detector, in pixels')
cmd:option('-iterations', 600, 'round trips between the picture and its transform')
cmd:option('-output', 'phase_retrieval.pgm', 'image file: the picture, its diffraction pattern, and what was recovered')
local options = cmd:parse(arg)
assert(options.side >= 16 and options.iterations >= 1, '-side must be at least 16, and -iterations at least 1')

local FEEDBACK = 0.9

---A house. It fills under half of each side, since the magnitudes must be oversampled to decide the phases.
---@param x number from -1 to 1, rightward
---@param y number from -1 to 1, downward
---@return number brightness
local function house(x, y)
   local function box(left, right, top, bottom) return x > left and x < right and y > top and y < bottom end
   if y < -0.1 and y > math.abs(x) * 0.8 - 0.45 then return 0.55 + 0.15 * math.sin(90 * y) end
   if box(0.2, 0.3, -0.42, -0.1) then return 0.35 end
   if box(-0.24, -0.06, 0.12, 0.42) then return 0.2 end
   if box(0.06, 0.26, 0.02, 0.22) then return math.min(math.abs(x - 0.16), math.abs(y - 0.12)) < 0.012 and 0.2 or 1 end
   return box(-0.35, 0.35, -0.11, 0.42) and 0.75 or 0
end

---@param side integer
---@return Tensor
local function draw(side)
   local pixel = -1
   return torch.FloatTensor(side, side):apply(function()
      pixel = pixel + 1
      return house(2 * (pixel % side) / side - 1, 2 * math.floor(pixel / side) / side - 1)
   end)
end

---@param path string
---@param panels Tensor[] of one height, with values from 0 to 1
local function write_pgm(path, panels)
   local pixels = torch.cat(panels, 2):clamp(0, 1):mul(255):round():byte()
   local file = assert(io.open(path, 'wb'))
   assert(file:write(('P5 %d %d 255\n'):format(pixels:size(2), pixels:size(1)), pixels:storage():string()))
   assert(file:close())
end

-- The measurement.
local picture = draw(options.side):cuda()
local magnitudes = picture:zcuda():fft():abs()
local support = picture:gt(0):cuda()

cutorch.manualSeed(1)
local guess = picture.new(picture:size()):uniform():cmul(support)
local field, estimate, valid, gap = torch.ZCudaTensor(), guess:clone(), guess:clone(), guess:clone()

local function iterate()
   -- Keep the phases of the guess, and take the measured magnitudes.
   field:fft(guess):sign():cmul(magnitudes):ifft()
   estimate:re(field)
   -- Accept the estimate where it is possible, and elsewhere push the guess against it.
   torch.gt(valid, estimate, 0):cmul(support)
   guess:add(-FEEDBACK, estimate)
   guess:addcmul(valid, gap:csub(estimate, guess))
end

local timer = torch.Timer()
for iteration = 1, options.iterations do
   iterate()
   if iteration == 1 or iteration % 50 == 0 then
      local misfit = field:fft(torch.cmul(estimate, valid)):abs():dist(magnitudes) / magnitudes:norm()
      local seconds = timer:time().real
      print(('iteration %4d   magnitudes are off by %7.3f%%   %.2f s'):format(iteration, 100 * misfit, seconds))
   end
end

local recovered = estimate:cmul(valid)
local pattern = torch.fftshift(magnitudes):mul(options.side):log1p()
write_pgm(options.output, { picture, pattern / pattern:max(), recovered })
print(('wrote %s; the picture is off by %.3f%%'):format(options.output, 100 * recovered:dist(picture) / picture:norm()))
