-- Writes docs/api.md, docs/layers.md and types/ from the loaded module and its source, so that they cannot drift.
-- usage, in the checkout: build/bin/rcutorch tools/reference.lua [FOLDER]    FOLDER defaults to the checkout
package.path = './?.lua;' .. package.path

-- Tensors come first, before the packages of layers can add to them.
for _, part in ipairs { 'tensors', 'layers' } do
   for path, lines in pairs(require('tools.reference.' .. part)) do
      path = (arg[1] or '.') .. '/' .. path
      paths.mkdir(paths.dirname(path))
      local file = assert(io.open(path, 'w'))
      assert(file:write(table.concat(lines, '\n'), '\n'))
      assert(file:close())
   end
end
