-- `rcutorch install`: has LuaRocks install a Torch7 package, telling it that torch, nn and their kin are there.
local files = require 'rcutorch.files'
local shell = require 'rcutorch.command.shell'

local quoted = shell.quoted

local LUAROCKS = 'luarocks --lua-version 5.1'

---Rocks that packages ask for and that we stand in for, besides the folders of lua/. LuaJIT has its own `ffi`, and
---sundown only colours the messages of argcheck, which does without it.
local PROVIDED = { 'torch', 'cutorch', 'npy4th', 'luaffi', 'sundown' }

---What `FIND_PACKAGE(Torch)` finds. LuaRocks takes the modules from `lua` under the prefix that it gives CMake.
local TORCH_CONFIG = [[
set(Torch_INSTALL_PREFIX "${CMAKE_INSTALL_PREFIX}")
set(Torch_INSTALL_BIN_SUBDIR bin)
set(Torch_INSTALL_LUA_PATH_SUBDIR lua)
set(Torch_INSTALL_LUA_CPATH_SUBDIR lib)

function(add_torch_package name c_files lua_files)
  if(NOT c_files STREQUAL "")
    message(FATAL_ERROR "${name} has C or CUDA source, and rcutorch runs only Torch7 packages that are pure Lua")
  endif()
  install(FILES ${lua_files} DESTINATION "lua/${name}")
endfunction()
]]

---@param path string
---@param text string
local function write(path, text)
   local file = assert(io.open(path, 'w'))
   assert(file:write(text))
   assert(file:close())
end

---@return string settings of LuaRocks: the user's own, and what is provided
local function settings()
   local file = io.open(shell.output(LUAROCKS .. ' config --user-config 2>/dev/null'))
   local lines = { file and file:read '*a' or '', 'rocks_provided = rocks_provided or {}' }
   if file then file:close() end
   local provided = { unpack(PROVIDED) }
   for name in pairs(files) do provided[#provided + 1] = name:match '^([^/]*)/init%.lua$' end
   for _, name in ipairs(provided) do table.insert(lines, ('rocks_provided[%q] = "scm-1"'):format(name)) end
   return table.concat(lines, '\n')
end

---@param name string of a rockspec
---@return string key by which later versions sort later, and `scm` last
local function rank(name)
   return name:find '%-scm%-' and '~' or (name:gsub('%d+', function(number) return ('%9s'):format(number) end))
end

---@param folder string a package's checkout
---@return string rockspec of its latest version
local function rockspec_in(folder)
   local best, best_rank = nil, ''
   for _, place in ipairs { '.', 'rocks', 'rockspec', 'rockspecs' } do
      for _, name in ipairs(paths.dirp(folder .. '/' .. place) and paths.dir(folder .. '/' .. place) or {}) do
         local is_better = name:find '%.rockspec$' and rank(name) > best_rank
         if is_better then best, best_rank = place .. '/' .. name, rank(name) end
      end
   end
   if not best then error(('there is no rockspec in %s'):format(folder), 0) end
   return best
end

---@param own string the command's tree
---@return string tree that one if LuaRocks keeps it and we may write there, or else the user's
local function default_tree(own)
   local manifest = io.open(own .. '/lib/luarocks/rocks-5.1/manifest', 'r+')
   return manifest and manifest:close() and own or paths.home .. '/.luarocks'
end

---@param wanted string
---@param scratch string a folder
---@return string? checkout if it is one, or a git URL
local function checkout_of(wanted, scratch)
   if paths.dirp(wanted) then return wanted end
   if not wanted:find '^[%w+@.-]+:' or wanted:find '%.rock$' or wanted:find '%.rockspec$' then return nil end
   local clone = ('git clone --quiet --depth 1 -- %s %s/source'):format(quoted(wanted), quoted(scratch))
   return shell.run(clone) and scratch .. '/source' or error(('git could not clone %s'):format(wanted), 0)
end

---@param scratch string a folder
---@param tree string
---@param wanted string
---@param ... string
local function install(scratch, tree, wanted, ...)
   write(scratch .. '/TorchConfig.cmake', TORCH_CONFIG)
   write(scratch .. '/settings.lua', settings())
   local checkout = checkout_of(wanted, scratch)
   local words = {
      'cd', quoted(paths.concat(checkout or '.')), '&&',
      'LUAROCKS_CONFIG_5_1=' .. quoted(scratch .. '/settings.lua'), 'Torch_DIR=' .. quoted(scratch),
      -- CMake 4 refuses the versions that these packages ask for.
      'CMAKE_POLICY_VERSION_MINIMUM=3.5',
      -- Their rockspecs name git:// URLs, which hosts have stopped serving.
      [[GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }'url.https://.insteadOf=git://'"]],
      LUAROCKS, '--tree', quoted(tree), checkout and 'make' or 'install',
      quoted(checkout and rockspec_in(checkout) or wanted),
   }
   for _, option in ipairs { ... } do table.insert(words, quoted(option)) end
   if not shell.run(table.concat(words, ' ')) then error(('LuaRocks could not install %s'):format(wanted), 0) end
end

---@param host rcutorch.Host
---@param ... string the name of a rock, a rock or rockspec, a checkout or a git URL; then arguments for LuaRocks
return function(host, ...)
   if shell.output 'command -v luarocks' == '' then error('luarocks is missing: install the package luarocks', 0) end
   local scratch = shell.output 'mktemp -d'
   if not paths.dirp(scratch) then error('there is no folder for temporary files', 0) end
   local finished, problem = pcall(install, scratch, default_tree(host.tree), ...)
   paths.rmall(scratch, 'yes')
   if not finished then error(problem, 0) end
end
