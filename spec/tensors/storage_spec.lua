local ffi = require 'ffi'
local child = require 'spec.support.child'
local shell = require 'spec.support.shell'
local support = require 'spec.support'

local assert_error = support.assert_error

local BYTES = {
   Byte = 1, Char = 1, Short = 2, Int = 4, Long = 8, Half = 2, BFloat16 = 2,
   Float = 4, Double = 8, ZFloat = 8, ZDouble = 16,
}

support.each_class('all', function(class)
   local S, T = class.Storage, class.Tensor
   local function holds(expected, storage) assert.same(expected, support.reals(storage)) end

   describe('torch.' .. class.stem .. 'Storage', function()
      it('is made from nothing, a size or a table', function()
         assert.same({ 0, 0, 5, 5 }, { S():size(), #S {}, S(5):size(), #S.new(5) })
         holds({ 1, 2, 3 }, S { 1, 2, 3 })
         assert.equal('torch.' .. class.stem .. 'Storage', torch.type(S()))
         assert.equal(BYTES[class.type], S():elementSize())
         assert.is_true(torch.isStorage(S()) and not torch.isTensor(S()))
      end)

      it('is read, written and filled', function()
         local s = S(3)
         assert.is_true(rawequal(s, s:fill(4)))
         s[2] = 7
         holds({ 4, 7, 4 }, s)
         assert.equal(7, class.complex and s[2].re or s[2])
         for _, index in ipairs { 0, 4, -1 } do
            assert_error('out of bounds', function() return s[index] end)
            assert_error('out of bounds', function() s[index] = 1 end)
         end
      end)

      it('keeps its elements, its tensors and its windows when it is resized', function()
         local s = S { 1, 2, 3 }
         local x, window = T(s, 2, 2), S(s, 2)
         s:resize(100000)[3] = 9
         holds({ 2, 9 }, x)
         holds({ 2, 9 }, window)
         holds({ 1, 2 }, s:resize(2))
         assert_error('shrunk', x.totable, x)
         assert_error('shrunk', window.fill, window, 0)
      end)

      it('has windows, which share its elements and have a fixed size', function()
         local s = S { 1, 2, 3, 4, 5 }
         local window = S(s, 2, 3)
         S(window, 2):fill(0)
         holds({ 1, 2, 0, 0, 5 }, s)
         assert_error('not resizable', window.resize, window, 2)
         assert_error('offset out of bounds', S, s, 6)
         assert_error('size out of bounds', S, s, 4, 3)
         s:free()
         collectgarbage()
         holds({ 2, 0, 0 }, window)
      end)

      it('copies from storages of any class with as many elements', function()
         holds({ 1, 2 }, S(2):copy(torch.ShortStorage { 1, 2 }))
         holds({ 3, 4 }, S(2):copy(torch.CudaStorage { 3, 4 }))
         assert_error('sizes do not match', S.copy, S(2), S(3))
      end)

      it('views the memory at a pointer', function()
         local owner = S { 1, 2, 3 }
         for _, pointer in ipairs { owner:data() + 1, tonumber(torch.data(owner, true)) + BYTES[class.type] } do
            holds({ 2, 3 }, S(2, pointer))
         end
         S(1, owner:data()):fill(8)
         holds({ 8, 2, 3 }, owner)
         assert_error('null', S, 2, 0)
      end)

      it('refuses an address without memory, and a pointer to another type', function()
         local owner = S { 1, 2, 3 }
         assert_error('not 32 elements at 0x20', S, 32, 32)
         assert_error('is an address', S, 2 ^ 50, owner:data())
         local other = ffi.cast(class.type == 'Int' and 'float*' or 'const int*', owner:data())
         assert_error('cannot lie at a', S, 1, other)
         holds({ 1 }, S(1, ffi.cast('void*', other)))
      end)
   end)
end)

describe('a storage', function()
   it('keeps an FFI array alive, or a pointer and its owner, for as long as a tensor uses it', function()
      -- In a process of its own, since busted keeps whatever is given to `ffi.typeof`. So may a compiled trace.
      assert.same({ 'true true 21 10', 'false true' }, child.run [[
         jit.off()
         local ffi, alive, views = require 'ffi', { true, true }, {}
         local function collect() for _ = 1, 5 do collectgarbage() end end
         coroutine.wrap(function()
            local array, owner = ffi.new('float[?]', 3, 7), ffi.new('float[2][2]', { { 1, 2 }, { 3, 4 } })
            ffi.gc(array, function() alive[1] = false end)
            ffi.gc(owner, function() alive[2] = false end)
            views[1] = torch.FloatTensor(torch.FloatStorage(3, array))
            views[2] = torch.FloatTensor(torch.FloatStorage(4, ffi.cast('void*', owner), owner))
         end)()
         collect()
         coroutine.wrap(function() say(alive[1], alive[2], views[1]:sum(), views[2]:sum()) end)()
         views[1] = nil
         collect()
         say(alive[1], alive[2])
      ]])
      assert_error('has 12 bytes, too few for 4', torch.FloatStorage, 4, ffi.new 'float[3]')
      assert_error('cannot lie at a', torch.FloatStorage, 1, ffi.new 'double[3]')
   end)

   it('refuses sizes that cannot be', function()
      assert_error('negative', torch.FloatStorage, -1)
      assert_error('out of range', torch.FloatStorage, 0 / 0)
      assert_error('overflows', torch.FloatStorage, 2 ^ 62)
      assert_error('out of memory', torch.FloatStorage, 2 ^ 53)
      assert_error('not a number', torch.FloatStorage, { 1, 'two' })
      local s = torch.CudaStorage { 1 }
      assert_error('out of memory', s.resize, s, 2 ^ 53)
      assert.same({ 1 }, s:totable())
   end)

   it('of bytes converts to and from a string', function()
      for _, S in ipairs { torch.ByteStorage, torch.CharStorage, torch.CudaByteStorage } do
         local s = S(9):string 'a\0z'
         assert.same({ 97, 0, 122 }, s:totable())
         assert.equal('a\0z', s:string())
         assert.equal('', s:string(''):string())
      end
      assert.is_nil(torch.FloatStorage.string)
   end)
end)

describe('a mapped storage', function()
   local function ints(...) return ffi.string(ffi.new('int[?]', select('#', ...), { ... }), 4 * select('#', ...)) end

   it('keeps its changes from the file unless it is shared', function()
      shell.in_folder(function(folder)
         local path = folder .. '/numbers'
         shell.write(path, ints(1, 2, 3))
         assert.same({ 0, 0 }, torch.IntStorage(path, false, 2):fill(0):totable())
         assert.same({ 1, 2, 3 }, torch.IntStorage(path):totable())
         torch.IntStorage(path, true)[2] = 70000
         assert.equal(ints(1, 70000, 3), shell.read(path))
      end)
   end)

   it('makes or lengthens the file only when it is shared', function()
      shell.in_folder(function(folder)
         local path = folder .. '/numbers'
         assert_error(path, torch.IntStorage, path)
         torch.IntStorage(path, true, 1):fill(5)
         assert_error('holds 1 elements', torch.IntStorage, path, false, 2)
         local s = torch.IntStorage(path, true, 2)
         assert.equal(ints(5, 0), shell.read(path))
         assert_error('not resizable', s.resize, s, 3)
         assert_error('cannot be mapped', torch.CudaIntStorage, path)
      end)
   end)

   it('in shared memory is seen by others until it goes', function()
      shell.in_folder(function(folder)
         local name = 'rcutorch_' .. paths.basename(folder)
         local s = torch.IntStorage(name, true, 2, true):fill(6)
         assert.equal(ints(6, 6), shell.read('/dev/shm/' .. name))
         s:free()
         assert.is_false(paths.filep('/dev/shm/' .. name))
      end)
   end)
end)
