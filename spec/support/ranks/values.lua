-- usage: rcutorch values.lua [copies | few]
-- Checks each collective against arithmetic on the host. With `copies` it runs no kernel, and `few` stops early.
local distributed = require('rcutorch.distributed').init { timeout = 30 }
local rank, size = distributed.rank, distributed.size

local function same(what, expected, actual)
   local host = actual:type(torch.type(expected))
   if not (host:isSameSizeAs(expected) and host:equal(expected)) then error(('%s is wrong:\n%s'):format(what, host)) end
end

-- Each rank's numbers, and all of them as rows.
local function own(of) return torch.FloatTensor { of + 1, 2 - of, 2, of % 2 - 1 } end
local rows = torch.FloatTensor(size, 4)
for other = 0, size - 1 do rows[other + 1] = own(other) end

local x = own(rank):cuda()
assert(rawequal(x, distributed.allReduce(x)))
same('the sum', rows:sum(1)[1], x)
same('a broadcast', own(size - 1), distributed.broadcast(own(rank):cuda(), size - 1))
same('a gathering', rows, distributed.allGather(own(rank):view(1, 4):cuda()))
local parts = torch.range(1, 6 * size):float():view(2 * size, 3)
same('a scattering', parts:narrow(1, 2 * rank + 1, 2) * (size * (size + 1) / 2),
   distributed.reduceScatter((parts * (rank + 1)):cuda()))
assert(distributed.allReduce(rank + 0.5) == size * size / 2, 'the sum of numbers is wrong')
distributed.barrier()
if arg[1] == 'few' then return print 'values are right' end

for _, how in ipairs { 'mean', 'prod', 'max', 'min' } do
   same(how, rows[how](rows, 1)[1], distributed.allReduce(own(rank):cuda(), how))
end
local kept = torch.CudaTensor()
assert(rawequal(kept, distributed.reduceScatter(kept, (parts + rank):cuda(), 'max')))
same('a scattering into a result', parts:narrow(1, 2 * rank + 1, 2) + (size - 1), kept)

-- The least tells signed types from unsigned ones, and integers from floats.
for _, stem in ipairs { 'Byte', 'Char', 'Int', 'Long', 'Half', 'BFloat16', 'Double' } do
   local host, cuda = ('torch.%sTensor'):format(stem), ('torch.Cuda%sTensor'):format(stem)
   local least = distributed.allReduce((own(rank) - 2):long():type(host):type(cuda), 'min')
   same(host, (rows - 2):long():type(host):double():min(1)[1], least:type(host))
end
local complex = distributed.allReduce(torch.ZFloatTensor(2):copy(own(rank):view(2, 2)):type 'torch.ZCudaTensor')
same('a complex sum', torch.ZFloatTensor(2):copy(rows:sum(1):view(2, 2)), complex)
local long = torch.range(1, 300001):float()
same('a long sum', long * size + size * (size - 1) / 2, distributed.allReduce((long + rank):cuda()))
assert(distributed.allGather(torch.CudaTensor()):dim() == 0)
if arg[1] == 'copies' then return print 'values are right' end

same('a sum of shorts', (rows * 100):sum(1)[1], distributed.allReduce((own(rank) * 100):cudaShort()))
local matrix = torch.CudaTensor(4, 2):fill(7)
distributed.allReduce(matrix:select(2, 2):copy(own(rank)))
same('a strided sum', torch.cat(torch.FloatTensor(4):fill(7), rows:sum(1)[1], 1):view(2, 4):t(), matrix)
local all = torch.CudaTensor(size, 4):zero()
same('a gathering in place', rows, distributed.allGather(all, all:narrow(1, rank + 1, 1):copy(own(rank))))

-- Work that is deferred, repeated, and held up on a stream of its own, on both sides of each collective.
cutorch.reserveStreams(1, true)
cutorch.setStream(1)
local running, expected = torch.CudaDoubleTensor(3):zero(), torch.zeros(3)
for step = 1, 8 do
   if step % 4 == 0 then cutorch._sleep(1e6 * rank) end
   distributed.allReduce(running:add(rank):cumsum(running):cumsum(running)):add(step)
   expected = (expected * size + size * (size - 1) / 2):cumsum():cumsum():add(step)
end
same('the order of the stream', expected, running)
cutorch.setStream(0)
print 'values are right'
