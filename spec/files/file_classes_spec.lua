local files = require 'spec.support.files'
local support = require 'spec.support'

local path = files.scratch(before_each, after_each)

-- Each opens a file for reading and writing that holds these bytes.
local OPENERS = {
   DiskFile = function(bytes) return torch.DiskFile(files.write(path 'file', bytes), 'rw') end,
   MemoryFile = function(bytes) return torch.MemoryFile(torch.CharStorage():string(bytes .. '\0')) end,
}

local function contents(file) return file:seek(1):readString '*a' end

for name, open in pairs(OPENERS) do
   describe(name, function()
      it('starts in ASCII mode, spaced and pedantic', function()
         local file = open ''
         assert.equal('torch.' .. name, torch.type(file))
         assert.is_true(torch.isTypeOf(file, 'torch.File'))
         assert.same({ false, true, false, false, true, true, true }, {
            file:isBinary(), file:isAutoSpacing(), file:isQuiet(), file:hasError(), file:isReadable(),
            file:isWritable(), file:isReferenced(),
         })
         assert.matches('^torch.' .. name .. '.* %[status: open %-%- mode:? rw%]$', tostring(file))
      end)

      it("writes numbers as C's printf does, and bytes as they are", function()
         local file = open ''
         file:writeInt(3.9)
         file:writeLong(9007199254740993LL)
         file:writeBool(true)
         assert.equal(3, file:writeFloat(torch.FloatStorage { 0.1, 1e10, -math.huge }))
         file:writeDouble(0.1)
         file:writeShort(torch.ShortStorage())
         file:writeByte(torch.ByteStorage { 65, 66 })
         file:noAutoSpacing():writeShort(torch.ShortStorage { 1, -2 })
         local expected = '3\n9007199254740993\n1\n0.100000001 1e+10 -inf\n0.10000000000000001\nAB\n1-2'
         assert.equal(expected, contents(file))
      end)

      it("reads numbers as C's scanf does", function()
         local file = open ' +12\r\n\t-3.5e2,.5 INF -Infinity -nan 7.25\nxy\n1-2\n9007199254740993'
         assert.equal(12, file:readInt())
         assert.equal(-350, file:readDouble())
         assert.equal((','):byte(), file:readChar())
         support.assert_equal({ 0.5, math.huge, -math.huge, 0 / 0 }, file:readFloat(4))
         assert.same({ 7, 0.25, 'xy' }, { file:readShort(), file:readFloat(), file:readByte(2):string() })
         local storage = torch.IntStorage(2)
         assert.equal(2, file:readInt(storage))
         assert.same({ 1, -2 }, storage:totable())
         assert.is_true(file:readLong(1):data()[0] == 9007199254740993LL)
      end)

      it('has either byte order and either size of long', function()
         local file = open(''):binary()
         file:writeShort(258)
         file:bigEndianEncoding():writeShort(258)
         file:writeFloat(torch.FloatStorage { 1, -2 })
         file:longSize(4):writeLong(torch.LongStorage { -2, 258 })
         file:littleEndianEncoding():longSize(0):writeLong(1)
         assert.equal('\2\1\1\2' .. '\63\128\0\0\192\0\0\0' .. '\255\255\255\254\0\0\1\2' .. '\1\0\0\0\0\0\0\0',
            contents(file))
         assert.equal(258, file:seek(1):readShort())
         assert.equal(258, file:bigEndianEncoding():readShort())
         assert.same({ 1, -2 }, file:readFloat(2):totable())
         assert.same({ -2, 258 }, file:longSize(4):readLong(2):totable())
         assert.equal(1, file:nativeEndianEncoding():longSize(8):readLong())
         assert.is_true(file.isLittleEndianCPU() and not file:isBigEndianCPU())
      end)

      it('keeps its place around a long storage, even one that it has just written', function()
         local file, text = open(''):binary(), ('0123456789a'):rep(300001)
         file:writeString '<'
         file:writeChar(torch.CharStorage():string(text))
         file:writeString '>'
         assert.equal(60, file:seek(1):readChar())
         assert.is_true(file:readChar(#text):string() == text)
         assert.same({ #text + 2, '>' }, { file:position(), file:readString '*a' })
      end)

      it('reads lines, seeks, and writes over its middle', function()
         local file = open 'one\n\ntwo'
         assert.equal('one', file:readString '*l')
         assert.equal('', file:readString '*line')
         assert.equal(1, file:writeString 'T')
         assert.equal('wo', file:readString '*l')
         support.assert_error('read 0 blocks instead of 1', file.readString, file, '*l')
         assert.equal('one\n\nTwo', contents(file))
         assert.equal(9, file:seek(2):seekEnd():position())
         support.assert_error('greater than 0', file.seek, file, 0)
         support.assert_error("'*a' or '*l'", file.readString, file, '*n')
      end)

      it('raises on a short read, or only notes it when quiet', function()
         local file = open('\1\0\2\0\3'):binary()
         support.assert_error('read 2 blocks instead of 3', file.readShort, file, 3)
         assert.is_true(file:hasError())
         support.assert_error('room for 2', file:seek(1).readShort, file, 2 ^ 50)
         assert.is_false(file:clearError():quiet():hasError())
         assert.same({ 1, 2 }, file:readShort(2 ^ 50):totable())
         assert.equal(2, file:seek(1):readShort(torch.ShortStorage(4)))
         assert.same({ 0, '', true }, { file:readInt(), file:readString '*a', file:hasError() })
      end)

      it('refuses misuse even when quiet', function()
         local file = open(''):quiet()
         support.assert_error('number, or IntStorage expected', file.writeInt, file, torch.FloatStorage(1))
         support.assert_error('nothing, number, or IntStorage expected', file.readInt, file, {})
         support.assert_error('negative', file.readInt, file, -1)
         support.assert_error('Invalid long size', file.longSize, file, 2)
         file:close()
         support.assert_error('attempt to use a closed file', file.readInt, file)
         support.assert_error('attempt to use a closed file', file.close, file)
         assert.matches('status: closed', tostring(file))
      end)
   end)
end

describe('DiskFile', function()
   it('keeps to its mode', function()
      local writer = torch.DiskFile(files.write(path 'file', 'old'), 'w')
      support.assert_error('write-only', writer.readInt, writer)
      writer:writeInt(1)
      writer:synchronize()
      assert.equal('1\n', files.read(path 'file'))
      local reader = torch.DiskFile(path 'file')
      support.assert_error('read-only', reader.writeInt, reader, 1)
      support.assert_error("should be 'r','w' or 'rw'", torch.DiskFile, path 'file', 'a')
      files.assert_refused('cannot open', torch.DiskFile, path 'missing')
      assert.is_nil(torch.DiskFile(path 'missing', 'r', true))
      assert.equal(1, torch.DiskFile(path 'created', 'rw'):seekEnd():position())
   end)

   it('follows a file that grows', function()
      local writer, reader = torch.DiskFile(path 'file', 'w'):noBuffer(), torch.DiskFile(path 'file', 'r', true)
      assert.equal('', reader:readString '*a')
      writer:writeString 'more'
      assert.equal('more', reader:readString '*a')
   end)

   it('loses nothing when a script exits without closing it', function()
      files.run(path 'script', ('torch.DiskFile(%q, "w"):writeInt(5) os.exit(0)'):format(path 'file'))
      assert.equal('5\n', files.read(path 'file'))
   end)
end)

describe('MemoryFile', function()
   it('shares its storage, which ends in a zero', function()
      local file = torch.MemoryFile()
      for _ = 1, 3 do file:writeString 'ab' end
      local storage = file:storage()
      assert.equal('ababab\0', storage:string())
      storage[1] = 65
      assert.equal('Ababab', contents(file))
      support.assert_error('unable to seek', file.seek, file, 8)
      support.assert_error('its own storage', file.writeChar, file, storage)
      storage:resize(2)
      support.assert_error('has it shrunk', contents, file)
   end)

   it('refuses other storages', function()
      support.assert_error('terminated by 0', torch.MemoryFile, torch.CharStorage { 1 })
      support.assert_error('terminated by 0', torch.MemoryFile, torch.CharStorage())
      support.assert_error('CharStorage expected', torch.MemoryFile, torch.IntStorage { 0 })
      assert.is_false(torch.MemoryFile(torch.CharStorage { 0 }, 'r'):isWritable())
      assert.is_false(torch.MemoryFile('w'):isReadable())
   end)
end)

describe('PipeFile', function()
   it('carries objects to and from a command', function()
      local x = torch.FloatTensor(400000):fill(2)
      x[400000] = 3
      local writer = torch.PipeFile('cat > ' .. path 'file', 'w'):binary()
      writer:writeObject(x)
      writer:close()
      local reader = torch.PipeFile('cat ' .. path 'file'):binary()
      assert.same({ 2, 3 }, reader:readObject():narrow(1, 399999, 2):totable())
      support.assert_error('unable to seek', reader.seek, reader, 1)
      assert.is_true(torch.isTypeOf(reader, 'torch.DiskFile'))
      reader:close()
      support.assert_error("should be 'r','w'", torch.PipeFile, 'cat', 'rw')
   end)
end)
