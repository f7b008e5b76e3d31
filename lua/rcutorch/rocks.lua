-- The rocks that came with Torch7 and that scripts take for granted.

---By module: the rock, and Debian's package.
local SOURCES = {
   pl = { 'penlight', 'lua-penlight' },
   cjson = { 'lua-cjson', 'lua-cjson' },
   lfs = { 'luafilesystem', 'lua-filesystem' },
   bit32 = { 'bit32', 'lua-bit32' },
}

local rocks = {}

---@param module? string
---@return string? advice how to install it, if it is one of them
function rocks.advice(module)
   local source = module and SOURCES[module:match '^[^.]*']
   local advice = 'install it with `luarocks --lua-version 5.1 install %s` or `apt-get install %s`'
   return source and advice:format(unpack(source))
end

return rocks
