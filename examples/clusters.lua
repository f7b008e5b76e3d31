-- Finds the principal components of handwritten digits, groups the digits there by k-means without their labels, and
-- draws the groups in the first two components, above each group's mean image. It runs on the GPU if there is one.
--
-- usage: rcutorch examples/clusters.lua [picture]
local rcutorch = require 'rcutorch'
local image = require 'image'

local path = arg[1] or 'clusters.png'
local k, components, side = 10, 16, 400

local data = rcutorch.loadnpy(paths.thisfile 'data/digits.npy'):cuda()
local pixels, digits = data[{ {}, { 1, -2 } }] / 16, data[{ {}, -1 }]:cudaLong()

local mean = pixels:mean(1)
local _, s, v = torch.svd(pixels - mean)
local basis, variance = v[{ {}, { 1, components } }], s ^ 2
local points = (pixels - mean) * basis
print(('%d components explain %.1f%%'):format(components, 100 * variance[{ { 1, components } }]:sum() / variance:sum()))

local centres = points[{ { 1, k } }]:clone()
local groups
repeat
   local before = centres:clone()
   groups = torch.match(points, centres):argmin(2):flatten()
   for j = 1, k do centres[j] = points[{ groups:eq(j) }]:mean(1) end
until centres:allclose(before)

local agreeing = 0
for j = 1, k do agreeing = agreeing + (digits[groups:eq(j)] + 1):bincount():max() end
print(('%d of %d digits are the commonest one of their group'):format(agreeing, digits:size(1)))

local plane = points[{ {}, { 1, 2 } }] - points[{ {}, { 1, 2 } }]:min(1)
local spots = (plane * (side / 2 - 2) / plane:max()):long()
local plot = torch.zeros(3, side * side / 4)
plot[{ {}, spots[{ {}, 2 }] * (side / 2) + spots[{ {}, 1 }] + 1 }] = image.colormap(k)[{ groups }]:t()
local means = (centres * basis:t() + mean):view(k, 8, 8):transpose(1, 2):reshape(1, 8, 8 * k):double()
local panels = { plot:view(3, side / 2, side / 2), means:expand(3, 8, 8 * k) }
image.save(path, torch.cat(image.scale(panels[1], side, 'simple'), image.scale(panels[2], side, 'simple'), 2))
print('wrote ' .. path)
