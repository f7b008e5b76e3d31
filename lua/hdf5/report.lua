-- Errors, warnings and traces, which all name the file and the path within it.
local builtin = require 'rcutorch.builtin'
local native = require 'rcutorch.native'

local report = { is_tracing = false }

---@param handle userdata
---@param path string
---@param problem string
---@return string
local function about(handle, path, problem) return ('%s: %s: %s'):format(native.hdf5_path(handle), path, problem) end

---@param handle userdata
---@param path string
---@param problem string
---@return any never
function report.fail(handle, path, problem) return builtin.raise(about(handle, path, problem)) end

---@param handle userdata
---@param path string
---@param problem string
function report.skip(handle, path, problem)
   io.stderr:write('Warning: ', about(handle, path, 'skipped: ' .. problem), '\n')
end

---@param handle userdata
---@param path string
---@param action string
function report.trace(handle, path, action)
   if report.is_tracing then io.stderr:write('hdf5: ', about(handle, path, action), '\n') end
end

return report
