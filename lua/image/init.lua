-- Torch7's `image` package. A picture is a tensor of channels x height x width, or of height x width.
local image = {}

for _, family in ipairs { 'files', 'geometry', 'colours', 'filters', 'drawing', 'grid', 'display' } do
   for name, member in pairs(require('image.' .. family)) do image[name] = member end
end

rawset(_G, 'image', image)
return image
