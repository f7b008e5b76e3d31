local layers = require 'spec.support.layers'
local support = require 'spec.support'

local T = torch.DoubleTensor
local A, B, C = T { { 1, 6 }, { 3, 8 } }, T { { 2, 4 }, { 5, 1 } }, T { { 4, 3 }, { 2, 2 } }

local function each_as_table(list)
   local tables = {}
   for i, x in ipairs(list) do tables[i] = x:totable() end
   return tables
end

describe('table layers', function()
   for number, case in ipairs {
      { nn.CAddTable(), { A, B, C }, { { 7, 13 }, { 10, 11 } } },
      { nn.CAddTable(), { A }, A },
      { nn.CAddTable(true), { A, B:view(4) }, { { 3, 10 }, { 8, 9 } } },
      { nn.CSubTable(), { A, B }, { { -1, 2 }, { -2, 7 } } },
      { nn.CMulTable(), { A, B, C }, { { 8, 72 }, { 30, 16 } } },
      { nn.CMulTable(), { A, B:view(4), T { { 0, 1 }, { 1, 0 } }, C }, { { 0, 72 }, { 30, 0 } } },
      { nn.CMulTable(), { A }, A },
      { nn.CDivTable(), { A, B }, { { 0.5, 1.5 }, { 0.6, 8 } } },
      { nn.CMaxTable(), { A, B, C }, { { 4, 6 }, { 5, 8 } } },
      { nn.CMinTable(), { A, B, C }, { { 1, 3 }, { 2, 1 } } },
      { nn.CAddTensorTable(), { A[1], { B[1], C[1] } }, { T { 3, 10 }, T { 5, 9 } } },
      { nn.SelectTable(-1), { { A }, B }, B },
      { nn.SelectTable(1), { { A, C }, B }, { A, C } },
      { nn.NarrowTable(2, 2), { A, B, { C }, A }, { B, { C } } },
      { nn.FlattenTable(), { A, { { B }, C } }, { A, B, C } },
      { nn.ZipTable(), { { A, B }, { C, A }, { B, C } }, { { A, C, B }, { B, A, C } } },
      { nn.ZipTableOneToMany(), { A, { B, C } }, { { A, B }, { A, C } } },
      { nn.SplitTable(1, 1), A, { T { 1, 3 }, T { 6, 8 } } },
      { nn.JoinTable(1, 1), { A, T { { 0 }, { 9 } } }, { { 1, 6, 0 }, { 3, 8, 9 } } },
      { nn.JoinTable(-2), { A, T { { 0, 9 } } }, { { 1, 6 }, { 3, 8 }, { 0, 9 } } },
      { nn.MixtureTable(), { A, { B, C } }, { { 26, 22 }, { 31, 19 } } },
      { nn.MixtureTable(), { A[1], B }, { 32, 10 } },
      { nn.MixtureTable(3), { A, torch.cat(B, C, 3) }, { { 26, 22 }, { 31, 19 } } },
   } do
      it(('%s computes case %d'):format(torch.type(case[1]), number), function() layers.check(unpack(case)) end)
   end

   it('mix experts that are slices as they do those in a table', function()
      local experts = layers.random { 2, 2, 2, 3 }
      for _, gates in ipairs { A, A[1] } do
         for dim = 1, 3 do
            local slices = { experts:select(dim, 1):clone(), experts:select(dim, 2):clone() }
            layers.check(nn.MixtureTable(dim), { gates, experts }, nn.MixtureTable():forward { gates, slices })
         end
      end
      layers.check(nn.MixtureTable(), { A[1], B[1] }, { 26 })
   end)

   it('show whose each extreme is, among few tensors or many', function()
      for _, class in ipairs(support.classes 'Float Double') do
         local few = { A:type(class.name), B:type(class.name), C:type(class.name) }
         local largest, smallest, many = nn.CMaxTable():type(class.name), nn.CMinTable():type(class.name), {}
         largest:forward(few)
         smallest:forward(few)
         support.assert_equal({ 3, 1, 2, 1 }, largest.maxIdx)
         support.assert_equal({ 1, 3, 3, 2 }, smallest.minIdx)
         for i = 1, 300 do many[i] = class.Tensor { i, -math.abs(i - 7) } end
         support.assert_equal({ 300, 0 }, largest:backward(many, largest:forward(many))[300])
         support.assert_equal({ 300, 7 }, largest.maxIdx)
      end
   end)

   it('find the extremes of integers', function()
      for _, class in ipairs(support.classes 'Byte Long') do
         local layer, x = nn.CMaxTable():type(class.name), { class.Tensor { 1, 5 }, class.Tensor { 3, 2 } }
         support.assert_equal({ 3, 5 }, layer:forward(x))
         support.assert_equal({ 0, 8 }, layer:backward(x, class.Tensor { 7, 8 })[1])
      end
   end)

   it('keep the winners past the end of a smaller input', function()
      for _, class in ipairs(support.classes 'Float') do
         local layer, x = nn.CMaxTable():type(class.name), class.Tensor(6):fill(1)
         layer:forward { x, x * 2 }
         local all = layer.maxIdx:view(6)
         layer:forward { x:sub(1, 2), x:sub(1, 2) }
         support.assert_equal({ 1, 1, 2, 2, 2, 2 }, all)
      end
   end)

   it('never broadcast', function()
      for _, name in ipairs { 'CAddTable', 'CSubTable', 'CMulTable', 'CDivTable', 'CMaxTable', 'CMinTable' } do
         layers.assert_refuses('size mismatch', nn[name](), { A, A[1] })
         layers.assert_refuses('size mismatch', nn[name](), { A, B }, A[1])
         layers.assert_refuses('must be a table', nn[name](), A)
      end
      layers.assert_refuses('inconsistent tensor sizes', nn.JoinTable(1), { A, T(1, 3):zero() })
      layers.assert_refuses('index does not exist', nn.SelectTable(3), { A, B })
      layers.assert_refuses('one gater output per expert', nn.MixtureTable(), { A, { B } })
   end)

   it('split anew what has moved, and leave earlier slices as they were', function()
      local split, x = nn.SplitTable(2), A:clone()
      local first = split:forward(x)
      table.insert(first, 'added')
      first[1]:set()
      support.assert_equal({ { 1, 3 }, { 6, 8 } }, each_as_table(split:forward(x)))
      local earlier = split.output
      support.assert_equal({ { 1, 6 }, { 3, 8 } }, each_as_table(split:forward(x:t())))
      support.assert_equal({ { 1, 3 }, { 6, 8 } }, each_as_table(earlier))
      support.assert_equal({ { 7, 1 }, { 7, 2 } }, split:backward(x, { 7, torch.IntTensor { 1, 2 } }))
   end)

   it('follow a table that shrinks', function()
      for _, layer in ipairs { nn.CAddTable(), nn.CMulTable(), nn.CMaxTable(), nn.JoinTable(1), nn.SelectTable(1) } do
         layer:backward({ A, B, C }, layer:forward { A, B, C })
         assert.equal(2, #layer:backward({ A, B }, layer:forward { A, B }))
      end
   end)

   it('join tensors of other classes', function()
      local layer, x = nn.JoinTable(1), { torch.LongTensor { 1 }, T { 2.5 } }
      support.assert_equal({ 1, 2.5 }, layer:forward(x))
      assert.equal('torch.LongTensor', layer:backward(x, T { 3, 4 })[1]:type())
   end)

   it('write into the storages that their fields have', function()
      for _, layer in ipairs { nn.CAddTable(), nn.CMulTable(), nn.JoinTable(1) } do
         local storage = torch.DoubleStorage(1)
         layer.output, layer.gradInput = T(storage, 1, 0), { T(storage, 1, 0) }
         assert.equal(storage, layer:forward({ A, B }):storage())
         assert.equal(storage, layer:backward({ A, B }, layer.output:clone())[1]:storage())
      end
   end)
end)
