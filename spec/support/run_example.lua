-- usage: rcutorch run_example.lua FILE
-- Runs a file, and checks that each line that ends in `--> text` printed that text, white space aside.
local file = arg[1]
local printed = {}

local function squeezed(text) return (text:gsub('%s+', ' '):gsub('^ ', ''):gsub(' $', '')) end

rawset(_G, 'print', function(...)
   local line = debug.getinfo(2, 'l').currentline
   for position = 1, select('#', ...) do
      printed[line] = (printed[line] or '') .. ' ' .. tostring((select(position, ...)))
   end
end)
rawset(_G, 'arg', { [0] = file })
dofile(file)

local number = 0
for line in io.lines(file) do
   number = number + 1
   local promised, actual = line:match 'print.*%-%->(.*)', squeezed(printed[number] or '')
   if promised and squeezed(promised) ~= actual then
      error(('line %d printed "%s", not "%s"'):format(number, actual, squeezed(promised)), 0)
   end
end
