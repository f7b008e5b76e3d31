"""Tensors between Lua and NumPy in one process. It prints the name of each check that has passed."""

import gc
import threading
import weakref

import numpy as np

from examples.dlpack import Lua

CLASSES = {
    "uint8": "Byte", "int8": "Char", "int16": "Short", "int32": "Int", "int64": "Long", "float16": "Half",
    "float32": "Float", "float64": "Double", "complex64": "ZFloat", "complex128": "ZDouble",
}


class Old:
    """An array as a library from before DLPack 1 lends it."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None, **_):
        return self.array.__dlpack__(stream=stream)


def round_trips(lua):
    for dtype, name in CLASSES.items():
        for wrap in (lambda array: array), Old:
            whole = np.arange(60).astype(dtype).reshape(3, 4, 5)
            view = whole.transpose(2, 0, 1)[1::2, :, 1:]
            expected = view * 2
            lua["x"] = wrap(view)
            lua.run(f"assert(x:type() == 'torch.{name}Tensor'); x:mul(2)")
            back = np.from_dlpack(wrap(lua["x"]))
            assert (back.dtype, back.strides, back.ctypes.data) == (view.dtype, view.strides, view.ctypes.data), dtype
            assert np.array_equal(back, expected) and whole[0, 0, 1] == 1, dtype


def odd_arrays(lua):
    lua["x"] = np.array([True, False, True])
    assert lua.run("return x:type() == 'torch.ByteTensor' and x:sum()") == 2
    lua["x"] = np.array(2.5)
    assert lua.run("return x:dim() == 1 and x[1]") == 2.5
    lua["x"] = np.zeros((0, 3))
    assert lua.run("return x:dim() + 1") == 1 and np.from_dlpack(lua["x"]).shape == (0,)
    frozen = np.broadcast_to(np.arange(3.0), (2, 3))
    lua["x"] = frozen
    assert lua.run("return x:add(1):sum()") == 12 and frozen.sum() == 6


def refusals(lua):
    for array, cause in (np.arange(3)[::-1], "negative strides"), (np.zeros(2, "uint16"), "uint16"):
        try:
            lua["x"] = array
        except RuntimeError as error:
            assert cause in str(error), error
        else:
            raise AssertionError(cause)


def owners(lua):
    array = np.ones(1000)
    watch = weakref.ref(array)
    lua["x"] = array
    del array
    lua.run("y = x:narrow(1, 1, 10); x = nil; collectgarbage(); collectgarbage()")
    gc.collect()
    assert watch() is not None and lua.run("return y:sum()") == 10
    lua.run("y = nil; collectgarbage(); collectgarbage()")
    assert watch() is None


def after_closing(_):
    lua = Lua()
    lua.run("x = torch.range(1, 2 ^ 20)")
    held = [np.from_dlpack(lua["x"])]
    lua.run("x:resize(2 ^ 22):zero()")
    lua.close()
    assert held[0].sum() == 2**19 * (2**20 + 1)
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()


for check in round_trips, odd_arrays, refusals, owners, after_closing:
    state = Lua()
    check(state)
    state.close()
    print(check.__name__)
