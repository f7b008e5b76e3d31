-- Loads handwritten digits from a NumPy file, fits a classifier with tensor operators, and takes the images'
-- spectrum with a complex matrix product. It runs on the GPU if there is one.
local rcutorch = require 'rcutorch'

local SIDE, DIGITS, TRAINING_IMAGES = 8, 10, 1500
local STEPS, RATE = 100, 2

local digits = rcutorch.loadnpy(paths.thisfile 'data/digits.npy', { device = 'cuda' }):cuda()
local count = digits:size(1)
local images = digits:narrow(2, 1, SIDE * SIDE) / 16
local labels = digits:narrow(2, SIDE * SIDE + 1, 1)

print('device: ' .. (rcutorch.backend() == 'cuda' and cutorch.getDeviceProperties(1).name or 'host (no GPU in use)'))
print(('data: %d images of %dx%d pixels'):format(count, SIDE, SIDE))

-- A constant last input serves as the bias. Row i of the targets is 1 at image i's digit, and 0 elsewhere.
local inputs = torch.cat(images, torch.CudaTensor(count, 1):fill(1), 2)
local targets = torch.eq(torch.broadcast(labels, torch.range(0, DIGITS - 1):cuda())):cuda()

---@param scores Tensor a row for each image
---@return Tensor probabilities
local function softmax(scores)
   local odds = (scores - scores:max(2)):exp()
   return odds:cdiv(odds:sum(2))
end

-- Softmax regression by gradient descent.
local x, y = inputs:narrow(1, 1, TRAINING_IMAGES), targets:narrow(1, 1, TRAINING_IMAGES)
local weights = torch.CudaTensor(inputs:size(2), DIGITS):zero()
for step = 1, STEPS do
   local predicted = softmax(x * weights)
   weights = weights - x:t() * (predicted - y) * (RATE / TRAINING_IMAGES)
   if step % 25 == 0 then print(('step %3d: loss %.4f'):format(step, -y:dot(predicted:log()) / TRAINING_IMAGES)) end
end

local unseen = { { TRAINING_IMAGES + 1, count } }
local _, choices = (inputs[unseen] * weights):max(2)
local right, tried = torch.eq(choices:cuda() - 1, labels[unseen]):sum(), count - TRAINING_IMAGES
print(('accuracy: %d of %d unseen images, or %.1f%%'):format(right, tried, 100 * right / tried))

-- The Fourier transform of every row of pixels is one product with the matrix of exp(-2 pi i j k / 8).
local positions = torch.range(0, SIDE - 1):cuda()
local fourier = (torch.ger(positions, positions):zcuda() * (-2i * math.pi / SIDE)):exp()
local amplitudes = (images:view(-1, SIDE):zcuda() * fourier):abs():mean(1)
print 'spectrum: mean amplitude by cycles across the image'
for cycles = 0, SIDE / 2 do
   local amplitude = amplitudes[1][cycles + 1]
   print(('  %d  %.4f  %s'):format(cycles, amplitude, ('#'):rep(20 * amplitude)))
end
