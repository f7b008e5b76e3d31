-- The package nccl, and DataParallelTable's use of it.
local child = require 'spec.support.child'
local ranks = require 'spec.support.ranks'
local shell = require 'spec.support.shell'
local stand_in = require 'spec.support.stand_in'
local support = require 'spec.support'

local PRELUDE = [[
   -- A tensor on each of the cards, in their order.
   local function on(cards, ...)
      local list = { ... }
      for i, card in ipairs(cards) do
         list[i] = cutorch.withDevice(card, function() return torch.FloatTensor(list[i]):cuda() end)
      end
      return list
   end
   local function show(list)
      local words = {}
      for i, x in ipairs(list) do words[i] = table.concat(x:float():view(-1):totable(), ' ') end
      say(table.concat(words, ', '))
   end
]]

local function on_stand_ins(source, machine)
   local lines
   shell.in_folder(function(folder)
      lines = stand_in.run(PRELUDE .. source, ranks.posed(machine or { cards = '90,90,90' }, folder))
   end)
   return lines
end

local function on_host(source) return child.run(PRELUDE .. source, 'RCUTORCH_DEVICE=host RCUTORCH_HOST_DEVICES=3') end

local function on_cards(source) return child.run(PRELUDE .. source, 'NCCL_SOCKET_IFNAME=lo') end

for name, run in pairs { ['stand-ins'] = on_stand_ins, ['the host'] = on_host, ['three cards'] = on_cards } do
   describe('nccl on ' .. name, function()
      local it = (run ~= on_cards or ranks.are_real and cutorch.getDeviceCount() >= 3) and it or pending

      it('gives every collective its values', function()
         assert.same({
            '111 222, 111 222, 111 222', '1 2, 10 20, 100 200', '111 222, 111 222, 111 222', '1 2, 111 222, 100 200',
            '111 222', '100 200, 100 200, 100 200', '1 3, 1 3', '1 3, 1 3', '11 22, 33 44', '1 true',
         }, run [[
            local loaded, cards = require 'nccl', { 2, 3, 1 }
            local function inputs() return on(cards, { 1, 2 }, { 10, 20 }, { 100, 200 }) end
            local function after(name, list, ...) nccl[name](list, ...) show(list) end
            after('allReduce', inputs())
            local outputs = inputs()
            after('allReduce', inputs(), outputs, true)
            show(outputs)
            after('reduce', inputs(), nil, false, 2)
            outputs = on({ 2 }, { 0, 0 })
            nccl.reduce(inputs(), outputs)
            show(outputs)
            after('bcast', inputs(), true, 3)
            outputs = on({ 3, 1 }, { 0, 0 }, { 0, 0 })
            nccl.allGather(on({ 3, 1 }, { 1 }, { 3 }), outputs)
            show(outputs)
            after('bcast', outputs)
            nccl.reduceScatter(on({ 3, 1 }, { 1, 2, 3, 4 }, { 10, 20, 30, 40 }), outputs)
            show(outputs)
            say(cutorch.getDevice(), loaded == nccl)
         ]])
      end)

      it('refuses lists that do not fit, and changes nothing', function()
         local lines = run [[
            require 'nccl'
            local pair = on({ 1, 2 }, { 1, 2 }, { 3, 4 })
            for _, call in ipairs {
               { 'allReduce', {} }, { 'allReduce', pair[1] }, { 'allReduce', { pair[1], pair[1] } },
               { 'allReduce', { pair[1], torch.FloatTensor(2) } }, { 'allReduce', on({ 1, 2 }, { 1 }, { 1, 2 }) },
               { 'allReduce', pair, { pair[2], pair[1] } }, { 'allReduce', pair, { pair[1] } }, { 'allGather', pair },
               { 'allGather', pair, pair }, { 'bcast', pair, false, 3 }, { 'reduce', pair, { pair[1] }, false, 2 },
            } do
               say(select(2, pcall(nccl[call[1] ], unpack(call, 2, 5))))
            end
            show(pair)
         ]]
         for number, problem in ipairs {
            'list of inputs is empty', 'list of inputs expected', 'two inputs are on', 'a Cuda tensor expected',
            'differ in size', 'not on same device', '2 inputs, but 1 outputs', 'list of outputs expected',
            'does not fit', 'invalid root', 'tensor expected', '1 2, 3 4',
         } do
            assert.matches(problem, lines[number], 1, true)
         end
      end)
   end)
end

describe('nccl', function()
   local on_a_card = (ranks.are_real or not support.gpu) and it or pending
   on_a_card('takes one card, and strided tensors', function()
      assert.same({ '1 3 2 4', '1 2 3 4' }, on_cards [[
         require 'nccl'
         local inputs, outputs = { torch.CudaTensor { { 1, 2 }, { 3, 4 } }:t() }, { torch.CudaTensor(4):zero() }
         nccl.allReduce(inputs, outputs)
         show(outputs)
         nccl.allGather(inputs, { outputs[1]:view(2, 2):t() })
         show(outputs)
      ]])
   end)

   it('connects each list of cards once, and waits unless told not to', function()
      assert.same({ '2 0', '2' }, on_stand_ins [[
         require 'nccl'
         local pair, other = on({ 1, 2 }, { 1 }, { 2 }), on({ 1, 3 }, { 1 }, { 2 })
         local waits = driver.calls 'cuStreamSynchronize'
         for _, list in ipairs { pair, other, pair, other } do nccl.allReduce(list, nil, true) end
         say(driver.calls 'ncclCommInitAll', driver.calls 'cuStreamSynchronize' - waits)
         nccl.allReduce(pair)
         say(driver.calls 'cuStreamSynchronize' - waits)
      ]])
   end)

   it("raises NCCL's errors, and launches no part of a collective that has one", function()
      local lines = on_stand_ins [[
         require 'nccl'
         local pair = on({ 1, 2 }, { 1 }, { 2 })
         driver.fail('ncclAllReduce', 4, 1)
         say(pcall(nccl.allReduce, pair))
         nccl.allReduce(pair)
         show(pair)
      ]]
      assert.matches('^false .*NCCL error 4', lines[1])
      assert.equal('3, 3', lines[2])
   end)
end)

describe('nn.DataParallelTable on real cards', function()
   -- Its layer runs no kernel: the gradient of each copy is the number of its card.
   local function exchange(arguments, cards, machine)
      return on_stand_ins(([[
         require 'cunn'
         local Layer = torch.class('nn.Marker', 'nn.Module')
         function Layer:updateOutput(input) self.output = input return input end
         function Layer:accGradParameters() self.gradWeight:copy(torch.FloatTensor { cutorch.getDevice() }) end
         local layer = nn.Marker():cuda()
         layer.weight, layer.gradWeight = torch.CudaTensor(1), torch.CudaTensor(1)
         local parallel = nn.DataParallelTable(%s):add(layer, %s)
         parallel:forward(torch.CudaTensor(6))
         layer.weight:copy(torch.FloatTensor { 9 })
         parallel:forward(torch.CudaTensor(6))
         parallel:accGradParameters()
         say(driver.calls 'ncclBroadcast', driver.calls 'ncclReduce')
         show(parallel.impl:exec(function(copy) return copy.weight end))
         show { layer.gradWeight }
      ]]):format(arguments, cards), machine)
   end

   it('sends the parameters and sums the gradients through NCCL', function()
      assert.same({ '6 3', '9, 9, 9', '6' }, exchange('1', '{ 1, 2, 3 }'))
   end)

   it('copies instead if told to, or if a card has two copies', function()
      assert.equal('0 0', exchange('1, false, false', '{ 1, 2 }')[1])
      assert.equal('0 0', exchange('1', '{ 1, 2, 1 }')[1])
   end)

   it('copies instead if NCCL does not suit', function()
      local machine = { cards = '90,90', libraries = stand_in.libraries('nvrtc 13.0.0', 'nccl 2.17.1') }
      -- A real one in the system's folders cannot be hidden.
      local loading = stand_in.run('say(pcall(require, "nccl"))', machine)[1]
      if loading:find '^true' then return pending 'NCCL is installed' end
      assert.equal('0 0', exchange('1', '{ 1, 2 }', machine)[1])
      assert.matches('NCCL was not found.* older than NCCL 2.18', loading)
   end)
end)
