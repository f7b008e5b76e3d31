-- What `loadt7` makes of classes that it does not have, and that lay their instances out in their own ways.
local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'

local path = files.scratch(before_each, after_each)

for _, mode in ipairs { 'binary', 'ascii', 'b32' } do
   describe('in the mode ' .. mode, function()
      local file, number

      before_each(function()
         file, number = torch.DiskFile(path 'a', 'w'):longSize(mode == 'b32' and 4 or 8), 1000
         if mode ~= 'ascii' then file:binary() end
      end)

      local function begin(tag)
         number = number + 1
         file:writeInt(torch.IntStorage { tag, number })
      end

      local function begin_table(size)
         begin(3)
         file:writeInt(size)
      end

      local function objects(...)
         for i = 1, select('#', ...) do file:writeObject((select(i, ...))) end
      end

      local function instance(name, version)
         begin(4)
         for _, text in ipairs { 'V ' .. version, name } do
            file:writeInt(#text)
            file:writeChar(torch.CharStorage():string(text))
         end
      end

      local function load()
         file:close()
         return rcutorch.loadt7(path 'a', mode)
      end

      local function fields(weight) return { modules = { { weight = torch.FloatTensor { weight } } } } end

      it('models for several GPUs keep their weights', function()
         begin_table(4)
         objects 'old'
         instance('nn.DataParallelTable', 1)
         objects(fields(1), 'new')
         instance('nn.DataParallelTable', 3)
         objects({ 1, 2 }, fields(2), 'placed')
         instance('nn.GPU', 1)
         objects({ 'torch.CudaTensor', 2 }, fields(3), 'epoch', 4)
         local loaded = load()
         for weight, name in ipairs { 'old', 'new', 'placed' } do
            assert.equal(weight, loaded[name].modules[1].weight[1])
         end
         assert.same({ 'nn.DataParallelTable', 4 }, { loaded.new.__typename, loaded.epoch })
      end)

      it("tds's containers become tables", function()
         instance('tds.Vec', 0)
         file:writeLong(4)
         objects(7, nil)
         instance('tds.Hash', 0)
         file:writeLong(2)
         objects('x', true, 5, 'y')
         instance('tds.AtomicCounter', 0)
         file:writeLong(9)
         local hash = { __typename = 'tds.Hash', x = true, [5] = 'y' }
         local counter = { __typename = 'tds.AtomicCounter', value = 9 }
         assert.same({ __typename = 'tds.Vec', 7, nil, hash, counter }, load())
      end)

      for extra, write in pairs {
         table = function() objects(fields(1)) end, string = function() objects 'more' end,
         number = function() file:writeInt(torch.IntStorage { 0, 0 }) end,
      } do
         for position = 1, 3 do
            it(('a class that leaves a %s behind is named, as item %d of 3'):format(extra, position), function()
               begin_table(3)
               for key = 1, 3 do
                  objects(key)
                  instance(key == position and 'my.Odd' or 'my.Plain', 1)
                  objects { size = key }
                  if key == position then write() end
               end
               local cause = (extra ~= 'string' or position == 3) and 'damaged, <my.Odd>' or '<my.Odd>'
               files.assert_refused(cause, load, path 'a')
            end)
         end
      end
   end)
end
