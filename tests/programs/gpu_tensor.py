"""A tensor that lies in RAM and passes for one on a GPU. It counts what is done with it, and what goes to the host."""

from collections import Counter

import torch

USE = Counter()
# These cost a GPU nothing.
_FREE = {"__get__", "__getitem__", "detach", "reshape", "permute", "swapaxes", "__len__", "dim", "numel"}
_TO_HOST = {"cpu", "tolist", "item", "__bool__", "__int__", "__float__"}


class GpuTensor(torch.Tensor):
    device = torch.device("cuda")

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        name = function.__name__
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in _TO_HOST:
            plain = args[0].as_subclass(torch.Tensor)
            USE.update(waits=1, values=plain.numel())
            return function(plain.clone())
        USE["kernels"] += name not in _FREE
        return super().__torch_function__(function, types, args, kwargs)
