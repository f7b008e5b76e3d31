rockspec_format = '3.0'
package = 'rcutorch'
version = 'scm-1'

-- `luarocks make` builds the checkout as it is. For the commands that clone, `make rock` fills in its git URL.
source = {
   url = 'git+file://.',
}

description = {
   summary = "Torch7 and cutorch tensors for LuaJIT, on today's GPUs",
   detailed = [[
      One module, written in Rust, that stands in for Torch7, cutorch, ztorch, z-cutorch and npy4th.
      It needs LuaJIT to run and Rust to build, and no CUDA toolkit.
   ]],
   license = 'BSD-3-Clause',
}

supported_platforms = { 'linux' }
dependencies = { 'lua == 5.1' }

build = {
   type = 'command',
   build_command = 'make build',
   install = {
      lib = { rcutorch = 'build/lib/lua/5.1/rcutorch.so' },
      bin = { rcutorch = 'build/bin/rcutorch', th = 'build/bin/rcutorch' },
   },
   copy_directories = { 'docs', 'examples', 'types' },
}
