-- `rcutorch fetch-cuda`: has pip unpack NVIDIA's wheels into a folder where the module looks for them.
local native = require 'rcutorch.native'
local shell = require 'rcutorch.command.shell'

local quoted = shell.quoted

---@class rcutorch.Bundle
---@field folder string its own, since pip replaces all that a folder holds
---@field provides table<string, true> by the names of the libraries
---@field request fun(): string the last arguments of pip

---@param extras string
---@return fun(): string
local function from_toolkit(extras)
   return function() return quoted(('cuda-toolkit[%s]==%s.*'):format(extras, native.cuda_release_to_fetch())) end
end

---These are taken for the CUDA of the cuBLAS that is there by now, and so need no copy of their own.
---@param stem string
---@param version string
---@return fun(): string
local function on_its_own(stem, version)
   return function()
      local major
      for _, library in ipairs(native.cuda_libraries()) do
         if library.name == 'cuBLAS' then major = library.cuda_major end
      end
      return '--no-deps ' .. quoted(('nvidia-%s-cu%d==%s.*'):format(stem, math.min(major, 13), version))
   end
end

---@type rcutorch.Bundle[]
local BUNDLES = {
   { folder = 'compiler', provides = { NVRTC = true }, request = from_toolkit 'nvrtc' },
   {
      folder = 'maths', provides = { cuBLAS = true, cuFFT = true, cuSOLVER = true },
      request = from_toolkit 'cublas,cufft,cusolver,cusparse,nvjitlink',
   },
   { folder = 'networks', provides = { cuDNN = true }, request = on_its_own('cudnn', '9.19') },
   { folder = 'collectives', provides = { NCCL = true }, request = on_its_own('nccl', '2.28') },
}

---@param bundle rcutorch.Bundle
---@return string[] names of its libraries of which no copy suits the machine
---@return string[] reasons
local function missing_from(bundle)
   local names, reasons = {}, {}
   for _, library in ipairs(native.cuda_libraries()) do
      if bundle.provides[library.name] and library.is_missing then
         table.insert(names, library.name)
         for _, reason in ipairs(library.skipped) do table.insert(reasons, '\n' .. reason) end
      end
   end
   return names, reasons
end

---@param bundle rcutorch.Bundle
local function fetch(bundle)
   local folder = native.fetched_libraries_folder() .. '/' .. bundle.folder
   local command = ('python3 -m pip install --disable-pip-version-check --upgrade --only-binary :all: --target %s %s')
      :format(quoted(folder), bundle.request())
   print(command)
   -- Python would import modules from the current folder.
   if not shell.run('cd / && ' .. command) then
      error('pip failed. If it is missing, run: sudo apt-get install python3-pip', 0)
   end
   local missing, reasons = missing_from(bundle)
   if #missing > 0 then
      error(('%s did not load from %s%s'):format(table.concat(missing, ', '), folder, table.concat(reasons)), 0)
   end
end

---@param only? 'nvrtc'
return function(only)
   if only and only ~= 'nvrtc' then error(("fetch-cuda takes 'nvrtc' or nothing, not '%s'"):format(only), 0) end
   for _, bundle in ipairs(only and { BUNDLES[1] } or BUNDLES) do
      if #missing_from(bundle) > 0 then fetch(bundle) end
   end
   print(only and 'NVRTC is installed' or "NVIDIA's libraries are installed")
end
