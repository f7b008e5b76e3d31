-- Escape sequences: `red` is plain, `Red` bold and `_red` the background.
local colors = { none = '\27[0m' }
for number, name in ipairs { 'black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white' } do
   colors[name] = ('\27[0;%dm'):format(29 + number)
   colors[name:gsub('^.', string.upper)] = ('\27[1;%dm'):format(29 + number)
   colors['_' .. name] = ('\27[%dm'):format(39 + number)
end
return colors
