-- `rcutorch doctor`: what is installed, and for whatever is wrong, the command that puts it right.
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

local OLDEST_DRIVER, OLDEST_ARCHITECTURE = 12000, 75
local DRIVER_FIX = 'sudo ubuntu-drivers install (Ubuntu), or sudo apt-get install nvidia-driver (Debian)'

---@param subject string
---@param finding string
---@param fix? string
local function report(subject, finding, fix)
   print(('%-10s%s'):format(subject, finding))
   if fix then print(('%-10sfix: %s'):format('', fix)) end
end

---@return boolean has_cards
---@return boolean sound
local function check_cards()
   local version = native.driver_version()
   local found, cards = pcall(native.cards)
   local sound = not version or version >= OLDEST_DRIVER
   if version then
      local finding = ('for CUDA %d.%d'):format(version / 1000, version % 1000 / 10)
      report('driver', finding .. (sound and '' or ', but 12.0 is the least'), not sound and DRIVER_FIX or nil)
   end
   if not found then
      report('cards', 'none: ' .. cards:gsub('^cards: ', ''), 'if this machine has an NVIDIA card: ' .. DRIVER_FIX)
      return false, true
   end
   for number, card in ipairs(cards) do
      local supported = card.architecture >= OLDEST_ARCHITECTURE
      local finding = ('%s, sm_%d, %.1f GiB'):format(card.name, card.architecture, card.bytes / 2 ^ 30)
      report('card ' .. number, finding .. (supported and '' or ', older than sm_75, which is the oldest supported'))
   end
   return true, sound
end

---@return boolean complete
local function check_libraries()
   local complete = true
   for _, library in ipairs(native.cuda_libraries()) do
      report(library.name, library.version or 'not found', not library.version and 'rcutorch fetch-cuda' or nil)
      complete = complete and library.version ~= nil
   end
   return complete
end

local function check_cache()
   local usable, finding = pcall(native.probe_cache)
   local fix = 'export RCUTORCH_CACHE=FOLDER, or every run compiles its kernels again'
   report('cache', (finding:gsub('^probe_cache: ', '')), not usable and fix or nil)
end

---@return boolean right
local function check_arithmetic()
   local ran, problem = pcall(function()
      local sum = torch.CudaTensor { 1, 2 } + torch.CudaTensor { 30, 40 }
      if sum[1] ~= 31 or sum[2] ~= 42 then error('a sum of Cuda tensors came out wrong', 0) end
   end)
   report('result', ran and ('Cuda tensors work, on the %s back end'):format(rcutorch.backend()) or problem)
   return ran
end

---A machine without a card is healthy without NVIDIA's software.
---@return integer status
return function()
   report('rcutorch', rcutorch.version)
   report('LuaJIT', ('%s, %s'):format(jit.version:match '%d.*', jit.arch))
   report('host', ('%d cores, %d threads'):format(torch.getnumcores(), torch.getnumthreads()))
   local has_cards, driver_is_sound = check_cards()
   local has_libraries = check_libraries()
   check_cache()
   io.flush()
   return check_arithmetic() and driver_is_sound and (has_libraries or not has_cards) and 0 or 1
end
