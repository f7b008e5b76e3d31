-- Pooling and resampling by their definitions, on nested Lua tables.
local windows = {}

-- `axes` has a function for each of the input's last dimensions. Given its size, that lists the windows: each a list of
-- positions, with `weights` for them or a `divisor`. `combine` is 'max' or 'sum'.
function windows.apply(input, axes, combine)
   local first, lists = input:dim() - #axes, {}
   for i, axis in ipairs(axes) do lists[i] = axis(input:size(first + i)) end
   local function value_of(x, chosen, depth)
      local window = chosen[depth]
      if not window then return x end
      local result = combine == 'max' and -math.huge or 0
      for i, position in ipairs(window) do
         local value = value_of(x[position], chosen, depth + 1)
         local weight = window.weights and window.weights[i] or 1
         result = combine == 'max' and math.max(result, value) or result + weight * value
      end
      return result / (window.divisor or 1)
   end
   local function build(x, depth, chosen)
      if depth > input:dim() then return value_of(x, chosen, 1) end
      local result = {}
      for i, item in ipairs(depth <= first and x or lists[depth - first]) do
         if depth > first then chosen[depth - first] = item end
         result[i] = build(depth <= first and item or x, depth + 1, chosen)
      end
      return result
   end
   return torch.DoubleTensor(build(input:totable(), 1, {}))
end

-- Options: `dilation`, `ceil`, and `divisor`, which is 'taps' or 'padded'.
function windows.sliding(size, stride, padding, options)
   options = options or {}
   local dilation = options.dilation or 1
   return function(length)
      local list, start, extent = {}, 1 - padding, (size - 1) * dilation + 1
      while start <= length and start + extent - 1 <= length + padding + (options.ceil and stride - 1 or 0) do
         local window, padded = {}, 0
         for position = start, start + extent - 1, dilation do
            if position >= 1 and position <= length then table.insert(window, position) end
            if position <= length + padding then padded = padded + 1 end
         end
         window.divisor = ({ taps = #window, padded = padded })[options.divisor]
         list[#list + 1], start = window, start + stride
      end
      return list
   end
end

-- `window_of(i, length)` gives each of `count_of(length)` windows.
function windows.each(count_of, window_of)
   return function(length)
      local list = {}
      for i = 1, count_of(length) do list[i] = window_of(i, length) end
      return list
   end
end

return windows
