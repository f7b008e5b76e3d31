local child = require 'spec.support.child'
local support = require 'spec.support'
local threads = require 'threads'

-- Jobs take their upvalues along, so none may use busted's.
local function with_pool(serialization, count, work)
   local before = threads.Threads.serialization()
   threads.Threads.serialization(serialization)
   local pool = threads.Threads(count)
   threads.Threads.serialization(before)
   local succeeded, problem = pcall(work, pool)
   pool:terminate()
   if not succeeded then error(problem, 0) end
end

describe('a pool', function()
   it('sends the functions of built-in packages', function()
      local options, got = { method = require('optim').sgd, copy = require('nn').Linear.clone }, nil
      with_pool('threads.serialize', 1, function(pool)
         pool:addjob(function()
            local x = options.method(function(at) return 0, at:clone() end, torch.ones(1), { learningRate = 0.25 })
            return x[1], torch.type(options.copy(require('nn').Tanh()))
         end, function(...) got = { ... } end)
      end)
      assert.same({ 0.75, 'nn.Tanh' }, got)
   end)

   it('reports on ending the error of a job that was added after another had failed', function()
      local pool = threads.Threads(1)
      pool:addjob(function() error 'first' end)
      support.assert_error('first', pool.synchronize, pool)
      pool:addjob(function() error 'second' end)
      support.assert_error('second', pool.terminate, pool)
   end)

   it('runs its setup in order in each thread, and returns the last results', function()
      local greeting = 'hello '
      local pool, results = threads.Threads(3, function(number) _G.own = greeting .. number end, function()
         return _G.own, _G.__threadid
      end)
      assert.same({ { 'hello 1', 1 }, { 'hello 2', 2 }, { 'hello 3', 3 } }, results)
      assert.is_nil(_G.own)
      pool:terminate()
      assert.is_false(pool:isrunning())
      support.assert_error('not running', pool.addjob, pool, print)
   end)

   it('passes arguments and results with their nils', function()
      with_pool('threads.serialize', 2, function(pool)
         local got = {}
         for i = 1, 20 do
            local function job(...) return select('#', ...), nil, i * select(2, ...) end
            pool:addjob(job, function(count, gap, product) got[i] = { count, gap, product } end, nil, 3, nil)
         end
         pool:synchronize()
         for i = 1, 20 do assert.same({ 3, nil, 3 * i }, got[i]) end
         assert.is_false(pool:hasjob())
         support.assert_error('no job to wait for', pool.dojob, pool)
      end)
   end)

   it('sends each job to its own thread when it is specific', function()
      with_pool('threads.serialize', 3, function(pool)
         pool:specific(true)
         local ran = {}
         for _, index in ipairs { 3, 1, 1, 2, 3 } do
            pool:addjob(index, function() return _G.__threadid end, function(id) ran[id] = (ran[id] or 0) + index end)
         end
         pool:specific(false)
         assert.same({ 2, 2, 6 }, ran)
         pool:specific(true)
         support.assert_error('thread index expected', pool.addjob, pool, 4, print)
      end)
   end)

   it('accepts a job for each thread and as many again', function()
      with_pool('threads.serialize', 2, function(pool)
         local added = 0
         while pool:acceptsjob() do
            pool:addjob(function() end)
            added = added + 1
         end
         assert.equal(4, added)
      end)
   end)

   it("raises a job's error with its traceback, and goes on", function()
      with_pool('threads.serialize', 1, function(pool)
         pool:addjob(function()
            local function inner() error 'bad sample' end
            inner()
         end)
         local _, message = pcall(pool.synchronize, pool)
         assert.matches("%[thread 1 callback%] .*bad sample.*in function 'inner'", message)
         pool:addjob(function() return io.stdout end)
         support.assert_error('Unwritable object', pool.synchronize, pool)
         pool:addjob(function() end, function() error 'late' end)
         support.assert_error('[thread 1 endcallback]', pool.synchronize, pool)
         local file = io.stdout
         support.assert_error('Unwritable object', pool.addjob, pool, function() return file end)
         assert.is_false(pool:hasjob())
      end)
   end)

   it('lets a callback yield', function()
      with_pool('threads.serialize', 1, function(pool)
         pool:addjob(function() return 7 end, coroutine.yield)
         assert.equal(7, coroutine.wrap(function() pool:dojob() end)())
      end)
   end)

   support.each_class('Float', function(class)
      it('copies a ' .. class.name .. ' by default, and shares it when asked', function()
         for serialization, expected in pairs { serialize = { 1, 2 }, sharedserialize = { 10, 20 } } do
            with_pool('threads.' .. serialization, 1, function(pool)
               local x, back = class.Tensor { 1, 2 }, nil
               pool:addjob(function() return x:mul(10) + 1 end, function(y) back = y end)
               pool:synchronize()
               assert.same({ expected, { 11, 21 }, class.name }, { x:totable(), back:totable(), back:type() })
            end)
         end
      end)

      it('shows the caller a shared ' .. class.name .. ' that a job has resized or set', function()
         with_pool('threads.sharedserialize', 2, function(pool)
            local buffer, view = class.Tensor(), class.Tensor(5)
            pool:addjob(function()
               buffer:resize(2, 3):fill(4)
               view:set(buffer[2])
            end)
            pool:synchronize()
            assert.same({ 2, 3, 4 }, { buffer:size(1), view:size(1), buffer[2][3] })
            view:add(1)
            assert.equal(27, buffer:sum())
         end)
      end)
   end)

   it('frees what it has shared', function()
      local said = child.run [[
         local threads = require 'threads'
         threads.serialization 'threads.sharedserialize'
         local pool, file = threads(2), io.stdout
         for _ = 1, 300 do
            local batch = torch.ByteTensor(2 ^ 22)
            require('ffi').fill(batch:data(), 2 ^ 22)
            pool:addjob(function() return batch end, function() end)
            pcall(pool.addjob, pool, function() return batch, file end)
         end
         pool:terminate()
         say(io.open('/proc/self/status'):read('*a'):match 'VmHWM:%s*(%d+) kB')]]
      assert.is_true(tonumber(said[1]) < 500 * 1024, said[1])
   end)

   it('finishes its jobs at exit, but not those that can never finish', function()
      assert.same({ 'finished' }, child.run [[
         local threads = require 'threads'
         local pool, gate = threads.Threads(2, function() require 'sys' end), threads.Mutex()
         gate:lock()
         pool:addjob(function() gate:lock() end)
         pool:addjob(function() sys.sleep(1.5) end, function() say 'finished' end)]])
   end)

   it('keeps a function from a file dormant', function()
      local path = os.tmpname()
      finally(function() os.remove(path) end)
      torch.save(path, function() return 1 end)
      local loaded = torch.load(path)
      with_pool('threads.serialize', 1, function(pool)
         pool:addjob(function() return loaded() end)
         support.assert_error('RCUTORCH_TRUST_CODE', pool.synchronize, pool)
      end)
   end)

   it("has its idle workers collect when the card is full", function()
      assert.same({ '200' }, require('spec.support.stand_in').run([[
         local pool = require('threads').Threads(1, function()
            cutorch.setHeapTracking(false)
            collectgarbage 'stop'
            torch.CudaByteTensor(200 * 2 ^ 20)
         end)
         say(torch.CudaByteTensor(200, 2 ^ 20):size(1))
         pool:terminate()]], { mebibytes = 256 }))
   end)
end)

describe('a mutex', function()
   it('lets one thread at a time into a safe function, and opens after an error', function()
      with_pool('threads.sharedserialize', 4, function(pool)
         local total = torch.zeros(1)
         local add = threads.safe(function(fails)
            local before = total[1]
            require('sys').sleep(0.001)
            total[1] = before + 1
            if fails then error 'refused' end
         end)
         pool:addjob(add, nil, true)
         support.assert_error('refused', pool.synchronize, pool)
         for _ = 1, 40 do pool:addjob(add) end
         pool:synchronize()
         assert.equal(41, total[1])
      end)
   end)

   it('is found by its id until it is freed, and refuses misuse', function()
      local id = threads.Mutex():id()
      collectgarbage()
      collectgarbage()
      local mutex = threads.Mutex(id)
      support.assert_error('not locked', mutex.unlock, mutex)
      support.assert_error('not the id of a live Condition', threads.Condition, id)
      support.assert_error('not the id of a live Mutex', threads.Mutex, 2 ^ 40)
      mutex:free()
      support.assert_error('has been freed', mutex.lock, mutex)
   end)
end)

describe('a condition', function()
   it('wakes a waiter, however long that has waited', function()
      local mutex, condition = threads.Mutex(), threads.Condition()
      mutex:lock()
      local thread = threads.Thread(([[
         local threads = require 'threads'
         local mutex = threads.Mutex(%d)
         mutex:lock()
         require('sys').sleep(0.2)
         threads.Condition(%d):signal()
         mutex:unlock()]]):format(mutex:id(), condition:id()))
      local timer = torch.Timer()
      condition:wait(mutex)
      assert.is_true(timer:time().real >= 0.2)
      mutex:unlock()
      thread:free()
      assert.is_false(thread:isrunning())
   end)
end)
