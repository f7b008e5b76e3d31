local place_from = require 'rcutorch' and require 'rcutorch.distributed.launchers'
local support = require 'spec.support'

local function place(settings)
   local variables = {}
   for name, value in settings:gmatch '([%w_]+)=(%S*)' do variables[name] = value end
   local found = place_from(function(name) return variables[name] end)
   return ('%d/%d %d %s'):format(found.rank, found.size, found.local_rank, tostring(found.address))
end

local SRUN = 'SLURM_JOB_ID=1001 SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5 SLURM_LOCALID=1 '
local MPIRUN = 'OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_LOCAL_RANK=1 '
local TORCHRUN = 'WORLD_SIZE=16 RANK=9 LOCAL_RANK=1 MASTER_ADDR=head MASTER_PORT=29500 TORCHELASTIC_RUN_ID=none '

describe("a process's place", function()
   for what, case in pairs {
      ['with no launcher'] = { 'RANK=3 WORLD_SIZE=', '0/1 0 nil' },
      ['by hand'] = { 'WORLD_SIZE=2 RANK=1', '1/2 1 127.0.0.1:29500' },
      ['by hand, with an address'] = { 'WORLD_SIZE=2 RANK=1 MASTER_ADDR=fd00::1 MASTER_PORT=77', '1/2 1 [fd00::1]:77' },
      ["with NCCL's own address"] = { TORCHRUN .. 'NCCL_COMM_ID=there:5', '9/16 1 there:5' },
      ['under torchrun, which holds its own port'] = { TORCHRUN, '9/16 1 head:29600' },
      ['under torchrun under srun'] = { SRUN .. TORCHRUN, '9/16 1 head:29600' },
      ['under srun'] = { SRUN .. 'SLURM_STEP_NODELIST=r[2-3]gpu[03-05,9],big PMI_SIZE=8', '5/8 1 r2gpu03:20018' },
      ['under srun on one machine'] = { SRUN .. 'SLURM_STEP_NODELIST=gpu7', '5/8 1 127.0.0.1:20018' },
      ["in Slurm's batch script"] = { 'SLURM_JOB_ID=1 SLURM_NTASKS=8 SLURM_PROCID=0', '0/1 0 nil' },
      ['under Open MPI'] = { MPIRUN .. 'OMPI_COMM_WORLD_LOCAL_SIZE=4', '3/4 1 127.0.0.1:29500' },
      ['under Open MPI under srun'] = { SRUN .. MPIRUN .. 'MASTER_ADDR=head', '3/4 1 head:20018' },
      ['under MPICH'] = { 'PMI_SIZE=6 PMI_RANK=4 MPI_LOCALRANKID=0 MASTER_ADDR=head', '4/6 0 head:29500' },
   } do
      it('is found ' .. what, function() assert.equal(case[2], place(case[1])) end)
   end

   it('is refused if the variables make no sense', function()
      for problem, settings in pairs {
         ['WORLD_SIZE is set, but RANK is not'] = 'WORLD_SIZE=2',
         ["RANK is '2', but must be a number from 0 to 1"] = 'WORLD_SIZE=2 RANK=2',
         ["WORLD_SIZE is '1e1'"] = 'WORLD_SIZE=1e1 RANK=0',
         ["MASTER_PORT is '65500'"] = TORCHRUN .. 'MASTER_PORT=65500',
         ['set MASTER_ADDR'] = MPIRUN .. 'OMPI_COMM_WORLD_LOCAL_SIZE=2',
      } do
         support.assert_error(problem, place, settings)
      end
   end)
end)
