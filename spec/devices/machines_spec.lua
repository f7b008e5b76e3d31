-- Opening the card on machines that the stand-in driver poses.
local shell = require 'spec.support.shell'
local stand_in = require 'spec.support.stand_in'

local function assert_has(text, output) assert.matches(text, output, 1, true) end
local function doctor(machine) return stand_in.command({ shell.rcutorch, 'doctor' }, machine) end
local function backend(machine) return stand_in.run('say(select(2, pcall(rcutorch.backend)))', machine)[1] end

local ROUND_TRIP = 'say(rcutorch.backend(), unpack(torch.FloatTensor { 1, 2, 3 }:cuda():float():totable()))'

describe('a machine', function()
   it('opens its card, with any driver from CUDA 12.0 on', function()
      assert.same({ 'cuda 1 2 3' }, stand_in.run(ROUND_TRIP))
      local old = { cards = '75', driver = 12000, libraries = stand_in.library 'nvrtc 12.9.0' }
      assert.same({ 'cuda 1 2 3' }, stand_in.run(ROUND_TRIP, old))
   end)

   it('needs no memory pools, which the stand-in lacks', function()
      assert.same({ 'true', '0' }, stand_in.run([[
         local x = torch.CudaByteTensor(2 ^ 28)
         cutorch.setDevice(2)
         torch.CudaByteTensor(9):copy(x:narrow(1, 1, 9))
         cutorch.setDevice(1)
         local free, total = cutorch.getMemoryUsage(1)
         say(total - free >= 2 ^ 28)
         x = nil
         collectgarbage()
         rcutorch.emptyCache()
         say(math.floor(driver.live 'device' / 2 ^ 28))
      ]], { cards = '75,75' }))
   end)

   it('computes on the host if the driver sees no card', function()
      assert.equal('host', backend { cards = '' })
      assert_has('RCUTORCH_DEVICE is cuda, but', backend { cards = '', variables = { RCUTORCH_DEVICE = 'cuda' } })
      assert.equal(0, select(2, doctor { cards = '' }))
   end)

   it('raises if the driver fails or is too old, unless told to use the host', function()
      for text, machine in pairs {
         ['CUDA error 803'] = { fail = 'cuInit:803' },
         ['CUDA error 999'] = { fail = 'cuInit:999' },
         ['CUDA error 3'] = { fail = 'cuDeviceGetCount:3' },
         ['is for CUDA 11.8, but 12.0 is the least'] = { driver = 11080 },
      } do
         assert_has(text, backend(machine))
         local output, status = doctor(machine)
         assert.matches('\ncards +out of reach', output)
         assert.equal(1, status)
         machine.variables = { RCUTORCH_DEVICE = 'host' }
         assert.same({ 'host 0' }, stand_in.run("say(rcutorch.backend(), driver.calls 'cuInit')", machine))
      end
   end)

   it("never takes the toolkit's stub for the driver", function()
      assert.same({ 'cuda 1 2 3' }, stand_in.run(ROUND_TRIP, { system = stand_in.library('cuda 1.0.0', 'libcuda.so') }))
      assert_has("the CUDA toolkit's stub", (doctor { system = stand_in.library 'cuda 1.0.0' }))
   end)

   it('lists and uses its other cards while one is busy', function()
      local machine = { cards = '86,120', busy = 1 }
      local output = doctor(machine)
      assert.matches('card 1 +Stand%-in, sm_86, 16.0 GiB\n +card 1 does not open: CUDA error 46', output)
      assert.matches('card 2 +Stand%-in, sm_120, 16.0 GiB\nNVRTC', output)
      local said = stand_in.run('say(pcall(torch.CudaTensor, 1)) cutorch.setDevice(2) ' .. ROUND_TRIP, machine)
      assert_has('card 1 does not open', said[1])
      assert.equal('cuda 1 2 3', said[2])
   end)

   it('compiles for each of its cards', function()
      assert.same({ '2 0' }, stand_in.run([[
         for card = 1, 2 do cutorch.withDevice(card, function() torch.CudaTensor(9):exp():float() end) end
         say(driver.calls 'pointwise_rows', driver.calls 'PTX')
      ]], { cards = '75,120' }))
   end)

   it('goes on after a module or a launch has failed', function()
      for _, name in ipairs { 'cuModuleLoadData', 'pointwise_rows' } do
         local said = stand_in.run(([[
            local x = torch.CudaTensor(9)
            local function work() x:exp() cutorch.synchronize() end
            driver.fail(%q, 701)
            say(pcall(work))
            say(pcall(work))
         ]]):format(name))
         assert.matches('^false .*CUDA error 701', said[1])
         assert.equal('true', said[2])
      end
   end)
end)
