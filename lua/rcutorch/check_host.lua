-- Runs before anything else is set up, and under any Lua.
if not (package.loaded.jit or rawget(_G, 'jit')) then
   error('rcutorch needs LuaJIT, but this is plain ' .. _VERSION .. ': run the script with `luajit` or `rcutorch`', 0)
end
if package.loaded.libtorch or debug.getregistry()['torch.DoubleTensor'] then
   error('rcutorch replaces Torch7, and cannot load where Torch7 or another copy of rcutorch already has', 0)
end
