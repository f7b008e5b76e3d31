local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'
local support = require 'spec.support'
require 'nn'

local path = files.scratch(before_each, after_each)

local function run(example, ...)
   local device = 'RCUTORCH_DEVICE=' .. rcutorch.backend()
   local script = shell.root .. '/examples/' .. example
   return shell.run({ 'env', device, 'RCUTORCH_TF32=0', shell.rcutorch, script, ... }, path '.')
end

describe('train_digits', function()
   it('learns, plots its loss and saves a network that works', function()
      local output, status = run('train_digits.lua', '-epochs', '2')
      assert.equal(0, status, output)
      assert.matches('30/30', output)
      assert.matches('>unseen images</text>', files.read(path 'digits/loss.svg'))
      local unseen = rcutorch.loadnpy('examples/data/digits.npy'):narrow(1, 1501, 297):float()
      local net = torch.load(path 'digits/network.t7'):float()
      local _, choices = net:forward((unseen:narrow(2, 1, 64) / 16):view(-1, 1, 8, 8)):max(2)
      local percent = 100 * choices:view(-1):float():eq(unseen:select(2, 65) + 1):sum() / 297
      assert.is_true(percent > 85)
      assert.equal(('%.1f'):format(percent), output:match 'epoch 2: loss %S+ and (%S+)%%')
   end)
end)

-- Against timm's logits, from spec/fixtures/make_resnet.py.
describe('classify', function()
   local FOLDER = shell.root .. '/' .. files.fixture 'tiny_resnet'
   local chances, classes = rcutorch.loadnpy(FOLDER .. '/logits.npy'):softmax():sort(1, true)

   local function expected(names)
      local lines = {}
      for rank = 1, 5 do lines[rank] = ('%5.1f%%  %s\n'):format(100 * chances[rank], names[classes[rank]]) end
      return table.concat(lines)
   end

   it("gives timm's chances under the model's names", function()
      local output = run('classify.lua', FOLDER .. '/picture.png', '-model', FOLDER)
      assert.equal(expected { 'ant', 'bee, bumblebee', 'cat', 'dog', 'eel' }, output)
   end)

   it("takes another model's names, and numbers the classes that have none", function()
      files.write(path 'config.json', '{"id2label": {"3": "d", "0": "a", "1": "b"}}')
      local output = run('classify.lua', FOLDER .. '/picture.png', '-model', FOLDER, '-names', '.')
      assert.equal(expected { 'a', 'b', 'class 2', 'd', 'class 4' }, output)
      assert.matches('^classify: .*config.json', (run('classify.lua', 'config.json', '-model', FOLDER)))
   end)

   it('refuses the weights of another network', function()
      local build = dofile 'examples/classify/resnet.lua'
      support.assert_error('it lacks conv1.weight', build, {})
      support.assert_error('it has layer1.2.bn1.bias', build, { ['layer1.2.bn1.bias'] = torch.ones(1) })
   end)
end)

describe('train_distributed', function()
   it('is train_digits when it runs alone', function()
      local alone, status = run('train_distributed.lua', '-epochs', '1')
      assert.equal(0, status, alone)
      local loss = 'epoch 1: loss (%S+),'
      assert.near(tonumber(run('train_digits.lua', '-epochs', '1'):match(loss)), tonumber(alone:match(loss)), 0.02)
   end)
end)
