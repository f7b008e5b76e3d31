local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local support = require 'spec.support'
require 'cunn'
require 'nngraph'

local T = torch.CudaTensor

-- The rows under 'name' or 'name pass'.
local function profile(f, by, trace)
   local rows = {}
   for _, row in ipairs(rcutorch.profile(f, { by = by, trace = trace, quiet = true })) do
      rows[row.name .. (row.pass and ' ' .. row.pass or '')] = row
   end
   return rows
end

local function each(rows, field)
   local values = {}
   for name, row in pairs(rows) do values[name] = row[field] end
   return values
end

describe('rcutorch.profile', function()
   it('gives calls, time and bytes by kernel', function()
      local x, host = T(1000):fill(1), torch.FloatTensor(1000)
      local rows = rcutorch.profile(function() for _ = 1, 3 do host:copy(x) end end, { quiet = true })
      assert.same({ 1, 'copy', 3, 12000 }, { #rows, rows[1].name, rows[1].calls, rows[1].bytes })
      assert.is_true(rows[1].seconds > 0)
   end)

   it('passes errors on, and can be used again', function()
      support.assert_error('nested', rcutorch.profile, function() rcutorch.profile(print) end)
      local net = nn.Sequential():add(nn.Linear(3, 2))
      support.assert_error('In 1 module of nn.Sequential', profile, function() net:forward(torch.ones(4)) end, 'layer')
      assert.equal(pcall, require('rcutorch.profile.watch').pcall)
      assert.same({}, profile(function() end))
   end)

   it('refuses options that it cannot follow', function()
      support.assert_error("by must be 'kernel', 'layer' or 'class', not op", profile, error, 'op')
      support.assert_error('trace must be a path, not boolean', profile, error, 'layer', true)
      shell.in_folder(function(folder)
         support.assert_error('cannot write the trace', profile, function() end, 'layer', folder .. '/none/trace.json')
      end)
   end)
end)

describe('a profile by layer', function()
   local net, x
   before_each(function()
      net = nn.Sequential():add(nn.Tanh()):add(nn.Sequential():add(nn.Sigmoid()):add(nn.Tanh())):cuda()
      x = T(100):fill(1)
   end)

   it('charges each kernel to the layer that asked for it, though they would fuse', function()
      local function step()
         net:forward(x)
         net:backward(x, x)
         x:fill(1)
      end
      for _ = 1, 4 do step() end
      local rows = profile(step, 'layer')
      -- Forward reads one tensor of 400 bytes and writes one, and backward reads two.
      assert.same({
         ['nn.Sequential forward'] = 0, ['2 nn.Sequential forward'] = 0,
         ['1 nn.Tanh forward'] = 800, ['2.1 nn.Sigmoid forward'] = 800, ['2.2 nn.Tanh forward'] = 800,
         ['1 nn.Tanh backward'] = 1200, ['2.1 nn.Sigmoid backward'] = 1200, ['2.2 nn.Tanh backward'] = 1200,
         ['2 nn.Sequential backward'] = 0, ['(outside layers)'] = 400,
      }, each(rows, 'bytes'))
      local row = rows['2.1 nn.Sigmoid backward']
      assert.is_true(rawequal(row.layer, net:get(2):get(1)) and row.calls == 1 and row.seconds > 0)
   end)

   it('adds up the layers of a class', function()
      local rows = profile(function() net:forward(x) end, 'class')
      assert.same({
         ['nn.Sequential forward'] = 2, ['nn.Tanh forward'] = 2, ['nn.Sigmoid forward'] = 1, ['(outside layers)'] = 1,
      }, each(rows, 'calls'))
      assert.equal(1600, rows['nn.Tanh forward'].bytes)
   end)

   it('follows graphs and criteria, and keeps all that they return', function()
      local input = nn.Identity()()
      local scores, criterion = nn.gModule({ input }, { nn.LogSoftMax()(input) }), nn.ClassNLLCriterion()
      local loss, weight
      local rows = profile(function() loss, weight = criterion:forward(scores:forward(torch.zeros(2)), 1) end, 'layer')
      assert.same({
         ['nn.gModule forward'] = 1, ['1 nn.Identity forward'] = 1, ['2 nn.LogSoftMax forward'] = 1,
         ['nn.ClassNLLCriterion forward'] = 1, ['(outside layers)'] = 1,
      }, each(rows, 'calls'))
      support.assert_equal({ math.log(2), 1 }, { loss, weight }, 1e-12)
   end)

   it('gives a layer the time that it spends on the host, but not that of a pause', function()
      local sleep = require('sys').sleep
      net:get(2):get(1).updateOutput = function(_, input)
         sleep(0.02)
         coroutine.yield()
         return input
      end
      local resume, timer = coroutine.wrap(profile), torch.Timer()
      resume(function() net:forward(x) end, 'layer')
      timer:stop()
      sleep(0.05)
      timer:resume()
      local rows, total = resume(), 0
      for _, row in pairs(rows) do total = total + row.hostSeconds end
      assert.is_true(rows['2.1 nn.Sigmoid forward'].hostSeconds >= 0.02)
      assert.is_true(total <= timer:time().real + 1e-3)
   end)

   it('writes a trace in which the layers nest, and names stay text', function()
      local input = nn.Identity()()
      local odd = nn.gModule({ input }, { input })
      odd.name = 'a "b" \\'
      net:add(odd)
      shell.in_folder(function(folder)
         profile(function() net:forward(x) end, 'layer', folder .. '/trace.json')
         local tracks = { {}, {} }
         local pattern = '{"ph":"X","pid":1,"tid":(%d),"name":"([^"]*)","ts":([%d.]+),"dur":([%d.]+),"args":%b{}}'
         for track, name, start, length in shell.read(folder .. '/trace.json'):gmatch(pattern) do
            table.insert(tracks[tonumber(track)], { name = name, from = tonumber(start), to = start + length })
         end
         local layers, kernels = unpack(tracks)
         assert.same({
            '1 nn.Tanh', '2.1 nn.Sigmoid', '2.2 nn.Tanh', '2 nn.Sequential', '3.1 nn.Identity',
            [[3 a \u0022b\u0022 \u005c]], 'nn.Sequential',
         }, each(layers, 'name'))
         assert.same({ 'tanh', 'sigmoid', 'tanh' }, each(kernels, 'name'))
         assert.is_true(layers[4].from <= layers[2].from and layers[3].to <= layers[4].to + 1e-4)
         assert.is_true(layers[2].from <= kernels[2].from and kernels[1].to <= kernels[2].from + 1e-4)
      end)
   end)
end)
