local support = require 'spec.support'

support.each_class('Float', function(class)
   local T = class.Tensor
   local function M() return T { { 1, 2, 3 }, { 4, 5, 6 } } end
   local function rows(...) return class.Long { ... } end

   -- Each gives a 2 x 3 result.
   local OPS = {
      mm = { { 1, 2, 3, 2, 4, 6 }, function(r) return r:mm(T { { 1 }, { 2 } }, T { { 1, 2, 3 } }) end },
      addmm = { M(), function(r) return r:addmm(1, M(), 0, T(2, 1), T(1, 3)) end },
      cumsum = { { 1, 3, 6, 4, 9, 15 }, function(r) return r:cumsum(M(), 2) end },
      sum = { M(), function(r) return torch.sum(r, M():view(2, 3, 1), 3):squeeze(3) end },
      cat = { M(), function(r) return r:cat(M():sub(1, 1), M():sub(2, 2), 1) end },
      index = { { 4, 5, 6, 1, 2, 3 }, function(r) return r:index(M(), 1, rows(2, 1)) end },
      sort = { { 3, 2, 1, 6, 5, 4 }, function(r) return (torch.sort(r, rows(), M(), 2, true)) end },
      renorm = { M(), function(r) return r:renorm(M(), 2, 1, 100) end },
      tril = { { 1, 0, 0, 4, 5, 0 }, function(r) return r:tril(M()) end },
      eye = { { 1, 0, 0, 0, 1, 0 }, function(r) return r:eye(2, 3) end },
      ones = { { 1, 1, 1, 1, 1, 1 }, function(r) return r:ones(2, 3) end },
      reshape = { M(), function(r) return r:reshape(M():view(6), 2, 3) end },
      repeatTensor = { { 1, 2, 3, 1, 2, 3 }, function(r) return r:repeatTensor(M()[1], 2, 1) end },
      gesv = { M(), function(r) return (torch.gesv(r, T(), M(), T():eye(2))) end },
   }

   describe('a strided result of ' .. class.name .. ' in another shape', function()
      for name, op in pairs(OPS) do
         local expected, call = T(2, 3):copy(T(support.flat(op[1]))), op[2]

         it('takes the shape of ' .. name .. ' where that touches no neighbour', function()
            local frame = T(3, 2, 3):fill(-1)
            support.assert_equal(expected, call(frame[2]:t()))
            support.assert_equal({ -6, -6 }, { frame[1]:sum(), frame[3]:sum() })
            frame = T(6, 2):fill(-1)
            support.assert_equal(expected, call(frame:select(2, 1)))
            support.assert_equal({ support.flat(expected), -1, -1, -1, -1, -1, -1 }, frame:t())
            support.assert_equal(expected, call(T(1):expand(6)))
         end)

         it('is refused by ' .. name .. ' elsewhere, and stays as it was', function()
            local frame = T(3, 4):fill(-1)
            for _, result in ipairs { frame:narrow(2, 1, 2), frame[1]:narrow(1, 1, 1):expand(6) } do
               local before = support.geometry(result)
               support.assert_error('without overwriting its neighbours', call, result)
               assert.same({ before, -12 }, { support.geometry(result), frame:sum() })
            end
         end)
      end

      it('takes the shape of a pointwise op where it can, even of one that reads it', function()
         local result = M():t()
         support.assert_equal(T { { 2, 6, 5 }, { 9, 8, 12 } }, result:add(M(), result))
      end)

      it('is written through its own strides by a pointwise op elsewhere', function()
         local frame = T(3, 3):zero()
         frame:narrow(2, 1, 2):mul(M(), 2)
         support.assert_equal({ 2, 4, 0, 6, 8, 0, 10, 12, 0 }, frame)
      end)

      it('gains and loses sizes of 1 in place', function()
         local frame = T(2, 4):zero()
         support.assert_equal(M():view(2, 1, 3), torch.sum(frame:narrow(2, 2, 3), M():view(2, 1, 3), 2))
         support.assert_equal({ 0, 1, 2, 3, 0, 4, 5, 6 }, frame)
      end)
   end)
end)

describe('a result for positions', function()
   it('must be of a type that holds them all', function()
      local x, values, narrow = torch.CudaTensor():range(1, 256), torch.CudaTensor(), torch.CudaByteTensor()
      for _, call in ipairs {
         function(of) return select(2, torch.max(values, narrow, of, 1)) end,
         function(of) return select(2, torch.sort(values, narrow, of)) end,
         function(of) return torch.nonzero(narrow, of) end,
         function(of) return torch.multinomial(narrow, of, of:size(1)) end,
      } do
         support.assert_error('cannot hold every number up to 256', call, x)
         assert.equal(255, call(x:sub(1, 255)):max())
      end
   end)
end)
