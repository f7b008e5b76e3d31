-- Measures what no library can beat on this machine. Prints `floor/name<TAB>value`.
-- usage: rcutorch floors.lua
package.path = (arg[0]:match '^(.*)/' or '.') .. '/../?.lua;' .. package.path

local ffi = require 'ffi'
local rcutorch = require 'rcutorch'
local timing = require 'bench.timing'

ffi.cdef [[
int cuModuleLoadData(void** module, const char* image);
int cuModuleGetFunction(void** function, void* module, const char* name);
int cuLaunchKernel(void* function, int, int, int, int, int, int, int, void* stream, void** arguments, void** extra);
int cuMemcpyDtoDAsync_v2(void* target, void* source, size_t bytes, void* stream);
int cuCtxSynchronize(void);
]]
local driver = ffi.load 'libcuda.so.1'

---@param count integer
---@param run function
---@return number seconds per call, the median of five batches
local function measure(count, run) return timing.median(run, count, cutorch.synchronize) end

local function report(name, value) print(('floor/%s\t%.3f'):format(name, value)) end

rcutorch.setFusion(false)
local BYTES = 2 ^ 30
local source, target = torch.CudaByteTensor(BYTES):zero(), torch.CudaByteTensor(BYTES)
local from, to = source:data(), target:data()
local function copy() assert(driver.cuMemcpyDtoDAsync_v2(to, from, BYTES, nil) == 0) end
report('copy bytes per us', 2 * BYTES / measure(10, copy) / 1e6)

local pinned = cutorch.createCudaHostByteTensor(BYTES / 8):zero()
local part = target:narrow(1, 1, BYTES / 8)
report('link bytes per us', BYTES / 8 / measure(3, function() part:copyAsync(pinned) end) / 1e6)

local module, empty = ffi.new 'void*[1]', ffi.new 'void*[1]'
assert(driver.cuModuleLoadData(module, '.version 7.0\n.target sm_75\n.address_size 64\n.entry empty() { ret; }') == 0)
assert(driver.cuModuleGetFunction(empty, module[0], 'empty') == 0)
local function launch() assert(driver.cuLaunchKernel(empty[0], 1, 1, 1, 32, 1, 1, 0, nil, nil, nil) == 0) end
report('launch us', measure(5000, launch) * 1e6)
report('launch and wait us', measure(2000, function() launch(); driver.cuCtxSynchronize() end) * 1e6)
