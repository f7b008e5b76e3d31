local shell = require 'spec.support.shell'

local function assert_has(text, output) assert.matches(text, output, 1, true) end

local ROCKSPEC = [==[
package, version = 'toy', '%s'
source = { url = 'git+file://%s' }
dependencies = { 'torch >= 7.0', 'nn', 'own', %s }
build = {
   type = 'command',
   build_command = [[cmake -S . -B build -DCMAKE_PREFIX_PATH="$(LUA_BINDIR)/.." -DCMAKE_INSTALL_PREFIX="$(PREFIX)"]],
   install_command = 'cd build && $(MAKE) install',
}
]==]

local CMAKE = [[
CMAKE_MINIMUM_REQUIRED(VERSION 2.6 FATAL_ERROR)
PROJECT(toy NONE)
FIND_PACKAGE(Torch REQUIRED)
FILE(GLOB luasrc *.lua)
ADD_TORCH_PACKAGE(toy "%s" "${luasrc}" "A toy")
]]

-- Calls `use` with the checkout of a package, and the command in a home of its own. The one server is a folder.
local function with_package(options, use)
   shell.in_folder(function(home)
      local checkout, server = home .. "/it's here", home .. '/server'
      for _, folder in ipairs { checkout .. '/rocks', server, home .. '/.luarocks' } do paths.mkdir(folder) end
      shell.write(server .. '/manifest', 'repository, modules, commands = {}, {}, {}')
      shell.write(home .. '/.luarocks/config-5.1.lua', 'rocks_provided = { own = "1.0-1" }')
      shell.write(checkout .. '/init.lua', "require 'nn' return nn.Linear(2, 3).weight:nElement()")
      shell.write(checkout .. '/CMakeLists.txt', CMAKE:format(options.c_files or ''))
      for _, version in ipairs(options.versions or { 'scm-1' }) do
         local text = ROCKSPEC:format(version, home .. '/source', options.needs or '')
         shell.write(('%s/rocks/toy-%s.rockspec'):format(checkout, version), text)
      end
      local commit = 'git init -q && git add . && git -c user.name=a -c user.email=a commit -qm a'
         .. ' && ln -s "$PWD" ../source'
      assert.equal(0, select(2, shell.run({ 'sh', '-c', commit }, checkout)))
      use(checkout, function(...)
         local unset = 'unset XDG_CONFIG_HOME LUAROCKS_CONFIG LUAROCKS_CONFIG_5_1; exec "$@"'
         local words = { 'env', 'HOME=' .. home, 'sh', '-c', unset, '-', shell.rcutorch, ... }
         if ... == 'install' then table.insert(words, '--only-server=' .. server) end
         return shell.run(words, home)
      end)
   end)
end

describe('rcutorch install', function()
   for kind, wanted in pairs {
      checkout = function(checkout) return checkout end,
      ['git URL'] = function(checkout) return 'file://' .. checkout end,
      rockspec = function() return 'source/rocks/toy-scm-1.rockspec' end,
   } do
      it(('takes the %s of a package that asks for torch and nn'):format(kind), function()
         with_package({}, function(checkout, rcutorch)
            local output, status = rcutorch('install', wanted(checkout))
            assert.equal(0, status, output)
            assert.same({ '6\n', 0 }, { rcutorch('-e', "print((require 'toy'))") })
         end)
      end)
   end

   it('chooses the latest rockspec', function()
      with_package({ versions = { '1.9-1', '1.10-1' } }, function(checkout, rcutorch)
         assert_has('toy 1.10-1 is now installed', (rcutorch('install', checkout)))
      end)
   end)

   it('says why it cannot', function()
      for reason, options in pairs {
         ['toy has C or CUDA source'] = { c_files = 'init.c' },
         ['dependency absent'] = { needs = "'absent'" },
         ['there is no rockspec'] = { versions = {} },
      } do
         with_package(options, function(checkout, rcutorch)
            local output, status = rcutorch('install', checkout)
            assert_has(reason, output)
            assert.equal(1, status)
         end)
      end
   end)
end)
