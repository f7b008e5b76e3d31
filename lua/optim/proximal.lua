-- ISTA and FISTA with backtracking: Beck and Teboulle (2009), sections 3 and 4.
local check = require 'nn.check'
local step = require 'optim.step'

---Minimises the sum of a smooth function and one that need not be, such as a 1-norm. Settings: `doFistaUpdate` for
---FISTA's momentum (without it, this is ISTA), the guess `L` (0.1) of the gradient's Lipschitz constant, which is kept
---up to date, its factor `Lstep` (1.5), `maxline` (20), `maxiter` (50), the least change `errthres` (1e-4) and
---`verbose`.
---@param smooth fun(x: Tensor, mode?: 'dx'): number, Tensor? gives the gradient too for 'dx'
---@param rough fun(x: Tensor): number
---@param shrink fun(x: Tensor, L: number) applies the proximal operator of `rough / L` in place
---@param x Tensor the start, which becomes the solution
---@param config? table
---@return Tensor solution
---@return table[] history `F`, `Fply`, `Gply`, `L`, `Q` and `nline` of each iteration
function optim.FistaLS(smooth, rough, shrink, x, config)
   config = step.begin(x, config)
   for _, name in ipairs { 'xkm', 'y', 'ply' } do config[name] = (config[name] or x.new()):resizeAs(x):copy(x) end
   local previous, y, offset = config.xkm, config.y, config.ply
   local history, pace = {}, 1
   config.L = config.L or 0.1

   ---Sets `x` to the proximal step from `y`, shortened until the smooth part is under its quadratic model.
   local function backtrack()
      local value, gradient = smooth(y, 'dx')
      gradient = check.shaped(gradient, 'the gradient', x):clone()
      for attempt = 1, math.huge do
         shrink(x:add(y, -1 / config.L, gradient), config.L)
         local model = value + gradient:dot(offset:csub(x, y)) + config.L / 2 * offset:dot(offset)
         local is_under = smooth(x) <= model
         if is_under or attempt > (config.maxline or 20) then
            if not is_under then x:copy(previous) end
            return { nline = attempt, L = config.L, Q = model }
         end
         config.L = config.L * (config.Lstep or 1.5)
      end
   end

   repeat
      local record, last = backtrack(), history[#history]
      local next_pace = config.doFistaUpdate and (1 + math.sqrt(1 + 4 * pace * pace)) / 2 or 1
      y:add(x, (pace - 1) / next_pace, offset:csub(x, previous))
      previous:copy(x)
      record.Fply, record.Gply = smooth(y), rough(y)
      record.F, history[#history + 1], pace = record.Fply + record.Gply, record, next_pace
      if config.verbose then
         record.xk, record.y = x:clone(), y:clone()
         print(('iter=%d nline=%d L=%g F=%g'):format(#history, record.nline, record.L, record.F))
      end
   until #history >= (config.maxiter or 50) or last and math.abs(record.F - last.F) <= (config.errthres or 1e-4)
   x:copy(y)
   return y, history
end
