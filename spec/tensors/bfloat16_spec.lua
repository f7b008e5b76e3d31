local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'

local path = files.scratch(before_each, after_each)

support.each_class('BFloat16', function(class)
   describe(class.name, function()
      it('rounds once, to the nearest, and ties to even', function()
         local Double = class.cuda and torch.CudaDoubleTensor or torch.DoubleTensor
         local function rounded(values, source) return (source or Double)(values):type(class.name) end
         -- From 256 on the values are 2 apart; the least is 2^-133 and the greatest 2^128 - 2^120.
         support.assert_equal({ 256, 260, 258, -256 }, rounded { 257, 259, 257 + 2 ^ -40, -257 })
         support.assert_equal({ 0, 2 ^ -133, 2 ^ -132 }, rounded { 2 ^ -134, 1.5 * 2 ^ -134, 1.5 * 2 ^ -133 })
         local greatest = 2 ^ 128 - 2 ^ 120
         support.assert_equal({ greatest, math.huge, -math.huge, 0 / 0 },
            rounded { greatest + 2 ^ 118, greatest + 2 ^ 119, -1e300, 0 / 0 })
         local tie = 2LL ^ 60 + 2LL ^ 52
         support.assert_equal({ 2 ^ 60, 2 ^ 60 + 2 ^ 53 }, rounded({ tie, tie + 1 }, class.Long))
      end)

      it('has the range of floats, and sums in them', function()
         assert.equal(2 ^ 100, (class.Tensor { 2 ^ 50 } * 2 ^ 50)[1])
         local ones = class.Tensor(20, 1024):fill(1)
         assert.same({ 20480, 1024, 1024 }, { ones:sum(), ones:sum(2)[1][1], (ones * ones:t())[20][20] })
      end)

      it('keeps its two bytes in safetensors and t7, and becomes floats where a format lacks it', function()
         local x = class.Tensor { 1, -2.5, 2 ^ 100 }
         rcutorch.savesafetensors(path 'a', { x = x })
         assert.matches('"dtype":"BF16".*\128\63\32\192\128\113$', files.read(path 'a'))
         rcutorch.savenpy(path 'b', x)
         local file = require('hdf5').open(path 'c', 'w')
         file:write('/x', x)
         for name, loaded in pairs {
            [class.host.name] = { rcutorch.loadsafetensors(path 'a').x },
            [class.name .. ' '] = {
               torch.deserialize(torch.serialize(x)), torch.deserialize(torch.serialize(x, 'ascii')),
            },
            ['torch.FloatTensor'] = { rcutorch.loadnpy(path 'b'), file:read('/x'):all() },
         } do
            for _, y in ipairs(loaded) do assert.same({ name:match '%S+', x:totable() }, { y:type(), y:totable() }) end
         end
         file:close()
      end)
   end)
end)
