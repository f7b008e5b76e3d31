-- Poses a machine with NVIDIA's driver and libraries, for a process of its own. Kernels do not run there.
local assert = require 'luassert'
local ffi = require 'ffi'
local child = require 'spec.support.child'
local shell = require 'spec.support.shell'

local stand_in = {}

local SOURCES, BUILT = shell.root .. '/spec/support/stand_in/', shell.root .. '/build/stand_in/'

local SETTINGS = {
   cards = 'STAND_IN_CARDS', -- their architectures, as '75,120'; by default '90'
   driver = 'STAND_IN_DRIVER', -- its CUDA, as 12040; by default 13000
   mebibytes = 'STAND_IN_MEBIBYTES', -- of each card; by default 16384
   busy = 'STAND_IN_BUSY', -- the number of a card that does not open
   lag = 'STAND_IN_LAG', -- 1 if events are not passed until the host waits
   answer = 'STAND_IN_ANSWER', -- the 64 bits that really compiled kernels report and downloads give, as a mask's count
   call_nodes = 'STAND_IN_CALL_NODES', -- how many nodes of a graph a library's call becomes; by default 1
   fail = 'STAND_IN_FAIL', -- a call that always fails, and its status, as 'cuInit:803'
}

ffi.cdef 'int getpid(void);'

local built = {}

-- Builds once in a process, and by renaming, since other processes may be using the last build.
local function build(path, soname, source, ...)
   if not built[path] then
      paths.mkdir(paths.dirname(path))
      local fresh = ('%s/fresh-%d'):format(paths.dirname(path), ffi.C.getpid())
      local output, status = shell.run {
         'cc', '-shared', '-fPIC', '-pthread', '-Wall', '-Werror', '-Wl,-soname,' .. soname, '-o', fresh, source, ...
      }
      assert.equal(0, status, output)
      built[path] = assert(os.rename(fresh, path))
   end
   return paths.dirname(path)
end

local function driver_folder() return build(BUILT .. 'driver/libcuda.so.1', 'libcuda.so.1', SOURCES .. 'driver.c') end

-- The folder of one library, such as 'nvrtc 12.4.0', or 'cuda 1.0.0' for the toolkit's stub. `file` renames it.
function stand_in.library(description, file)
   local stem, major, minor, patch = description:match '^(%a+) (%d+)%.(%d+)%.(%d+)$'
   local soname = ('lib%s.so.%s'):format(stem, major)
   local path = ('%s%s-%s.%s.%s%s/%s'):format(BUILT, stem, major, minor, patch, file or '', file or soname)
   local source = SOURCES .. (stem == 'nccl' and 'nccl.c' or 'library.c')
   return build(path, soname, source, '-D' .. stem, '-DMAJOR=' .. major, '-DMINOR=' .. minor,
      '-DPATCH=' .. patch, stem ~= 'cuda' and driver_folder() .. '/libcuda.so.1' or nil)
end

-- The folders of several, as a search path.
function stand_in.libraries(...)
   local folders = {}
   for position, description in ipairs { ... } do folders[position] = stand_in.library(description) end
   return table.concat(folders, ':')
end

-- Runs a command, given as words, on a machine. Returns all that it printed, and its exit status.
--
-- A machine has any of SETTINGS, and:
--   libraries      RCUTORCH_CUDA_LIBS; by default stand-ins for all of CUDA 13, whose NVRTC takes no time
--   real_compiler  true to leave NVRTC out of that default, so that launches are checked against what kernels need
--   system         folders to put first on the library path
--   variables      any others, by name
function stand_in.command(words, machine)
   local output, status
   shell.in_folder(function(folder)
      local maths = { 'cublas 13.0.0', 'cufft 12.0.0', 'cusolver 12.0.0', 'cudnn 9.19.13' }
      local function before_own(name, folders) return folders .. ':' .. (os.getenv(name) or folder) end
      local variables = { RCUTORCH_DEVICE = 'auto' }
      variables.LD_LIBRARY_PATH = (machine.system or folder) .. ':' .. driver_folder()
      if machine.real_compiler then
         variables.LD_LIBRARY_PATH = before_own('LD_LIBRARY_PATH', variables.LD_LIBRARY_PATH)
         variables.RCUTORCH_CUDA_LIBS = before_own('RCUTORCH_CUDA_LIBS', stand_in.libraries(unpack(maths)))
      else
         variables.RCUTORCH_CUDA_LIBS = machine.libraries or stand_in.libraries('nvrtc 13.0.0', unpack(maths))
         -- What the stand-in NVRTC makes must never get into the user's cache.
         variables.RCUTORCH_CACHE, variables.XDG_DATA_HOME = folder, folder
      end
      for key, name in pairs(SETTINGS) do variables[name] = machine[key] end
      for name, value in pairs(machine.variables or {}) do variables[name] = value end
      local line = { 'env' }
      for name, value in pairs(variables) do line[#line + 1] = name .. '=' .. value end
      for _, word in ipairs(words) do line[#line + 1] = word end
      output, status = shell.run(line)
   end)
   return output, status
end

-- What a child's source has as `driver`. A name is that of a call or of a kernel, or 'PTX' or 'CUBIN' for modules.
local PRELUDE = [[
   local driver = {}
   do
      local ffi = require 'ffi'
      ffi.cdef 'long stand_in_calls(const char*); long stand_in_live(int);'
      ffi.cdef 'void stand_in_fail(const char*, int, long, long); unsigned stand_in_digest();'
      local C, KINDS = ffi.load 'libcuda.so.1', {
         pinned = 1, device = 2, streams = 3, events = 4, textures = 5, graphs = 6, executables = 7,
      }
      function driver.calls(name) return tonumber(C.stand_in_calls(name)) end
      -- Bytes, or a number of handles.
      function driver.live(kind) return tonumber(C.stand_in_live(KINDS[kind])) end
      -- Of the launches and products that have run since it was last asked. Kernels' arguments need the real compiler.
      function driver.digest() return C.stand_in_digest() end
      -- Lets `after` more calls pass, by default none, and fails the next `times`, by default one.
      function driver.fail(name, status, after, times) C.stand_in_fail(name, status, after or 0, times or 1) end
   end
]]

-- As `child.run`, on a machine. The stand-in must find no fault, unless the machine `expects_complaints`: then they
-- are among the lines.
function stand_in.run(source, machine)
   machine = machine or {}
   local output, status = stand_in.command(child.command(PRELUDE .. source), machine)
   assert.equal(0, status, output)
   assert(machine.expects_complaints or not output:find 'stand%-in: ', output)
   local lines = {}
   for line in output:gmatch '[^\n]+' do lines[#lines + 1] = line:match '^> (.*)' or line:match '^stand%-in: (.*)' end
   return lines
end

return stand_in
