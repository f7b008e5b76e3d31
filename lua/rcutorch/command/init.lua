-- The subcommands of `rcutorch`. Scripts do not pass through here: the launcher hands them to LuaJIT.
local rcutorch = require 'rcutorch.module'

local USAGE = [[
Usage:
  rcutorch [LUAJIT OPTIONS] SCRIPT [ARGS]   run a script with torch, cutorch, paths, sys and xlua loaded
  rcutorch                                  the same, at a prompt
  rcutorch doctor                           check LuaJIT, the driver, the cards and NVIDIA's libraries
  rcutorch fetch-cuda [nvrtc]               fetch the NVIDIA libraries that are missing, or NVRTC alone
  rcutorch convert IN OUT                   copy the tensors of a .t7, .npz or .safetensors file into another
  rcutorch --help | --version

Environment:
  RCUTORCH_DEVICE      auto (default), cuda or host: where Cuda tensors compute
  RCUTORCH_CUDA_LIBS   folders to search first for NVIDIA's libraries, separated by colons
  RCUTORCH_CACHE       the folder for compiled kernels
  RCUTORCH_TRUST_CODE  1 lets the functions in t7 files run
]]

---@class rcutorch.Subcommand
---@field least integer arguments
---@field most integer
---@field run fun(...: string): integer? gives the exit status, if that is not 0

local help = { least = 0, most = 0, run = function() io.write(USAGE) end }

---@type table<string, rcutorch.Subcommand>
local SUBCOMMANDS = {
   ['-h'] = help,
   ['--help'] = help,
   ['--version'] = { least = 0, most = 0, run = function() print('rcutorch ' .. rcutorch.version) end },
   convert = { least = 2, most = 2, run = require 'rcutorch.command.convert' },
   doctor = { least = 0, most = 0, run = require 'rcutorch.command.doctor' },
   ['fetch-cuda'] = { least = 0, most = 1, run = require 'rcutorch.command.fetch_cuda' },
}

---@param words string[] a subcommand and its arguments
---@return integer status 1 for a failure, 2 for a misuse
local function run(words)
   local subcommand = (words[2] == '--help' or words[2] == '-h') and help or SUBCOMMANDS[words[1]]
   if subcommand ~= help and (#words - 1 < subcommand.least or #words - 1 > subcommand.most) then
      io.stderr:write(('rcutorch: wrong number of arguments for %s\n%s'):format(words[1], USAGE))
      return 2
   end
   local finished, status = pcall(subcommand.run, unpack(words, 2))
   if finished then return status or 0 end
   io.stdout:flush()
   io.stderr:write(('rcutorch: %s\n'):format(status))
   return 1
end

return { run = run }
