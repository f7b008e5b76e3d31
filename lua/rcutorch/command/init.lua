-- The `rcutorch` and `th` command, which crates/command starts: its subcommands, or else a script or the prompt.
local rcutorch = require 'rcutorch.module'

---What the program gives this code.
---@class rcutorch.Host
---@field tree string the prefix that it is installed under
---@field path string the default of `package.path`
---@field cpath string
---@field tools string[] the names of LuaJIT's own Lua modules
---@field tool fun(name: string): string the source of one
---@field catch_interrupts fun(is_once: boolean) makes Ctrl-C an error. If `is_once`, a second one ends the process.
---@field defer_interrupts fun() makes it do nothing
---@field editor fun(complete: function): rcutorch.Editor

local USAGE = [[
Usage:
  rcutorch [OPTIONS] SCRIPT [ARGS]          run a Torch7 script; `th` is the same command
  rcutorch                                  the same, at a prompt
  rcutorch doctor                           check LuaJIT, the driver, the cards and NVIDIA's libraries
  rcutorch fetch-cuda [nvrtc]               fetch the NVIDIA libraries that are missing, or NVRTC alone
  rcutorch convert IN OUT                   copy the tensors of a .t7, .npz or .safetensors file into another
  rcutorch install PACKAGE [LUAROCKS ARGS]  install a pure-Lua Torch7 package: a rock, a checkout or a git URL
  rcutorch --help | --version

Options:
  -e CODE              run a statement
  -l NAME              require a module
  -i                   go on at the prompt
  -g, -gg              warn of each new or unknown global, or raise an error
  -a, -x               end in the prompt of the package async; show the page of gfx.js
  -                    read the script from the input
  -b, -j, -O, -v, -E   as for luajit

Environment:
  RCUTORCH_DEVICE      auto (default), cuda or host: where Cuda tensors compute
  RCUTORCH_CUDA_LIBS   folders to search first for NVIDIA's libraries, separated by colons
  RCUTORCH_CACHE       the folder for compiled kernels
  RCUTORCH_TRUST_CODE  1 lets the functions in t7 files run
]]

---@class rcutorch.Subcommand
---@field least integer arguments
---@field most number
---@field run fun(host: rcutorch.Host, ...: string): integer? gives the exit status, if that is not 0

local help = { least = 0, most = 0, run = function() io.write(USAGE) end }

---@param name string
---@return function
local function from_file(name)
   return function(_, ...) return require('rcutorch.command.' .. name)(...) end
end

---@type table<string, rcutorch.Subcommand>
local SUBCOMMANDS = {
   ['-h'] = help,
   ['--help'] = help,
   ['--version'] = { least = 0, most = 0, run = function() print('rcutorch ' .. rcutorch.version) end },
   convert = { least = 2, most = 2, run = from_file 'convert' },
   doctor = { least = 0, most = 0, run = from_file 'doctor' },
   ['fetch-cuda'] = { least = 0, most = 1, run = from_file 'fetch_cuda' },
   install = { least = 1, most = math.huge, run = function(...) require 'rcutorch.command.install'(...) end },
}

---@param words string[] the command's arguments, with its name at 0
---@param host rcutorch.Host
---@return integer status 1 for a failure, 2 for a misuse
local function run(words, host)
   if not SUBCOMMANDS[words[1]] then return require 'rcutorch.command.interpreter'(words, host, USAGE) end
   local subcommand = (words[2] == '--help' or words[2] == '-h') and help or SUBCOMMANDS[words[1]]
   if subcommand ~= help and (#words - 1 < subcommand.least or #words - 1 > subcommand.most) then
      io.stderr:write(('rcutorch: wrong number of arguments for %s\n%s'):format(words[1], USAGE))
      return 2
   end
   local finished, status = pcall(subcommand.run, host, unpack(words, 2))
   if finished then return status or 0 end
   io.stdout:flush()
   io.stderr:write(('rcutorch: %s\n'):format(status))
   return 1
end

return { run = run }
