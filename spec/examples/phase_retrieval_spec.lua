local shell = require 'spec.support.shell'

describe('examples/phase_retrieval.lua', function()
   it('shows its progress, and writes a recovered picture that matches the true one', function()
      shell.in_folder(function(folder)
         local side, script = 48, shell.root .. '/examples/phase_retrieval.lua'
         local output, status = shell.run({ shell.rcutorch, script, '-side', '48', '-iterations', '300' }, folder)
         assert.equal(0, status, output)
         assert.matches('iteration  300', output)

         local pixels = shell.read(folder .. '/phase_retrieval.pgm'):match '^P5 144 48 255\n(.*)$'
         local panels = torch.ByteTensor(torch.ByteStorage():string(pixels)):view(side, 3, side):int()
         local picture, recovered = panels:select(2, 1), panels:select(2, 3)
         assert.equal(255, picture:max())
         assert.is_true((picture - recovered):abs():max() <= 2)
      end)
   end)
end)
