-- Times the cases of wide.txt and layers.txt, as wide.py does for PyTorch. Prints `group/name<TAB>microseconds`.
-- usage: rcutorch wide.lua [SCALE [PATTERN]]    SCALE (default 1) multiplies the sizes that are written as n(...)
local rcutorch = require 'rcutorch'
require 'cunn'
require 'cudnn'
local timing = paths.dofile 'timing.lua'

local SCALE, PATTERN = tonumber(arg[1]) or 1, arg[2] or ''
local METHOD = { warm_ups = 2, seconds = 0.02, wait = cutorch.synchronize }
local CLASSES = { float = 'torch.CudaTensor', half = 'torch.CudaHalfTensor', double = 'torch.CudaDoubleTensor' }

---@param class string
---@return table scope what the tables' code may name, with `t` making tensors of the class
local function scope_for(class)
   local make = setmetatable({}, { __index = _G })
   function make.n(size) return math.max(1, math.floor(size * SCALE)) end
   function make.f(...) return torch.CudaTensor(...):uniform(0.5, 1.5) end
   function make.t(...) return make.f(...):type(class) end
   function make.z(...) return make.f(...):type 'torch.ZCudaTensor' end
   function make.b(...) return make.f(...):gt(1) end
   function make.l(top, ...) return torch.CudaLongTensor(...):random(top) end
   function make.s(...) return make.b(...):type(class):mul(2):add(-1) end
   function make.labels(rows, classes, count)
      local lists = make.l(classes, rows, classes)
      lists:narrow(2, count + 1, classes - count):zero()
      return lists
   end
   function make.undone(pooling, Unpooling) return nn.Sequential():add(pooling):add(Unpooling(pooling)) end
   function make.spd(side)
      local x = make.t(side, side):add(-1)
      return (x * x:t()):add(side, x.new():eye(side))
   end
   return make
end

---@param code string
---@param scope table
---@return any
local function evaluate(code, scope) return setfenv(assert(loadstring(code)), scope)() end

---Calls `case` for each row of a table and each of its types, with the row's operands made.
---@param file string
---@param suffixes string[] of the names that a row is timed under
---@param case fun(code: string, scope: table, class: string, suffix: string): function
local function each_case(file, suffixes, case)
   for line in io.lines(paths.concat(paths.dirname(paths.thisfile()), file)) do
      local name, types, operands, code = line:match '^([^#].-) | (.-) | (.-) | (.-) | '
      for type in (types == 'all' and 'float half double' or types or ''):gmatch '%a+' do
         for _, suffix in ipairs(suffixes) do
            local label = ('%s %s%s'):format(name, type, suffix)
            if label:find(PATTERN) then
               timing.report(label, function()
                  local scope = scope_for(CLASSES[type])
                  evaluate(operands, scope)
                  return timing.measure(case(code, scope, CLASSES[type], suffix), METHOD)
               end)
               collectgarbage()
            end
         end
      end
   end
end

rcutorch.setFusion(false) -- it would merge the repetitions of a case
each_case('wide.txt', { '' }, function(code, scope)
   return evaluate('return function() return ' .. code .. ' end', scope)
end)

---A layer's steps fuse, as they do by default. Setting fusion launches them, which keeps the repetitions apart.
local function launch() rcutorch.setFusion(true) end

each_case('layers.txt', { ' forward', ' backward' }, function(code, scope, class, suffix)
   local layer, x, y = evaluate('return ' .. code, scope):type(class), scope.x, scope.y
   local output = layer:forward(x, y)
   if suffix == ' forward' then return function() layer:forward(x, y); launch() end end
   local second = y or output:clone()
   return function() layer:backward(x, second); launch() end
end)
