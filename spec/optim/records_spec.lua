local files = require 'spec.support.files'
local shell = require 'spec.support.shell'
local support = require 'spec.support'
require 'optim'

local path = files.scratch(before_each, after_each)

describe('optim.Logger', function()
   it('writes rows by position or by name, under any path', function()
      local log = optim.Logger(path '"$(x)"/new/a.log'):setNames { 'loss', 'note' }
      log:add { 0.5, 'a\tb' }
      log:add { note = 'c', loss = -20 }
      support.assert_error('no column other', log.add, log, { loss = 1, other = 2 })
      support.assert_error('numbers and strings', log.add, log, { 1, true })
      assert.equal('loss\tnote\t\n 5.0000e-01\ta b\t\n-2.0000e+01\tc\t\n', files.read(log.name))
      assert.same({ 0.5, -20 }, log.symbols[1])

      log = optim.Logger(path 'b.log')
      log:add { z = 1, a = 2 }
      log:add { z = 3 }
      assert.equal('a\tz\t\n 2.0000e+00\t 1.0000e+00\t\n\t 3.0000e+00\t\n', files.read(log.name))
      support.assert_error('cannot write', optim.Logger, path 'b.log/c')
   end)

   -- The heights of each stroke of the last series.
   local function heights(log, ...)
      local strokes = {}
      for stroke in files.read(log:plot(...)):match '.* d="(.-)"':gmatch 'M[^M]*' do
         strokes[#strokes + 1] = stroke:gsub('[ML]%S+', ''):sub(2)
      end
      return strokes
   end

   it('plots, with gaps for what cannot be drawn', function()
      local log = optim.Logger(path 'log'):setNames { 'a<b)', 'flat' }:style { ['a<b)'] = '-' }
      assert.is_nil(log:plot())
      for _, value in ipairs { 1, 100, 0 / 0, 10, 1 } do log:add { value, 0 } end
      -- The plot runs from 410 at the bottom to 40 at the top.
      assert.same({ '406.3 40.0', '373.0 406.3' }, heights(log, 'a<b)'))
      assert.equal(10, #heights(log, 'flat'))
      log:setlogscale(true)
      assert.same({ '410.0 40.0', '225.0 410.0' }, heights(log, 'a<b)'))
      assert.matches('>a&lt;b)</text>', files.read(path 'log.svg'), 1, true)
      assert.matches('^%%!PS.* 225.0 moveto.*<613c6229>', files.read(path 'log.eps'))
      support.assert_error('no column c', log.plot, log, 'c')
   end)
end)

describe('optim.ConfusionMatrix', function()
   local COUNTS = { { 3, 1, 0 }, { 1, 1, 0 }, { 0, 0, 0 } }

   it('counts classes and scores, from any class of tensor', function()
      for _, class in ipairs(support.classes 'Half Float Long') do
         local confusion, T = optim.ConfusionMatrix(3), class.Tensor
         confusion:add(1, 1)
         confusion:add(T { 5, 1, 2 }, T { 0, 1, 0 })
         confusion:batchAdd(T { { 1, 0, 0 }, { 0, 3, 2 }, { 0, 0, 1 } }, torch.Tensor { 1, 2, 0 })
         confusion:batchAdd(T { { 2 }, { 1 } }, T { { 1, 0, 0 }, { 1, 0, 0 } })
         confusion:batchAdd(T { 1 }, T { 0 })
         support.assert_error('prediction 4 is not', confusion.batchAdd, confusion, T { 1, 4 }, T { 1, 1 })
         support.assert_error('target 4 is not', confusion.add, confusion, 1, 4)
         support.assert_error('2 predictions for 1', confusion.batchAdd, confusion, T { 1, 1 }, T { 1 })
         assert.same(COUNTS, confusion.mat:totable())
      end
   end)

   it('gives rates, a table and a picture', function()
      local confusion = optim.ConfusionMatrix { 'a', 'b', 'c' }
      confusion.mat:copy(torch.Tensor(COUNTS))
      local lines = tostring(confusion):split '\n'
      assert.equal('[[       3       1       0]   75.000% \t[class: a]', lines[2])
      assert.equal(' + average row correct: 62.5% ', lines[5])
      support.assert_close({ 2 / 3, (3 / 5 + 1 / 3) / 2 }, { confusion.totalValid, confusion.averageUnionValid }, 1e-7)
      support.assert_equal({ 0.25, 0.5, -1, 0.5, 0.25, -1, 0.25, 0.5, 0.5, 0.25 }, torch.cat { confusion:farFrr() })
      local picture = confusion:render('occurrence', false, 2, 2)
      assert.same({ 3, 6, 8 }, picture:size():totable())
      support.assert_equal({ 0.5, 0.1, 0.5, 0.1, 0, 0.1, 1, 0 }, picture[3][3])
   end)
end)

describe("a user's own optim", function()
   it('wins over ours', function()
      files.write(path 'optim.lua', 'return "mine"')
      files.write(path 'main.lua', 'io.write((require "optim"))')
      assert.equal('mine', (shell.run({ shell.rcutorch, 'main.lua' }, path '.')))
   end)
end)
