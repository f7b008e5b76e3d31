-- Choosing among copies of NVIDIA's libraries, all of them stand-ins.
local shell = require 'spec.support.shell'
local stand_in = require 'spec.support.stand_in'

local libraries = stand_in.libraries

local function assert_has(text, output) assert.matches(text, output, 1, true) end
local function doctor(machine) return stand_in.command({ shell.rcutorch, 'doctor' }, machine) end

local function assert_compiled(version, kind, machine)
   assert.same({ 'true true' }, stand_in.run(([[
      torch.CudaTensor(9):exp():float()
      local modules = driver.calls 'cuModuleLoadData'
      say(driver.calls 'nvrtcCompileProgram %s' == modules, driver.calls '%s' == modules)
   ]]):format(version, kind), machine))
end

-- Runs `fetch-cuda` with a pip that installs the stand-ins in `wheel`. Returns what pip was asked for, and the rest.
local function fetch(machine, wheel, only)
   local asked, output, status = {}, nil, nil
   shell.in_folder(function(folder)
      shell.write(folder .. '/python3', ([[#!/bin/sh
         while [ "$1" != --target ]; do shift; done
         mkdir -p "$2" && cp -r %s "$2" && shift 2 && echo "asked for $*"
      ]]):format((shell.quote(wheel):gsub(':', "' '"))))
      shell.run { 'chmod', '+x', folder .. '/python3' }
      machine.variables = { PATH = folder .. ':' .. os.getenv 'PATH' }
      output, status = stand_in.command({ shell.rcutorch, 'fetch-cuda', only }, machine)
   end)
   for request in output:gmatch 'asked for ([^\n]*)' do asked[#asked + 1] = request end
   return asked, status, output
end

describe('NVRTC', function()
   it('is called from RCUTORCH_CUDA_LIBS, whatever the library path has', function()
      for _, file in ipairs { 'libnvrtc.so', 'libnvrtc.so.13' } do
         local system = stand_in.library('nvrtc 13.0.0', file)
         assert_compiled('12.9.0', 'CUBIN', { libraries = libraries 'nvrtc 12.9.0', system = system })
      end
   end)

   it('is skipped if it does not suit the driver or the card', function()
      local function choice(machine, ...)
         machine.libraries = libraries(...)
         assert_compiled('12.9.0', 'CUBIN', machine)
      end
      choice({ driver = 12040 }, 'nvrtc 13.0.0', 'nvrtc 12.9.0')
      choice({ cards = '120' }, 'nvrtc 12.4.0', 'nvrtc 12.9.0')
      choice({ cards = '75,120' }, 'nvrtc 12.4.0', 'nvrtc 12.9.0')
      choice({ cards = '70' }, 'nvrtc 13.0.0', 'nvrtc 12.9.0')
      choice({}, 'nvrtc 11.8.0', 'nvrtc 12.9.0')
   end)

   it('is found behind an unsuitable file of the same name on the library path', function()
      local system = libraries('nvrtc 12.4.0', 'nvrtc 12.9.0')
      assert_compiled('12.9.0', 'CUBIN', { cards = '120', driver = 12090, libraries = '', system = system })
   end)

   it('makes PTX for a card that is newer than any copy', function()
      local machine = { cards = '990', libraries = libraries('nvrtc 12.9.0', 'nvrtc 13.9.0'), driver = 13090 }
      assert_compiled('13.9.0', 'PTX', machine)
      assert.matches('does not know sm_990, so kernels go through PTX\ncuBLAS', (doctor(machine)))
      assert.same({}, (fetch(machine, libraries 'nvrtc 13.0.0', 'nvrtc')))
   end)
end)

describe('cuSOLVER', function()
   it('is skipped if it does not suit the driver or the card, or lacks eig', function()
      for _, case in ipairs { { '12.0.0', driver = 12080 }, { '11.7.1', cards = '120' }, { '11.6.1' }, { '11.4.1' } } do
         case.libraries = libraries('nvrtc 12.9.0', 'cublas 12.9.0', 'cusolver ' .. case[1], 'cusolver 11.7.5')
         assert.same({ '1' }, stand_in.run([[
            torch.potrf(torch.eye(2):cuda())
            say(driver.calls 'cusolverDnXpotrf 11.7.5')
         ]], case))
      end
   end)

   it('is not paired with a cuBLAS that is too old for it', function()
      assert.same({ '1' }, stand_in.run([[
         torch.mm(torch.CudaDoubleTensor(300, 300), torch.CudaDoubleTensor(300, 300))
         cutorch.synchronize()
         say(driver.calls 'cublasGemmEx 12.9.0')
      ]], { libraries = libraries('nvrtc 12.9.0', 'cublas 12.4.5', 'cublas 12.9.0', 'cusolver 11.7.5') }))
   end)
end)

describe('where no copy suits', function()
   -- A real toolkit in the system's folders cannot be hidden.
   local _, missing = doctor({ cards = '', libraries = '' }):gsub('not found', '')
   local it = missing == 6 and it or pending

   it('a script and the doctor say why', function()
      local machine = { driver = 12040, libraries = libraries('nvrtc 13.0.0', 'cudnn 9.19.13') }
      local reason = 'is for CUDA 13, but the driver is for CUDA 12.4'
      local said = stand_in.run('say(pcall(torch.CudaTensor, 1))', machine)[1]
      assert.matches('NVRTC was not found: run `rcutorch fetch%-cuda`.*libnvrtc.so.13 ' .. reason, said)
      local output, status = doctor(machine)
      assert.matches('cuDNN +not found\n +fix: rcutorch fetch%-cuda\n +skipped: [^\n]*libcudnn.so.9 ' .. reason, output)
      assert.equal(1, status)
   end)

   it('a product that needs cuBLAS fails alone, however few its outputs', function()
      local lines = stand_in.run([[
         local F = torch.CudaTensor
         say(pcall(torch.mv, F(10, 10000), F(10000)))
         say(pcall(cutorch.synchronize))]], { libraries = libraries 'nvrtc 13.0.0' })
      assert.matches('^false.*cuBLAS was not found', lines[1])
      assert.equal('true', lines[2])
   end)

   it('PTX that the driver could not read is not made', function()
      local machine = { cards = '990', driver = 12080, libraries = libraries 'nvrtc 12.9.0' }
      assert_has('cannot read its PTX', stand_in.run('say(pcall(torch.CudaTensor, 1))', machine)[1])
   end)

   it('a copy with a shortcoming serves, but counts as missing', function()
      local machine = { cards = '120', libraries = libraries 'nvrtc 12.4.0' }
      assert_compiled('12.4.0', 'PTX', machine)
      assert.matches('through PTX\n +fix: rcutorch fetch%-cuda', (doctor(machine)))
      local asked, status = fetch(machine, libraries 'nvrtc 13.0.0', 'nvrtc')
      assert.same({ { 'cuda-toolkit[nvrtc]==13.0.*' }, 0 }, { asked, status })
   end)

   it('fetch-cuda takes what suits the driver', function()
      local wheel = libraries('cublas 12.9.0', 'cufft 11.4.1', 'cusolver 11.7.5')
      local present = libraries('nvrtc 12.4.0', 'cublas 12.9.0', 'cufft 11.4.1', 'cusolver 11.6.1', 'cudnn 9.19.12')
      local asked, status = fetch({ driver = 12040, libraries = present .. ':' .. libraries 'nccl 2.18.1' }, wheel)
      assert.same({ { 'cuda-toolkit[cublas,cufft,cusolver,cusparse,nvjitlink]==12.9.*' }, 0 }, { asked, status })
      local machine = { libraries = libraries('nvrtc 12.9.0', 'nccl 2.17.1') .. ':' .. wheel }
      asked, status = fetch(machine, libraries 'cudnn 9.19.12')
      assert.same({ '--no-deps nvidia-cudnn-cu12==9.19.*', '--no-deps nvidia-nccl-cu12==2.28.*' }, asked)
      assert.equal(1, status)
      machine.libraries = machine.libraries .. ':' .. libraries 'cudnn 9.19.12'
      assert.equal(0, select(2, fetch(machine, libraries 'nccl 2.28.9')))
   end)

   it('the doctor needs NCCL only for several cards', function()
      local output, status = doctor { cards = '90,90' }
      assert.matches('NCCL +not found\n +fix: rcutorch fetch%-cuda', output)
      assert.equal(1, status)
   end)

   it('fetch-cuda fails if what it got does not suit either', function()
      local _, status, output = fetch({ driver = 12040, libraries = '' }, libraries 'nvrtc 13.0.0', 'nvrtc')
      assert.matches('NVRTC did not load from .* is for CUDA 13', output)
      assert.equal(1, status)
   end)
end)
