local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local path = files.scratch(before_each, after_each)

local was_trusting = rcutorch.getTrustCode()
before_each(function() rcutorch.setTrustCode(false) end)
after_each(function() rcutorch.setTrustCode(was_trusting) end)

local function ascii(...) return files.write(path 'lines.t7', table.concat({ ... }, '\n') .. '\n') end

local function trusting(load, ...)
   rcutorch.setTrustCode(true)
   local object = load(...)
   rcutorch.setTrustCode(false)
   return object
end

local function clone(object)
   local file = torch.MemoryFile():binary()
   file:writeObject(object)
   return file:seek(1):readObject()
end

local function assert_dormant(f, origin)
   assert.same({ 'function', true }, { type(f), rcutorch.isDormant(f) })
   support.assert_error(origin, f)
   support.assert_error('RCUTORCH_TRUST_CODE=1', f)
end

-- Two functions that share a count, one of which reaches itself and a third through its upvalues.
local function counter(count)
   local unset, helpers = nil, { function() return 1 end }
   local function step(n)
      count = count + helpers[1]()
      return n > 1 and step(n - 1) or unset
   end
   return { step, function() return count end }
end

describe('a function in a file', function()
   it('is dormant, whatever reads it', function()
      for _, mode in ipairs { 'binary', 'ascii' } do
         torch.save(path 'f', counter(0), mode)
         assert_dormant(torch.load(path 'f')[1], path 'f')
         for _, file in ipairs { torch.DiskFile(path 'f'), torch.PipeFile('cat ' .. path 'f') } do
            assert_dormant(file[mode](file):readObject()[2], path 'f')
            file:close()
         end
         local bytes = files.read(path 'f')
         local memory = torch.MemoryFile(torch.CharStorage():string(bytes .. '\0'))
         assert.is_true(rcutorch.isDormant(torch.deserialize(bytes)[1]))
         assert.is_true(rcutorch.isDormant(memory[mode](memory):readObject()[1]))
      end
      assert.is_false(rcutorch.isDormant(counter) or rcutorch.isDormant(nil))
   end)

   it('stays so through copies, among live ones with the same bytecode', function()
      -- What this process has serialized is no exception, once it has been a file.
      files.write(path 'f', torch.serialize(counter(5)))
      local loaded = torch.load(path 'f')[2]
      local function holder() return loaded end
      for _, copy in ipairs { clone, function(object) return torch.deserialize(torch.serialize(object)) end } do
         local live, asleep, held = unpack(copy(copy { counter(5)[2], loaded, holder }))
         assert.equal(5, live())
         assert_dormant(asleep, path 'f')
         assert_dormant(held(), path 'f')
      end
   end)

   it('stays so in another Lua state, where a live one runs', function()
      torch.save(path 'f', counter(0))
      local script = [[
         local ffi = require 'ffi'
         ffi.cdef 'void* luaL_newstate(); void luaL_openlibs(void*); int luaL_loadstring(void*, const char*);'
         ffi.cdef 'int lua_pcall(void*, int, int, int);'
         local bytes = torch.serialize { function() return 7 end, torch.load((arg[0]:gsub('script$', 'f')))[1] }
         local source = "require 'rcutorch' local list = torch.deserialize(%q) print(list[1](), pcall(list[2]))"
         local state = ffi.C.luaL_newstate()
         ffi.C.luaL_openlibs(state)
         assert(ffi.C.luaL_loadstring(state, source:format(bytes)) == 0 and ffi.C.lua_pcall(state, 0, 0, 0) == 0)]]
      local output = files.run(path 'script', script, 'RCUTORCH_TRUST_CODE=0')
      assert.matches(('7\tfalse\tthis function came from %s,'):format(path 'f'), output, 1, true)
   end)

   it('is saved again with the same bytes', function()
      for _, mode in ipairs { 'binary', 'ascii' } do
         for _, bytes in ipairs { torch.save(path 'f', counter(3), mode) or files.read(path 'f'),
            torch.serialize(counter(3), mode) } do
            torch.save(path 'again', torch.load(files.write(path 'f', bytes)), mode)
            assert.equal(bytes, files.read(path 'again'))
         end
      end
   end)

   it('shares upvalues only with those of its own file', function()
      torch.save(path 'a', counter(10))
      torch.save(path 'b', counter(20))
      torch.save(path 'all', { counter(30), torch.load(path 'a'), clone(torch.load(path 'b')) })
      local all = trusting(torch.load, path 'all')
      for steps, pair in ipairs(all) do pair[1](steps) end
      assert.same({ 31, 12, 23 }, { all[1][2](), all[2][2](), all[3][2]() })
   end)

   it('runs where the environment trusts it, and so does what another process serialized', function()
      torch.save(path 'f', counter(7))
      files.write(path 'bytes', torch.serialize(counter(8)))
      local script = ([[
         local saved, serialized = torch.load(%q)[2], torch.deserialize(io.open(%q):read '*a')[2]
         print(select(2, pcall(saved)) == 7, select(2, pcall(serialized)) == 8)]]):format(path 'f', path 'bytes')
      assert.equal('true\ttrue', files.run(path 'script', script, 'RCUTORCH_TRUST_CODE=1'))
      assert.equal('false\tfalse', files.run(path 'script', script, 'RCUTORCH_TRUST_CODE=0'))
   end)

   it("keeps Torch7's own layouts, of every age", function()
      local unset, value
      local code = string.dump(function() return unset, value end)
      local named = '3\n2\n2\n1\n1\n3\n3\n1\n2\n2\nid\n1\n1\n1\n2\n3\n4\n2\n2\n5\nvalue\n1\n5\n2\n2\nid\n1\n2'
      for _, lines in ipairs {
         { 6, #code, code, 3, 1, 1, 1, 2, 1, 5 }, { 7, 1, #code, code, 3, 2, 1, 1, 2, 1, 5 },
         { 8, 1, #code, code, named },
      } do
         local file = ascii(unpack(lines))
         assert.same({ nil, 5 }, { trusting(torch.load, file)() })
         assert_dormant(clone(torch.load(file)), file)
         assert.equal(files.read(file), torch.serialize(torch.load(file), 'ascii'))
      end
      unset, value = 1, 2 -- luacheck: ignore
   end)

   it("of another Lua's spares the rest of a trusted file, and is saved again unharmed", function()
      local file = ascii(3, 1, 2, 1, 1, 8, 2, 5, '\27LuaQ', 3, 3, 0, 1, 2, 1, 42)
      local script = ("local list = torch.load(%q) print(list[2], pcall(list[1])) torch.save(%q, list, 'ascii')")
         :format(file, path 'again')
      local output = files.run(path 'script', script, 'RCUTORCH_TRUST_CODE=1')
      assert.matches('^Warning: .*\n42\tfalse\t.*could not be loaded', output)
      assert.equal(files.read(file), files.read(path 'again'))
   end)

   it('is collected, even when it is its own upvalue', function()
      torch.save(path 'f', counter(0))
      local weak = setmetatable({ torch.load(path 'f')[1] }, { __mode = 'v' })
      for _ = 1, 3 do collectgarbage() end
      assert.is_nil(weak[1])
   end)
end)
