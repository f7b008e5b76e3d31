-- Terminal codes by name: `red`, the bold `Red`, the background `_red`, and `none`. They are empty without a terminal.
local has_colors = torch.isatty(io.stdout) and os.getenv 'TERM' ~= 'dumb' and (os.getenv 'NO_COLOR' or '') == ''

---@param code string|integer
---@return string
local function escape(code) return has_colors and ('\27[%sm'):format(code) or '' end

local colors = { none = escape(0) }
for position, name in ipairs { 'black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white' } do
   colors[name] = escape('0;' .. 29 + position)
   colors[name:gsub('^.', string.upper)] = escape('1;' .. 29 + position)
   colors['_' .. name] = escape(39 + position)
end
return colors
