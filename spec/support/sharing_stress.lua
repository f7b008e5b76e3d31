-- Eight states on eight threads share, write, resize and drop storages. It needs no busted, to suit memory checkers:
--    luajit -e "require('spec.support.sharing_stress').run('torch.CudaIntTensor', 200, 1)"
local rcutorch = require 'rcutorch'
local states = require 'spec.support.states'

local THREADS, SLOTS = 8, 6
local LENGTHS = { 1, 7, 130, 130, 3000, 3000, 40000, 40000, 300000, 1100000 }

-- A row of the board: after its mutex, the slot's ticket, and what the storage behind that should hold.
local TICKET = states.MUTEX_LONGS + 1
local BIRTH, LENGTH, MARK = TICKET + 1, TICKET + 2, TICKET + 3

local stress = {}

local function check(storage, Tensor, length, mark)
   local whole = Tensor(storage):narrow(1, 1, length)
   assert(whole:min() == mark and whole:max() == mark, 'a storage holds wrong values')
end

-- One thread's part. Each slot is worked on under its mutex, but handles to it are kept and read at any time.
function stress.work(class, steps, seed, board_ticket)
   local Tensor, board, kept = torch.getconstructortable(class), rcutorch.claim(board_ticket), {}
   local is_cuda = class:find 'Cuda' ~= nil
   math.randomseed(seed)
   torch.setnumthreads(1 + seed % 2)
   if is_cuda then cutorch.reserveStreams(2, true) end
   for step = 1, steps do
      local number, mark = math.random(SLOTS), seed * 100000 + step
      local slot = board[number]
      if is_cuda then cutorch.setStream(math.random(0, 2)) end
      states.locked(slot, function()
         local storage, length = rcutorch.claim(slot[TICKET]), LENGTHS[math.random(#LENGTHS)]
         assert(storage:size() == slot[LENGTH], 'a storage has the wrong size')
         check(storage, Tensor, slot[LENGTH], slot[MARK])
         local old = kept[number]
         assert(not old or old.birth ~= slot[BIRTH] or old.storage:size() == slot[LENGTH], 'a holder missed a resize')
         local action = math.random(4)
         if action == 1 then
            storage, slot[BIRTH] = Tensor(length):storage(), mark
         elseif action == 2 then
            check(storage:resize(length), Tensor, math.min(length, slot[LENGTH]), slot[MARK])
         end
         -- So that the next state would get there first, but for the fence.
         if is_cuda and math.random(4) == 1 then cutorch._sleep(200000) end
         Tensor(storage):fill(mark - 1):add(1)
         slot[TICKET], slot[LENGTH], slot[MARK] = rcutorch.share(storage), storage:size(), mark
         kept[number] = math.random(2) == 1 and { storage = storage, birth = slot[BIRTH], view = Tensor(storage) }
      end)
      local other = kept[math.random(SLOTS)]
      if other then
         local is_whole, problem = pcall(other.view.sum, other.view)
         assert(is_whole or problem:find 'has it shrunk', problem)
      end
   end
   return steps
end

-- Returns the number of steps that were checked.
function stress.run(class, steps, seed)
   local board, workers, done = torch.LongTensor(SLOTS, MARK):zero(), {}, 0
   for number = 1, SLOTS do
      local storage = torch.getconstructortable(class)(1):fill(0):storage()
      board[number][TICKET], board[number][LENGTH] = rcutorch.share(storage), 1
   end
   for thread = 1, THREADS do
      local source = "return require('spec.support.sharing_stress').work(...)"
      workers[thread] = states.open():start(source, class, steps, seed * THREADS + thread, rcutorch.share(board))
   end
   for _, worker in ipairs(workers) do
      done = done + worker:join()
      worker:close()
   end
   for number = 1, SLOTS do
      local slot = board[number]
      check(rcutorch.claim(slot[TICKET]), torch.getconstructortable(class), slot[LENGTH], slot[MARK])
   end
   return done
end

return stress
