-- A world of one, which needs neither NCCL nor a card.
local ranks = require 'spec.support.ranks'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local support = require 'spec.support'

local C = torch.CudaTensor

describe('a process that no launcher has started', function()
   local distributed = rcutorch.distributed.init()

   it('is rank 0 of 1', function()
      assert.equal(require 'rcutorch.distributed', distributed)
      assert.same({ 0, 1, 0 }, { distributed.rank, distributed.size, distributed.localRank })
   end)

   it('runs the scripts that several do', function()
      assert.matches('values are right', (shell.run(ranks.script 'values')))
      assert.matches('weights are right', (shell.run(ranks.script 'training')))
   end)

   it('gives results that do not share their input', function()
      local x = C { 1, 2 }
      local gathered, scattered = distributed.allGather(x), distributed.reduceScatter(x)
      x:zero()
      support.assert_equal({ 1, 2 }, gathered)
      support.assert_equal({ 1, 2 }, scattered)
   end)

   it('refuses what several would', function()
      for problem, call in pairs {
         ['a Cuda tensor expected'] = { 'allReduce', torch.ones(2) },
         ["not 'average'"] = { 'allReduce', C(2), 'average' },
         ['cannot hold a mean'] = { 'allReduce', torch.CudaIntTensor(2), 'mean' },
         ['only sums and means'] = { 'reduceScatter', torch.ZCudaTensor(2), 'max' },
         ['expanded'] = { 'broadcast', C(1):expand(3) },
         ['invalid root'] = { 'broadcast', C(2), 1 },
         ['invalid arguments'] = { 'allGather', torch.CudaIntTensor(), C(2) },
         ['0 rows are too few'] = { 'share', C() },
         ['module expected'] = { 'backward', C(2) },
         ['must be above 0'] = { 'init', { timeout = 0 } },
         ['no option timeOut'] = { 'init', { timeOut = 5 } },
      } do
         support.assert_error(problem, distributed[call[1]], unpack(call, 2))
      end
   end)
end)
