-- `rcutorch fetch-cuda`: has pip unpack NVIDIA's wheels into a folder where the module looks for them.
local native = require 'rcutorch.native'

---Each bundle gets a folder of its own, since pip replaces all that a folder holds.
local BUNDLES = {
   { folder = 'compiler', provides = { NVRTC = true }, extras = 'nvrtc' },
   {
      folder = 'maths', provides = { cuBLAS = true, cuFFT = true, cuSOLVER = true },
      extras = 'cublas,cufft,cusolver,cusparse,nvjitlink',
   },
}

---@param word string
---@return string word for the shell
local function quoted(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

---@param bundle table
---@return string[] names of its libraries that do not load
local function missing_from(bundle)
   local names = {}
   for _, library in ipairs(native.cuda_libraries()) do
      if bundle.provides[library.name] and not library.version then table.insert(names, library.name) end
   end
   return names
end

---@param bundle table
local function fetch(bundle)
   -- A driver runs the code of any toolkit of its own major version.
   local release = (native.driver_version() or math.huge) < 13000 and '12.9' or '13.0'
   local folder = native.fetched_libraries_folder() .. '/' .. bundle.folder
   local command = ('python3 -m pip install --disable-pip-version-check --upgrade --only-binary :all: --target %s %s')
      :format(quoted(folder), quoted(('cuda-toolkit[%s]==%s.*'):format(bundle.extras, release)))
   print(command)
   io.flush()
   local status = os.execute(command)
   if status ~= 0 and status ~= true then
      error('pip failed. If it is missing, run: sudo apt-get install python3-pip', 0)
   end
   local missing = missing_from(bundle)
   if #missing > 0 then error(('%s did not load from %s'):format(table.concat(missing, ', '), folder), 0) end
end

---@param only? 'nvrtc'
return function(only)
   if only and only ~= 'nvrtc' then error(("fetch-cuda takes 'nvrtc' or nothing, not '%s'"):format(only), 0) end
   for _, bundle in ipairs(only and { BUNDLES[1] } or BUNDLES) do
      if #missing_from(bundle) > 0 then fetch(bundle) end
   end
   print(only and 'NVRTC is installed' or "NVIDIA's libraries are installed")
end
