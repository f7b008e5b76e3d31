-- Reads a process's place from the variables that its launcher has set.

---@class rcutorch.Place
---@field rank integer from 0
---@field size integer
---@field local_rank integer among those of its machine
---@field address? string where rank 0 listens, unless it is alone

---@alias rcutorch.Variables fun(name: string): string?

---The innermost comes first: `torchrun` may run under `mpirun`, and that under `srun`. A batch script of Slurm has
---SLURM_PROCID too, but only `srun` sets the size of a step.
local LAUNCHERS = {
   { size = 'WORLD_SIZE', rank = 'RANK', local_rank = 'LOCAL_RANK', local_size = 'LOCAL_WORLD_SIZE' },
   {
      size = 'OMPI_COMM_WORLD_SIZE', rank = 'OMPI_COMM_WORLD_RANK',
      local_rank = 'OMPI_COMM_WORLD_LOCAL_RANK', local_size = 'OMPI_COMM_WORLD_LOCAL_SIZE',
   },
   { size = 'PMI_SIZE', rank = 'PMI_RANK', local_rank = 'MPI_LOCALRANKID', local_size = 'MPI_LOCALNRANKS' },
   { size = 'SLURM_STEP_NUM_TASKS', rank = 'SLURM_PROCID', local_rank = 'SLURM_LOCALID' },
}

local LOOPBACK, DEFAULT_PORT = '127.0.0.1', 29500

---`torchrun` listens on MASTER_PORT itself, and other jobs are often given the next few.
local TORCHRUN_OFFSET = 100

---@param get rcutorch.Variables
---@param name? string
---@param least integer
---@param most integer
---@return integer?
local function integer(get, name, least, most)
   local text = name and get(name)
   if not text then return nil end
   local number = text:find '^%d+$' and tonumber(text)
   if number and number >= least and number <= most then return number end
   error(("%s is '%s', but must be a number from %d to %d"):format(name, text, least, most), 0)
end

---@param list string as Slurm abbreviates it: 'gpu[03-05,9],big1'
---@return string
local function first_host(list) return (list:gsub('%[(%d+)[^%]]*%]', '%1'):match '^[^,]*') end

---@param get rcutorch.Variables
---@param launcher table
---@param size integer
---@return string
local function host_of(get, launcher, size)
   local given, nodes = get 'MASTER_ADDR', get 'SLURM_STEP_NODELIST'
   if given then return given:find ':' and ('[%s]'):format(given:match '[^][]+') or given end
   if launcher.rank == 'SLURM_PROCID' and nodes then return nodes:find '[[,]' and first_host(nodes) or LOOPBACK end
   if (integer(get, launcher.local_size, 1, size) or size) == size then return LOOPBACK end
   error('the processes are on several machines: set MASTER_ADDR to the address of the one with rank 0', 0)
end

---@param get rcutorch.Variables
---@return integer
local function port_of(get)
   local offset = get 'TORCHELASTIC_RUN_ID' and TORCHRUN_OFFSET or 0
   local given = integer(get, 'MASTER_PORT', 1, 65535 - offset)
   if given then return given + offset end
   -- Jobs, and the steps of one, may share a machine.
   local job, step = tonumber(get 'SLURM_JOB_ID'), tonumber(get 'SLURM_STEP_ID')
   return job and 20000 + (job * 16 + (step or 0)) % 8000 or DEFAULT_PORT
end

---@param get rcutorch.Variables
---@param launcher table
---@return boolean
local function has_started(get, launcher)
   -- `srun` can set PMI's variables as well, but not the local ones.
   if launcher.size == 'PMI_SIZE' and get 'SLURM_STEP_NUM_TASKS' and not get(launcher.local_rank) then return false end
   return get(launcher.size) ~= nil
end

---@param getenv rcutorch.Variables
---@return rcutorch.Place
return function(getenv)
   local function get(name) return getenv(name) ~= '' and getenv(name) or nil end
   for _, launcher in ipairs(LAUNCHERS) do
      if has_started(get, launcher) then
         local size = assert(integer(get, launcher.size, 1, 2 ^ 31 - 1))
         local rank = integer(get, launcher.rank, 0, size - 1)
         if not rank then error(('%s is set, but %s is not'):format(launcher.size, launcher.rank), 0) end
         local place = { rank = rank, size = size, local_rank = integer(get, launcher.local_rank, 0, size - 1) or rank }
         if size > 1 then place.address = get 'NCCL_COMM_ID' or host_of(get, launcher, size) .. ':' .. port_of(get) end
         return place
      end
   end
   return { rank = 0, size = 1, local_rank = 0 }
end
