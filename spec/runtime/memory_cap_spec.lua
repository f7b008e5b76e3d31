local child = require 'spec.support.child'

-- Calls `work` with more and more room above what the process holds, until it succeeds. An abort ends the process.
local SWEEP = [[
   local ffi = require 'ffi'
   ffi.cdef 'int setrlimit(int, const unsigned long*);'
   local limits, setrlimit = ffi.new('unsigned long[2]', 0, -1LL), ffi.C.setrlimit
   local function cap(bytes)
      limits[0] = bytes
      assert(setrlimit(9, limits) == 0)
   end
   local function held()
      local status = assert(io.open '/proc/self/statm')
      local pages = status:read '*n'
      status:close()
      return pages * 4096
   end
   torch.setnumthreads(1)
   jit.off() -- LuaJIT can crash if its own memory runs out in compiled code.
   local room, refusals = 2 ^ 20, 0
   repeat
      collectgarbage()
      rcutorch.emptyCache()
      cap(held() + room)
      local done, problem = pcall(work)
      collectgarbage()
      cap(2 ^ 46)
      assert(done or problem:find 'out of memory' or problem == 'not enough memory', problem)
      room, refusals = math.floor(room * 1.3), refusals + (done and 0 or 1)
   until done
   say(refusals > 0)
]]

local MATRIX = 'local a = torch.rand(420, 420); a = a + a:t() + torch.eye(420) * 900'

describe('under a limit on memory', function()
   for name, case in pairs {
      ['fft of a prime length'] = { 'local z = torch.ZDoubleTensor(100003):zero()', 'z:fft()' },
      ['fft of a smooth length'] = { 'local x = torch.Tensor(2, 3 * 2 ^ 16):zero()', 'x:rfftn()' },
      mm = { MATRIX, 'torch.mm(a, a)' },
      symeig = { MATRIX, "torch.symeig(a, 'V')" },
      svd = { MATRIX, 'torch.svd(a)' },
      eig = { MATRIX, "torch.eig(a:triu(), 'V')" },
      qr = { 'local a = torch.rand(20000, 20)', 'torch.qr(a)' },
      inverse = { MATRIX, 'torch.inverse(a)' },
      split = { 'local x = torch.ByteTensor(3e4, 1, 1, 1, 1)', 'x:split(1)' },
      totable = { 'local x = torch.ByteTensor(1e5, 2):zero()', 'x:totable()' },
      cat = { 'local x, list = torch.ones(1), {}; for i = 1, 3e4 do list[i] = x end', 'torch.cat(list)' },
      sort = { 'local x = torch.ByteTensor(3e5):random()', 'x:sort()' },
      multinomial = { 'local x = torch.ones(3e5)', 'torch.multinomial(x, 1)' },
      bernoulli = { 'local x = torch.FloatTensor(3e5):fill(1)', 'x:bernoulli(x)' },
      ['making many small tensors'] = { '', 'local all = {}; for i = 1, 3e4 do all[i] = torch.Tensor(2) end' },
      string = { 'local s = torch.CharStorage(4e6):fill(1)', 's:string()' },
   } do
      it(name .. ' fails with an error, and works once there is room', function()
         local source = ('%s\nlocal function work() %s end\n%s'):format(case[1], case[2], SWEEP)
         assert.same({ 'true' }, child.run(source, 'RCUTORCH_DEVICE=host'))
      end)
   end
end)

describe('worker threads', function()
   it('have all started when the first op returns, as none could once memory had run out', function()
      assert.same({ '64' }, child.run([[
         torch.setnumthreads(64)
         torch.ByteTensor(2e5):zero()
         local named = 0
         for task in paths.iterdirs '/proc/self/task' do
            named = named + (io.lines('/proc/self/task/' .. task .. '/comm')():find '^rcutorch%-' and 1 or 0)
         end
         say(named)
      ]], 'RCUTORCH_DEVICE=host'))
   end)
end)
