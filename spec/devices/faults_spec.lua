local child = require 'spec.support.child'
local shell = require 'spec.support.shell'
local support = require 'spec.support'

describe('a process', function()
   local ENDINGS = { ['its end'] = '', ['os.exit'] = 'os.exit(0)', ['a closing os.exit'] = 'os.exit(0, true)' }
   for name, ending in pairs(ENDINGS) do
      it('leaves cleanly by ' .. name .. ' with work in flight', function()
         assert.same({ 'queued' }, child.run([[
            cutorch.reserveStreams(2, true)
            x, pinned = torch.CudaTensor(1000):fill(1), cutorch.createCudaHostTensor(1000)
            cutorch.setStream(2)
            cutorch._sleep(1e8)
            pinned:copyAsync(x)
            event, waiting = cutorch.Event(), x + x
            say 'queued'
         ]] .. ending))
      end)
   end
end)

if not support.gpu then return end

describe('a lost context', function()
   it('is named by every later call, and leaves the host working', function()
      local said = child.run [[
         local x, pinned = torch.CudaTensor { 1, 2 }, cutorch.createCudaHostTensor(2):fill(3)
         rcutorch.kernel('extern "C" __global__ void stray(float* x) { *(float*)4096 = *x; }', 'stray')({}, x)
         for _, call in ipairs {
            cutorch.synchronize, cutorch.getMemoryUsage, cutorch.Event, rcutorch.emptyCache,
            function() return x:add(1) end, function() return x[1] end, function() return torch.CudaTensor(2) end,
         } do
            say(select(2, pcall(call)))
         end
         x = nil
         collectgarbage()
         say((torch.Tensor { 1, 2 } * 2)[2], pinned[1])
      ]]
      assert.equal('4 3', table.remove(said))
      assert.equal(7, #said)
      for _, message in ipairs(said) do assert.matches('context was lost to CUDA error 700', message, 1, true) end
   end)
end)

describe('the kernel cache', function()
   local SUM = 'local x = torch.CudaTensor { 1, 2 } say((x + x)[2])'

   local function command(folder) return child.command(SUM, 'RCUTORCH_CACHE=' .. folder) end

   local function files_in(folder)
      local files = {}
      for name in paths.iterfiles(folder) do files[#files + 1] = folder .. '/' .. name end
      return files
   end

   -- Runs the command inside a shell script, where it is "$@".
   local function under(script, folder) return child.said { 'sh', '-c', script, 'sh', unpack(command(folder)) } end

   it('is filled by many processes at once, and mended when a file is damaged', function()
      shell.in_folder(function(folder)
         assert.same({ '4', '4', '4', '4' }, under('for n in 1 2 3 4; do "$@" & done; wait', folder))
         local files = files_in(folder)
         assert.equal(2, #files)
         local whole = shell.read(files[1])
         for _, damaged in ipairs { '', whole:sub(1, -100), whole:sub(1, 199) .. 'damage' .. whole:sub(206) } do
            shell.write(files[1], damaged)
            assert.same({ '4' }, child.said(command(folder)))
            assert.equal(#whole, #shell.read(files[1]))
            assert.is_true(damaged ~= shell.read(files[1]))
         end
      end)
   end)

   it('gains nothing from the first sleep, which scripts time', function()
      shell.in_folder(function(folder)
         local said = child.run([[
            local function count() return #paths.dir(os.getenv 'RCUTORCH_CACHE') end
            local x = torch.CudaTensor { 1 }
            local before = count()
            cutorch._sleep(1)
            say(count() - before)
            say(x:neg()[1], count() - before)
         ]], 'RCUTORCH_CACHE=' .. folder)
         assert.same({ '0', '-1 1' }, said)
      end)
   end)

   it('is done without when it cannot be written', function()
      shell.in_folder(function(folder)
         shell.write(folder .. '/file', '')
         assert.same({ '4' }, child.said(command(folder .. '/file/cache')))
      end)
   end)

   it('is left without half a file when the disk is full', function()
      shell.in_folder(function(folder)
         assert.same({ '4' }, under([[trap '' XFSZ; ulimit -S -f 1; "$@"]], folder))
         assert.same({}, files_in(folder))
      end)
   end)
end)
