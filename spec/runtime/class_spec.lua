local shell = require 'spec.support.shell'
local support = require 'spec.support'

local assert_error = support.assert_error

describe('torch.class', function()
   local shapes = {}
   local Shape = torch.class('shapes.Shape', shapes)
   function Shape:__init(name) self.name = name end
   function Shape:describe() return 'a ' .. self.name end

   local Square, parent = torch.class('shapes.Square', 'shapes.Shape', shapes)
   function Square:__init(side)
      parent.__init(self, 'square')
      self.side = side
   end

   it('makes instances that inherit, also what is added later', function()
      local square = shapes.Square(3)
      assert.same({ 'a square', 3, 4 }, { square:describe(), square.side, shapes.Square.new(4).side })
      function shapes.Shape.corners() return 'some' end
      assert.equal('some', square:corners())
      assert.is_true(rawequal(parent, Shape))
   end)

   it('puts a class where its name points', function()
      finally(function() rawset(_G, 'class_spec', nil) end)
      local module = { inner = {} }
      rawset(_G, 'class_spec', module)
      torch.class 'class_spec.inner.Thing'
      assert.equal('class_spec.inner.Thing', tostring(module.inner.Thing()))
      assert_error('nowhere is an invalid module name', torch.class, 'nowhere.Thing')
   end)

   it('refuses a name that is taken and a parent that is unknown', function()
      assert_error('already assigned', torch.class, 'shapes.Shape', shapes)
      assert_error('invalid parent class name', torch.class, 'shapes.Circle', 'shapes.Oval', shapes)
      assert.is_nil(shapes.Circle)
   end)

   it('tells types apart', function()
      local square = shapes.Square(1)
      assert.same({ 'shapes.Square', 'table', 'nil' }, { torch.type(square), torch.type {}, torch.type(nil) })
      assert.is_nil(torch.typename {})
      for _, wanted in ipairs { 'shapes.Square', 'shapes.Shape', shapes.Shape, 'shapes%.S.*' } do
         assert.is_true(torch.isTypeOf(square, wanted))
      end
      assert.is_false(torch.isTypeOf(square, 'Square') or torch.isTypeOf(shapes.Shape(), shapes.Square))
   end)

   it('finds a class by name', function()
      assert.is_true(rawequal(Square, torch.getmetatable 'shapes.Square'))
      assert.is_true(rawequal(shapes.Square, torch.getconstructortable 'shapes.Square'))
      assert.is_nil(torch.factory 'shapes.Square'().side)
      assert.equal('a blob', torch.setmetatable({ name = 'blob' }, 'shapes.Shape'):describe())
      assert.is_nil(torch.getmetatable 'shapes.Oval')
      Shape.__version = 2
      assert.same({ 2, 1 }, { torch.version(shapes.Shape()), torch.version(shapes.Square(1)) })
   end)

   it('calls inherited hooks for operators and indexing', function()
      local Hooked = torch.class('shapes.Hooked', shapes)
      torch.class('shapes.Heir', 'shapes.Hooked', shapes)
      local heir = shapes.Heir()
      assert_error('no addition operator', function() return heir + 1 end)
      for _, name in ipairs { 'add', 'sub', 'mul', 'div', 'pow', 'unm', 'concat', 'call', 'tostring' } do
         Hooked['__' .. name .. '__'] = function() return name end
      end
      local results = { heir + 1, 1 - heir, heir * heir, heir / 1, heir ^ 1, -heir, heir .. '', heir(), tostring(heir) }
      assert.equal('add sub mul div pow unm concat call tostring', table.concat(results, ' '))

      local written
      function Hooked.__index__(_, key) return key, type(key) == 'number' end
      function Hooked.__newindex__(_, key, value)
         if type(key) == 'number' then written = value end
         return type(key) == 'number'
      end
      heir[1], heir.plain = 'hooked', 'kept'
      assert.same({ 'hooked', 1, 'kept' }, { written, heir[1], heir.plain })
   end)

   it('finds the classes that are loaded on first use', function()
      local output = shell.script [[
         torch.class('Options', 'torch.CmdLine')
         print(Options().argseparator, type(torch.factory 'torch.Timer'))
      ]]
      assert.equal(',\tfunction\n', output)
   end)
end)

describe('a function of torch', function()
   local module = {}
   torch.class('spec.Sparse', module).torch = {
      add = function(...) return 'add', select('#', ...) end,
      cat = function(list) return #list end,
      zeros = function(size) return -size end,
      sum = function() error('own error', 0) end,
   }
   local sparse = module.Sparse()

   it("goes through the `torch` table of an argument's class", function()
      assert.same({ 'add', 3 }, { torch.add(sparse, 1, nil) })
      assert.same({ 'add', 2 }, { torch.add(torch.Tensor(), sparse) })
      assert.same({ 2, -3 }, { torch.cat { sparse, sparse }, torch.zeros(3, 'spec.Sparse') })
      assert.same({ false, 'own error' }, { pcall(torch.sum, sparse) })
   end)

   it('is refused if the table lacks it', function()
      assert.matches('mul: invalid arguments', select(2, pcall(torch.mul, sparse, 2)))
   end)
end)
