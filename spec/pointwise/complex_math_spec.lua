-- Complex functions of tensors against the C library's, which follow C99 on branch cuts, zeros and infinities.
local ffi = require 'ffi'
local support = require 'spec.support'
local c99 = require('ztorch').complex

local complex = ffi.typeof 'complex double'

local LIMITS = {
   ZFloat = { epsilon = 2 ^ -23, tiny = 2 ^ -126, huge = 2 ^ 127, exp = 89, round = ffi.typeof 'complex float' },
   ZDouble = { epsilon = 2 ^ -52, tiny = 2 ^ -1022, huge = 2 ^ 1023, exp = 710, round = complex },
}

-- Points on and beside the cuts and branch points, and at both ends of the range.
local function awkward_points(limits)
   local e, parts, points = limits.epsilon, {}, {}
   for _, size in ipairs {
      0, limits.tiny / 16, math.sqrt(limits.tiny) / 4, e, 2 ^ -10, 0.5, 0.625, 0.78125, 1 - e, 1, 1 + e, 2, 11, 25,
      limits.exp, 4 / e, math.sqrt(limits.huge / 2) * 8, limits.huge * 1.5,
   } do
      parts[#parts + 1], parts[#parts + 2] = size, -size
   end
   for _, re in ipairs(parts) do
      for _, im in ipairs(parts) do points[#points + 1] = complex(re, im) end
   end
   return points
end

-- Each part on its own must be within a few units in its last place, and a zero or an infinity must have its sign.
local function assert_accurate(limits, want, got, label, point)
   want = limits.round(want.re, want.im)
   for _, part in ipairs { 're', 'im' } do
      local a, b = want[part], got[part]
      local is_near = a == b or math.abs(a) < math.huge
         and math.abs(a - b) <= 8 * limits.epsilon * math.max(math.abs(a), limits.tiny)
      if not is_near or a == 0 and b == 0 and 1 / a ~= 1 / b then
         error(('%s(%.17g, %.17g).%s is %.17g, not %.17g'):format(label, point.re, point.im, part, b, a), 2)
      end
   end
end

support.each_class('complex', function(class)
   local limits = LIMITS[class.type]
   local points = awkward_points(limits)

   describe(class.name, function()
      for name in ('exp log sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh proj conj'):gmatch '%S+' do
         it(name .. ' is accurate at branch cuts and extremes', function()
            local got = torch[name](class.Tensor(points)):zdouble()
            for i, point in ipairs(points) do assert_accurate(limits, c99[name](point), got[i], name, point) end
         end)
      end

      it('takes moduli and angles without overflow or underflow', function()
         local z = class.Tensor(points)
         local moduli, angles = z:abs():double(), z:arg():double()
         for i, point in ipairs(points) do
            local want = complex(c99.abs(point), c99.arg(point))
            assert_accurate(limits, want, complex(moduli[i], angles[i]), 'abs and arg', point)
         end
      end)

      it('divides without overflow or underflow', function()
         for _, scale in ipairs { limits.huge / 4, limits.huge ^ 0.5 * 2, 1, limits.tiny ^ 0.5 / 8, limits.tiny } do
            local top, bottom = class.Tensor { (7 + 1i) * scale }, class.Tensor { (3 + 4i) * scale }
            support.assert_close({ 1 - 1i }, top:cdiv(bottom), class.tolerance)
         end
         support.assert_equal({ 0, 0 }, class.Tensor { 1 + 1i }:cdiv(class.Tensor { complex(math.huge, math.huge) }))
      end)

      it('raises to powers, whole ones exactly', function()
         support.assert_equal({ -7 + 24i, -1 + 0i }, class.Tensor { 3 + 4i, 1i }:pow(2))
         support.assert_equal({ -4 - 4i, 1i }, class.Tensor { 1 + 1i, 1i }:pow(5))
         support.assert_close({ math.exp(-math.pi / 2), 0, 0, 0, 1, 0 },
            class.Tensor { 1i, 0, 0 }:cpow(class.Tensor { 1i, 2.5, 0 }), class.tolerance)
      end)

      it('has log10, log1p and sign', function()
         support.assert_close({ 2, math.pi / math.log(10) }, class.Tensor { -100 }:log10(), class.tolerance)
         support.assert_close({ 1, 1 }, class.Tensor { 1e-20 + 1e-20i }:log1p():mul(1e20), class.tolerance)
         local far = complex(0, -limits.huge)
         support.assert_close({ 0.6 + 0.8i, 0i, 0 - 1i }, class.Tensor { 3 + 4i, 0, far }:sign(), class.tolerance)
      end)
   end)
end)
