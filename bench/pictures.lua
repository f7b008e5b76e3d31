-- Pictures a second through a pool of workers that decode, scale and crop JPEGs, as a loader for ImageNet does.
-- usage: th bench/pictures.lua FOLDER [WORKERS...]     It also runs on Torch7.
-- An empty folder is filled with JPEGs of ImageNet's usual sizes, which later runs then share.
local image = require 'image'
local paths = require 'paths'
local threads = require 'threads'

local BATCH, BATCHES_A_WORKER, ROUNDS = 16, 8, 5
local folder = assert(arg[1], 'usage: pictures.lua FOLDER [WORKERS...]')

---@return string[] paths
local function pictures()
   paths.mkdir(folder)
   local found = {}
   for name in paths.iterfiles(folder) do table.insert(found, paths.concat(folder, name)) end
   table.sort(found)
   if #found > 0 then return found end
   torch.manualSeed(1)
   for n, size in ipairs { '500x375', '375x500', '500x333', '640x480' } do
      local picture = image.scale(image.lena(), size)
      -- The grain brings the files to a photograph's length.
      picture:add(torch.randn(picture:size()):mul(0.03))
      local file = assert(io.open(paths.concat(folder, n .. '.jpg'), 'wb'))
      assert(file:write(image.compressJPG(picture, 95):storage():string()))
      file:close()
   end
   return pictures()
end

---@param files string[]
---@param first integer
---@param count integer
---@return Tensor batch
local function load_batch(files, first, count)
   local own, batch = require 'image', torch.FloatTensor(count, 3, 224, 224)
   for n = 1, count do
      local picture = own.scale(own.load(files[(first + n) % #files + 1], 3, 'float'), '^256')
      local x, y = torch.random(0, picture:size(3) - 224), torch.random(0, picture:size(2) - 224)
      batch[n]:copy(own.crop(picture, x, y, x + 224, y + 224))
   end
   return batch
end

threads.Threads.serialization 'threads.sharedserialize'
local files = pictures()
for _, workers in ipairs(arg[2] and { unpack(arg, 2) } or { 1, 2, 4, 8 }) do
   local pool = threads.Threads(tonumber(workers), function()
      require 'image'
      torch.setnumthreads(1)
   end)
   local best = 0
   for _ = 1, ROUNDS do
      local timer, count = torch.Timer(), 0
      for job = 1, BATCHES_A_WORKER * workers do
         pool:addjob(load_batch, function(batch) count = count + batch:size(1) end, files, job * BATCH, BATCH)
      end
      pool:synchronize()
      best = math.max(best, count / timer:time().real)
      collectgarbage()
   end
   pool:terminate()
   print(('%2d workers: %6.0f pictures a second'):format(workers, best))
end
