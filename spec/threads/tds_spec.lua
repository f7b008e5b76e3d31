local support = require 'spec.support'
local tds = require 'tds'
local threads = require 'threads'

local function plain(collection)
   local entries = {}
   for key, value in pairs(collection) do
      entries[key] = type(value) == 'cdata' and plain(value) or torch.isTensor(value) and value:totable() or value
   end
   return entries
end

describe('tds.Vec', function()
   it('grows with nils, inserts, removes and resizes', function()
      local vec = tds.Vec('a', false)
      vec[4] = 2.5
      vec:insert 'last'
      vec:insert(1, 'a\0b')
      assert.same({ 6, { 'a\0b', 'a', false, nil, 2.5, 'last' } }, { #vec, plain(vec) })
      vec:remove(2)
      vec:remove()
      vec:remove(100)
      assert.same({ 'a\0b', false, nil, 2.5 }, plain(vec))
      vec:resize(1)
      assert.same({ 1 }, { #vec, vec[2] })
   end)

   it('goes through its nils with ipairs', function()
      local count = 0
      for _ in ipairs(tds.Vec { 1, nil, 3 }) do count = count + 1 end
      assert.equal(3, count)
   end)

   it('sorts stably, and joins', function()
      local vec = tds.Vec { 'bb', 'c', 'aa', 'd' }
      vec:sort(function(left, right) return #left <= #right end)
      assert.same({ 'c d bb aa', 'dbb' }, { vec:concat ' ', vec:concatstorage(nil, 2, 3):string() })
   end)

   it('refuses what it cannot hold, and changes nothing', function()
      local vec = tds.Vec { 1 }
      support.assert_error('unsupported key/value type <table>', function() vec[5] = {} end)
      support.assert_error('out of memory', function() vec[2 ^ 50] = 1 end)
      assert.has_error(function() vec[0] = 1 end)
      support.assert_error('number keys', tds.Vec, { x = 1 })
      assert.equal(1, #vec)
   end)

   it('prints its elements', function()
      assert.equal('tds.Vec[2]{\n    1 : x\n    2 : tds.Hash[1]{\n        ab : 1\n        }\n}',
         tostring(tds.Vec { 'x', { ab = 1 } }))
   end)
end)

describe('tds.Hash', function()
   it('agrees with a Lua table through random changes', function()
      local rng, hash, model, keys = support.rng(3), tds.Hash(), {}, { true, false, '', '1', 0.5 }
      for key = 1, 40 do keys[#keys + 1] = key end
      for step = 1, 2000 do
         local key, value = rng(keys), rng(2) == 1 and step or nil
         hash[key], model[key] = value, value
      end
      local count = 0
      for _ in pairs(model) do count = count + 1 end
      assert.same({ count, model }, { #hash, plain(hash) })
   end)

   it('lets a walk remove keys', function()
      local hash, seen = tds.Hash { a = 1, b = 2, c = 3 }, 0
      for key, value in pairs(hash) do hash[key], seen = nil, seen + value end
      assert.same({ 0, 6 }, { #hash, seen })
   end)

   it('knows tensors and collections as keys by identity, and refuses nil and NaN', function()
      local x, vec, hash = torch.ones(1), tds.Vec(), tds.Hash()
      hash[x], hash[vec], hash[0] = 'x', 'vec', vec
      assert.same({ 'x', 'vec' }, { hash[x], hash[hash[-0]], hash[torch.ones(1)], hash[tds.Vec()] })
      support.assert_error('index is nil', function() return hash[nil] end)
      support.assert_error('index is NaN', function() hash[0 / 0] = 1 end)
   end)

   it('holds the tensor itself, whichever handle resizes it', function()
      local x = torch.Tensor()
      local hash = tds.Hash { x = x }
      hash.x:resize(2):fill(3)
      collectgarbage()
      assert.same({ 3, 3 }, x:totable())
      x:resize(1, 2)
      x:free()
      assert.same({ { 3, 3 } }, hash.x:totable())
   end)
end)

describe('the objects of tds', function()
   it('are saved whole, as Torch7 lays them out', function()
      local counter = tds.AtomicCounter()
      counter:set(5)
      local hash = tds.Hash { list = { 1, torch.range(1, 2) }, name = 'n' }
      local copy = torch.deserialize(torch.serialize { hash, counter })
      assert.same({ list = { 1, { 1, 2 } }, name = 'n' }, plain(copy[1]))
      assert.same({ 'tds.Hash', 'tds.Vec', 5 }, { torch.type(copy[1]), torch.type(copy[1].list), copy[2]:get() })
      assert.equal('4\n1\n3\nV 0\n7\ntds.Vec\n1\n1\n7\n', torch.serialize(tds.Vec { 7 }, 'ascii'))
   end)

   it('can be changed by many threads at once', function()
      threads.serialization 'threads.sharedserialize'
      local pool, counter, vec, hash = threads.Threads(4), tds.AtomicCounter(), tds.Vec(), tds.Hash()
      threads.serialization 'threads.serialize'
      for _ = 1, 8 do
         pool:addjob(function()
            for _ = 1, 250 do
               local number = counter:inc()
               vec:insert(number)
               hash[number] = torch.IntTensor { number }
            end
         end)
      end
      pool:terminate()
      local sum = 0
      for _, number in ipairs(vec) do sum = sum + hash[number][1] end
      assert.same({ 2000, 2000, 2000, 1999 * 1000 }, { counter:get(), #vec, #hash, sum })
   end)
end)

describe('a saved collection', function()
   it('keeps what was one object one, cycles too', function()
      local list, x = tds.Vec(1, 2), torch.ones(2)
      local hash = tds.Hash { a = list, b = list, x = x, y = x }
      hash.self, hash[x] = hash, 'found'
      local copy, x_copy = unpack(torch.deserialize(torch.serialize { hash, x }))
      copy.a:insert(3)
      copy.x:resize(5)
      assert.same({ 3, 5, 5, 'found' }, { #copy.b, copy.y:size(1), x_copy:size(1), copy[x_copy] })
      assert.is_true(rawequal(copy, copy.self))
      hash.self, copy.self = nil, nil
   end)
end)
