local support = require 'spec.support'
local threads = require 'threads'
local Queue = require 'threads.queue'

describe('threads.queue', function()
   it('runs calls in order, on copies, with all their arguments and results', function()
      local queue, x = Queue(2, 'threads.serialize'), torch.ones(2)
      queue:addjob(function(...) return x:sum(), select('#', ...), ... end, nil, 'b', nil)
      x:zero()
      queue:addjob(function() return x:sum() end)
      assert.same({ 2, 3, nil, 'b' }, { queue:dojob() })
      assert.equal(0, queue:dojob())
   end)

   it('is opened by its id, and holds up whoever finds it full', function()
      local queue, added = Queue(2, 'threads.sharedserialize'), torch.zeros(1)
      queue:addjob(function() return added end)
      local thread = threads.Thread(([[
         local queue = require 'threads.queue' (%d)
         local added = queue:dojob()
         for number = 1, 20 do
            queue:addjob(function() return number end)
            added[1] = number
         end]]):format(queue:id()))
      while added[1] < 2 and thread:isrunning() do require('sys').sleep(0.01) end
      require('sys').sleep(0.1)
      assert.equal(2, added[1])
      for number = 1, 20 do assert.equal(number, queue:dojob()) end
      thread:free()
      queue:free()
   end)

   it('travels as an upvalue of a job', function()
      local pool, queue = threads.Threads(2, function() require 'threads.queue' end), Queue(1, 'threads.serialize')
      for number = 1, 2 do pool:addjob(function() queue:addjob(function() return number end) end) end
      assert.equal(3, queue:dojob() + queue:dojob())
      pool:terminate()
   end)

   it('raises errors to their caller, and loses no room by them', function()
      local queue = Queue(1, 'threads.serialize')
      assert.has_error(function() queue:addjob(function() end, coroutine.create(print)) end)
      queue:addjob(function() error 'refused' end)
      support.assert_error('refused', queue.dojob, queue)
      queue:addjob(function() return 7 end)
      assert.equal(7, queue:dojob())
      support.assert_error('function expected', queue.addjob, queue, 5)
      support.assert_error('a size of at least 1', Queue, 0, 'threads.serialize')
      support.assert_error('not the id of a live Queue', Queue, threads.Mutex():id())
   end)
end)
