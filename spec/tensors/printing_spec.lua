-- The expected texts are what Torch7 prints.
require 'rcutorch'

local CASES = {
   { torch.Tensor(), '[torch.DoubleTensor with no dimension]\n' },
   { torch.IntTensor { 1, -20, 300 }, '   1\n -20\n 300\n[torch.IntTensor of size 3]\n' },
   { torch.Tensor { 0.5, -0.25 }, ' 0.5000\n-0.2500\n[torch.DoubleTensor of size 2]\n' },
   { torch.Tensor { { 1.5, 200 }, { -3, 4 } }, [=[
   1.5000  200.0000
  -3.0000    4.0000
[torch.DoubleTensor of size 2x2]
]=] },
   { torch.Tensor { 1e10, 1 }, ' 1.0000e+10\n 1.0000e+00\n[torch.DoubleTensor of size 2]\n' },
   { torch.Tensor { 0.001, 1000.5 }, ' 1.0000e-03\n 1.0005e+03\n[torch.DoubleTensor of size 2]\n' },
   { torch.Tensor { 1e-200, 0.5 }, ' 1.0000e-200\n  5.0000e-01\n[torch.DoubleTensor of size 2]\n' },
   { torch.Tensor { 0.001, 0.0025 }, '0.001 *\n 1.0000\n 2.5000\n[torch.DoubleTensor of size 2]\n' },
   { torch.Tensor { { 100000.5, 200000 }, { 300000, 400000 } }, [=[
100000 *
  1.0000  2.0000
  3.0000  4.0000
[torch.DoubleTensor of size 2x2]
]=] },
   { torch.Tensor { 1, 0 / 0, -1 / 0 }, '1.000000\nnan\n-inf\n[torch.DoubleTensor of size 3]\n' },
   { torch.Tensor { 0.5, 1 / 0 }, '  5.0000e-01\n         inf\n[torch.DoubleTensor of size 2]\n' },
   { torch.Tensor { 1, 1 / 0 }, ' 1.0000e+00\n        inf\n[torch.DoubleTensor of size 2]\n' },
   { torch.FloatTensor(2, 12):fill(0.5), [=[
Columns 1 to 10
 0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000
 0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000  0.5000

Columns 11 to 12
 0.5000  0.5000
 0.5000  0.5000
[torch.FloatTensor of size 2x12]
]=] },
   {
      torch.ByteTensor { 1, 2, 3, 4, 5, 6, 7, 8 }:view(2, 2, 1, 2),
      '(1,1,.,.) = \n  1  2\n' ..
      '\n' ..
      '(2,1,.,.) = \n  5  6\n' ..
      '\n' ..
      '(1,2,.,.) = \n  3  4\n' ..
      '\n' ..
      '(2,2,.,.) = \n  7  8\n' ..
      '[torch.ByteTensor of size 2x2x1x2]\n',
   },
   {
      torch.Tensor(2, 1, 2):fill(0.01),
      '(1,.,.) = \n 0.01 *\n' ..
      '   1.0000  1.0000\n' ..
      '\n' ..
      '(2,.,.) = \n 0.01 *\n' ..
      '   1.0000  1.0000\n' ..
      '[torch.DoubleTensor of size 2x1x2]\n',
   },
   { torch.FloatTensor { 1.5, 2 }:half(), ' 1.5000\n 2.0000\n[torch.HalfTensor of size 2]\n' },
   { torch.LongStorage { 2, 30 }, '  2\n 30\n[torch.LongStorage of size 2]\n' },
   { torch.FloatStorage(), '[torch.FloatStorage of size 0]\n' },
   { torch.DoubleStorage { 0.01, 0.02 }, '0.01 *\n 1.0000\n 2.0000\n[torch.DoubleStorage of size 2]\n' },
}

describe('tostring', function()
   for number, case in ipairs(CASES) do
      it('prints as Torch7 does, case ' .. number, function() assert.equal(case[2], tostring(case[1])) end)
   end

   it('prints a Cuda tensor under its own name', function()
      assert.equal(' 1  2\n[torch.CudaTensor of size 1x2]\n', tostring(torch.CudaTensor { { 1, 2 } }))
   end)

   it('prints no part of a complex number as 0 that is not', function()
      for _, case in ipairs {
         { { 1e-8i, 1 }, ' 0.0000e+00+1.0000e-08i\n 1.0000e+00+0.0000e+00i\n' },
         { { 0.5 + 4e-5i }, ' 5.0000e-01+4.0000e-05i\n' },
         { { 2e-8i, 0 }, '1e-08 *\n 0.0000+2.0000i\n 0.0000+0.0000i\n' },
         { { 0 / 0, 1e-8i }, 'nan+0.0000e+00i\n0.0000e+00+1.0000e-08i\n' },
         { { 0, 0 }, ' 0.0000+0.0000i\n 0.0000+0.0000i\n' },
      } do
         assert.equal(case[2], tostring(torch.ZDoubleTensor(case[1])):match '^[^[]*')
      end
   end)

   it('chooses the format from a view, not from the rest of its storage', function()
      assert.equal(' 1\n[torch.DoubleTensor of size 1]\n', tostring(torch.Tensor { 1, 0.001 }:narrow(1, 1, 1)))
   end)
end)
