-- Sends a quantum wave packet through a double slit, by the split-step Fourier method: the potential acts on the wave
-- in space, and the kinetic energy on its spectrum. It runs on the GPU if there is one.
--
-- usage: rcutorch examples/wave.lua [points along each side] [picture]
require 'rcutorch'
local image = require 'image'

local n, path = tonumber(arg[1]) or 256, arg[2] or 'wave.png'
local length, dt, steps = 40, 0.004, 650

local axis = (torch.range(0, n - 1) * (length / n) - length / 2):cuda()
local x, y = torch.meshgrid(axis, axis)
local k = 2 * math.pi * torch.fftfreq(n, length / n):cuda()
local kx, ky = torch.meshgrid(k, k)

local wall = torch.abs(x + 4):lt(0.3):cbitand((torch.abs(y) - 1.5):abs():gt(0.5))
local potential = torch.where(wall, 150, 0)
local psi = torch.exp(-((x + 10) ^ 2 + y ^ 2) / 8 + 5i * x)
psi = psi / psi:norm(2)

local half_kick, drift = torch.exp(-0.5i * dt * potential), torch.exp(-0.5i * dt * (kx ^ 2 + ky ^ 2))
for _ = 1, steps do
   psi = psi:cmul(half_kick):fftn():cmul(drift):ifftn():cmul(half_kick)
end

local density = psi:abs() ^ 2
print(('total probability %.4f, past the wall %.4f'):format(density:sum(), density[{ {}, axis:gt(-4) }]:sum()))
image.save(path, torch.where(wall, 1, (density / density:max()) ^ 0.35))
print('wrote ' .. path)
