-- Convolution from its definition, one product at a time, on flat lists of numbers.
local convolution = {}

local function zeros(count)
   local list = {}
   for i = 1, count do list[i] = 0 end
   return list
end

-- Every (image position, tap, response position) that meet, each counted in row-major order from 0.
local function meetings(axes)
   local list = { { 0, 0, 0 } }
   for _, axis in ipairs(axes) do
      local longer = {}
      for _, outer in ipairs(list) do
         for position = 0, axis.response - 1 do
            for tap = 0, axis.kernel - 1 do
               local at = position * axis.stride + tap * axis.dilation - axis.padding
               if at >= 0 and at < axis.image then
                  longer[#longer + 1] =
                     { outer[1] * axis.image + at, outer[2] * axis.kernel + tap, outer[3] * axis.response + position }
               end
            end
         end
      end
      list = longer
   end
   return list
end

-- A case has `samples`, `groups`, the `inputs` and `outputs` of a group, and `axes`, each with `image`, `response`,
-- `kernel`, `stride`, `padding` and `dilation`. Gives each of the three arrays as worked out from the other two.
function convolution.passes(case, image, filter, response)
   local area, taps, positions = 1, 1, 1
   for _, axis in ipairs(case.axes) do
      area, taps, positions = area * axis.image, taps * axis.kernel, positions * axis.response
   end
   local of_image, of_filter, of_response, list = zeros(#image), zeros(#filter), zeros(#response), meetings(case.axes)
   for block = 0, case.samples * case.groups - 1 do
      for output = 0, case.outputs - 1 do
         for input = 0, case.inputs - 1 do
            local x0, y0 = (block * case.inputs + input) * area + 1, (block * case.outputs + output) * positions + 1
            local w0 = ((block % case.groups * case.outputs + output) * case.inputs + input) * taps + 1
            for _, meeting in ipairs(list) do
               local x, w, y = x0 + meeting[1], w0 + meeting[2], y0 + meeting[3]
               of_image[x] = of_image[x] + filter[w] * response[y]
               of_filter[w] = of_filter[w] + image[x] * response[y]
               of_response[y] = of_response[y] + image[x] * filter[w]
            end
         end
      end
   end
   return of_image, of_filter, of_response
end

return convolution
