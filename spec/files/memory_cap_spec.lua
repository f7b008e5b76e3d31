local ffi = require 'ffi'
local files = require 'spec.support.files'

local path = files.scratch(before_each, after_each)

local function little(number) return ffi.string(ffi.new('int32_t[1]', number), 4) end

-- A file that starts with these bytes and goes on with a gigabyte of zeros, which take no room.
local function sparse(bytes)
   files.shell('truncate -s +1G ' .. files.write(path 'file', bytes))
   return path 'file'
end

describe('under a cap on memory', function()
   local cases = {
      ['a line'] = function() return ("torch.DiskFile(%q):readString '*l'"):format(sparse '') end,
      ['the rest of a file'] = function() return ("torch.DiskFile(%q):readString '*a'"):format(sparse '') end,
      ['a t7 string'] = function() return ('torch.load(%q)'):format(sparse(little(2) .. little(2 ^ 30))) end,
      ['a t7 of small tensors'] = function()
         local list = {}
         for i = 1, 3e4 do list[i] = torch.ByteTensor { 1 } end
         torch.save(path 'file', list)
         return ('torch.load(%q)'):format(path 'file')
      end,
      ['a safetensors header'] = function()
         local header = ('{"x":{"dtype":"U8","shape":[%s1],"data_offsets":[0,1]}}'):format(('1,'):rep(5e6))
         files.write(path 'file', little(#header) .. little(0) .. header)
         return ('rcutorch.loadsafetensors(%q)'):format(path 'file')
      end,
      ['strings for an npz'] = function()
         return ("local s = ('x'):rep(2 ^ 20) rcutorch.savenpz(%q, { x = { %s } })"):format(path 'file', ('s,'):rep(99))
      end,
   }
   for name, source in pairs(cases) do
      it('too much in ' .. name .. ' is an error', function()
         local script = ([[
            local taken = io.open('/proc/self/status'):read('*a'):match 'VmSize:%%s*(%%d+)'
            local ffi = require 'ffi'
            ffi.cdef 'int setrlimit(int, const long*);'
            local RLIMIT_AS, bytes = 9, taken * 1024 + 2 ^ 23
            assert(ffi.C.setrlimit(RLIMIT_AS, ffi.new('long[2]', bytes, bytes)) == 0)
            print(pcall(function() %s end))]]):format(source())
         local output = files.run(path 'script', script, 'RCUTORCH_DEVICE=host')
         assert.matches('^false\t.*out of memory', (output:gsub('not enough', 'out of')))
      end)
   end
end)
