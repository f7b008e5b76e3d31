-- Starts a command as several ranks, on loopback. The scripts beside this file are for them to run.
local ffi = require 'ffi'
local shell = require 'spec.support.shell'
local stand_in = require 'spec.support.stand_in'
local support = require 'spec.support'

local ranks = {}

-- Whether there is a card, and NCCL for it.
ranks.are_real = support.gpu and pcall(require('rcutorch.native').load_nccl)

-- NCCL takes each for a machine of its own, and so lets them share a card.
local LAUNCHER = [[
   folder=$1 started=$2; shift 2
   for rank in $started; do
      (RANK=$rank NCCL_HOSTID=machine$rank timeout 60 "$@"; echo " $?") >"$folder/output$rank" 2>&1 &
   done
   wait
]]

local launches = 0

function ranks.script(name, ...)
   return { shell.rcutorch, ('%s/spec/support/ranks/%s.lua'):format(shell.root, name), ... }
end

-- A machine for `stand_in.run` that has NCCL too, which keeps its files in the folder.
function ranks.posed(machine, folder)
   local posed = { libraries = stand_in.libraries('nvrtc 13.0.0', 'cublas 13.0.0', 'nccl 2.28.9') }
   for key, value in pairs(machine) do posed[key] = value end
   posed.variables = { STAND_IN_NCCL = folder }
   return posed
end

-- Runs the words as `size` ranks, or only as the `started` ones, on a stand-in `machine` if there is one.
-- Gives each one's `output`, its `status` and, on a stand-in, how its communicator `ended`.
function ranks.run(words, options)
   local started, results = options.started or torch.range(0, options.size - 1):totable(), {}
   launches = launches + 1
   shell.in_folder(function(folder)
      local port = 10000 + (ffi.C.getpid() * 16 + launches) % 10000
      local line = {
         'env', 'WORLD_SIZE=' .. options.size, 'MASTER_ADDR=127.0.0.1', 'MASTER_PORT=' .. port, 'NCCL_SOCKET_IFNAME=lo',
         'NCCL_IB_DISABLE=1', 'sh', '-c', LAUNCHER, 'sh', folder, table.concat(started, ' '), unpack(words),
      }
      if options.machine then stand_in.command(line, ranks.posed(options.machine, folder)) else shell.run(line) end
      for position, rank in ipairs(started) do
         local output, status = shell.read(folder .. '/output' .. rank):match '^(.*) (%d+)\n$'
         results[position] = { output = output, status = tonumber(status) }
         local ending = paths.files(folder, ('%%-0%%-%d%%.%%a+ed$'):format(rank))()
         results[position].ended = ending and ending:match '%a+$'
      end
   end)
   return results
end

return ranks
