"""Runs Lua inside Python, and shares arrays with it by DLPack.

    LUA_CPATH='build/lib/lua/5.1/?.so' python3 examples/dlpack.py

PyTorch's and CuPy's tensors pass in the same way, on a GPU too.
"""

import ctypes
from ctypes import c_char_p, c_double, c_int, c_void_p, py_object
from typing import Any

import numpy as np

CPU, CUDA = 1, 2
# A capsule keeps the address of its name, so these must live as long as it.
NAMES = {False: b"dltensor_versioned", True: b"dltensor"}
USED_NAMES = {False: b"used_dltensor_versioned", True: b"used_dltensor"}


def declare(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


new_capsule = declare(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_name = declare(ctypes.pythonapi, "PyCapsule_GetName", c_char_p, py_object)
capsule_pointer = declare(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = declare(ctypes.pythonapi, "PyCapsule_SetName", c_int, py_object, c_char_p)

# The module looks for Lua's functions among the global symbols.
luajit = ctypes.CDLL("libluajit-5.1.so.2", ctypes.RTLD_GLOBAL)
new_state = declare(luajit, "luaL_newstate", c_void_p)
open_libraries = declare(luajit, "luaL_openlibs", None, c_void_p)
load_string = declare(luajit, "luaL_loadstring", c_int, c_void_p, c_char_p)
protected_call = declare(luajit, "lua_pcall", c_int, c_void_p, c_int, c_int, c_int)
to_number = declare(luajit, "lua_tonumber", c_double, c_void_p, c_int)
to_string = declare(luajit, "lua_tolstring", c_char_p, c_void_p, c_int, c_void_p)
set_top = declare(luajit, "lua_settop", None, c_void_p, c_int)
close_state = declare(luajit, "lua_close", None, c_void_p)


class Lua:
    """A Lua state with rcutorch. Its global tensors are its items."""

    def __init__(self) -> None:
        self.state = new_state()
        open_libraries(self.state)
        self.run("ffi, rcutorch = require 'ffi', require 'rcutorch'")

    def run(self, source: str) -> float:
        """Gives the number that the source returns, or 0."""
        try:
            if load_string(self.state, source.encode()) or protected_call(self.state, 0, 1, 0):
                raise RuntimeError(to_string(self.state, -1, None).decode())
            return float(to_number(self.state, -1))
        finally:
            set_top(self.state, 0)

    def close(self) -> None:
        close_state(self.state)

    def __getitem__(self, name: str) -> "Lent":
        return Lent(self, name)

    def __setitem__(self, name: str, array: Any) -> None:
        is_on_gpu = array.__dlpack_device__()[0] == CUDA
        stream = int(self.run("return rcutorch.dlpackstream()")) if is_on_gpu else None
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        is_legacy = capsule_name(capsule) == NAMES[True]
        address = capsule_pointer(capsule, NAMES[is_legacy])
        self.run(f"{name} = rcutorch.fromdlpack({address}, {{legacy = {str(is_legacy).lower()}}})")
        rename_capsule(capsule, USED_NAMES[is_legacy])


class Lent:
    """A tensor in Lua, for any library's `from_dlpack`."""

    def __init__(self, lua: Lua, name: str) -> None:
        self.lua, self.name = lua, name

    def __dlpack_device__(self) -> tuple[int, int]:
        number = int(self.lua.run(f"return rcutorch.backend() == 'cuda' and {self.name}:getDevice()"))
        return (CUDA, number - 1) if number else (CPU, 0)

    def __dlpack__(self, stream: int | None = None, max_version: tuple[int, int] | None = None, **_: Any) -> Any:
        is_legacy = max_version is None or max_version[0] < 1
        options = f"{{stream = {stream or 'nil'}, legacy = {str(is_legacy).lower()}}}"
        address = self.lua.run(f"return tonumber(ffi.cast('intptr_t', rcutorch.todlpack({self.name}, {options})))")
        return new_capsule(int(address), NAMES[is_legacy], None)


def main() -> None:
    lua = Lua()
    squares = np.arange(5.0)
    lua["x"] = squares
    lua.run("x:cmul(x); sums = x:cumsum()")
    sums = np.from_dlpack(lua["sums"])
    lua.close()
    print(squares, sums)


if __name__ == "__main__":
    main()
