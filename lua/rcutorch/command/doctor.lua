-- `rcutorch doctor`: what is installed, and for whatever is wrong, the command that puts it right.
local native = require 'rcutorch.native'
local rcutorch = require 'rcutorch.module'
local torch = require 'rcutorch.torch'

local DRIVER_FIX = 'sudo ubuntu-drivers install (Ubuntu), or sudo apt-get install nvidia-driver (Debian)'

---@param subject string
---@param finding string
---@param fix? string
local function report(subject, finding, fix)
   print(('%-10s%s'):format(subject, finding))
   if fix then print(('%-10sfix: %s'):format('', fix)) end
end

---@return integer cards
---@return boolean sound
local function check_cards()
   local driver, cards = native.cuda_driver(), native.cards()
   if driver.release then report('driver', 'for CUDA ' .. driver.release) end
   if driver.is_faulty then
      report('cards', 'out of reach: ' .. driver.problem, 'reboot if the driver was just upgraded, or ' .. DRIVER_FIX)
   elseif driver.problem then
      report('cards', 'none: ' .. driver.problem, 'if this machine has an NVIDIA card: ' .. DRIVER_FIX)
   end
   local usable
   for number, card in ipairs(cards) do
      local finding = ('%s, sm_%d, %.1f GiB'):format(card.name, card.architecture, card.bytes / 2 ^ 30)
      report('card ' .. number, finding .. (card.is_supported and '' or ', older than the oldest supported, sm_75'))
      if card.problem then
         report('', card.problem, 'end what holds it (see nvidia-smi), or leave it out of CUDA_VISIBLE_DEVICES')
      end
      usable = usable or not card.problem and number
   end
   -- The last check then shows whether the other cards work.
   if usable then pcall(require('rcutorch.cutorch').setDevice, usable) end
   return #cards, not driver.is_faulty
end

---@param cards integer
---@return boolean complete
local function check_libraries(cards)
   local complete = true
   for _, library in ipairs(native.cuda_libraries()) do
      local finding = library.version and ('%s, %s'):format(library.version, library.path) or 'not found'
      if library.shortcoming then finding = ('%s, which %s'):format(finding, library.shortcoming) end
      report(library.name, finding, library.is_missing and 'rcutorch fetch-cuda' or nil)
      for _, reason in ipairs(library.skipped) do report('', 'skipped: ' .. reason) end
      local is_needed = cards > (library.name == 'NCCL' and 1 or 0)
      complete = complete and not (library.is_missing and is_needed)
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
   report('result', ran and ('Cuda tensors work, on the %s back end'):format(rcutorch.backend()) or tostring(problem))
   return ran
end

---A machine without a card is healthy without NVIDIA's software.
---@return integer status
return function()
   report('rcutorch', rcutorch.version)
   report('LuaJIT', ('%s, %s'):format(jit.version:match '%d.*', jit.arch))
   report('host', ('%d cores, %d threads'):format(torch.getnumcores(), torch.getnumthreads()))
   local cards, driver_is_sound = check_cards()
   local has_libraries = check_libraries(cards)
   check_cache()
   io.flush()
   return check_arithmetic() and driver_is_sound and has_libraries and 0 or 1
end
