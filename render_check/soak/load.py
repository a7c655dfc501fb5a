"""Training a small network on the GPU that renders, on a thread of the same process, as a learner does."""

from __future__ import annotations

import threading
from typing import Any

from render_check.findings import CannotCheck
from render_check.soak.events import Counts
from render_check.wording import counted

# For each worker. That is several times what CUDA and this network take, so most of what was free stays so.
_LEAST_FREE_BYTES = 4e9
_BATCH, _SIDE, _LEARNING_RATE = 256, 84, 1e-3


class Training:
    def __init__(self, gpu_uuid: str | None, counts: Counts, workers: int = 1) -> None:
        """Raises CannotCheck if it cannot train on that GPU."""
        try:
            import torch
        except ImportError as error:
            raise CannotCheck(
                f"--load cuda needs PyTorch, which does not load: {error}", "pip install torch"
            ) from error
        self._counts, self._stopping, self.error = counts, threading.Event(), ""
        self._device = _cuda_device(torch, gpu_uuid)
        free, needed = torch.cuda.mem_get_info(self._device)[0], workers * _LEAST_FREE_BYTES
        if free < needed:
            raise CannotCheck(f"--load cuda needs {needed / 1e9:g} GB free on the GPU, and {free / 1e9:.1f} is")
        # Its own, as an env's episodes follow from the global one.
        self._random = torch.Generator(self._device)
        layers = [torch.nn.Conv2d(3, 32, 8, 4), torch.nn.ReLU(), torch.nn.Conv2d(32, 64, 4, 2), torch.nn.ReLU()]
        self._network = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(64 * 9 * 9, 8)).to(
            self._device
        )
        # Here, so that the memory which it takes is not read as growth.
        self._step()
        self._thread = threading.Thread(target=self._train, name="training", daemon=True)
        self._thread.start()

    def _step(self) -> None:
        import torch

        images = torch.rand(_BATCH, 3, _SIDE, _SIDE, device=self._device, generator=self._random)
        loss = (self._network(images) - images[:, 0, 0, :8]).square().mean()
        self._network.zero_grad()
        loss.backward()
        # By hand: torch.optim imports Triton, which crashes once Mesa's LLVM is loaded, as EGL may do on any machine.
        for weights in self._network.parameters():
            weights.data.add_(weights.grad, alpha=-_LEARNING_RATE)
        loss.item()  # waits for the GPU, which lets the renderer's thread run
        self._counts.training_steps += 1

    def _train(self) -> None:
        try:
            while not self._stopping.is_set():
                self._step()
        except Exception as error:
            self.error = f"the training failed: {error}"

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()


def _cuda_device(torch: Any, gpu_uuid: str | None) -> str:
    count = torch.cuda.device_count()
    if not count:
        raise CannotCheck(f"--load cuda needs a GPU, and PyTorch {torch.__version__} finds none")
    uuids = [str(getattr(torch.cuda.get_device_properties(index), "uuid", "")) for index in range(count)]
    if gpu_uuid in uuids:
        return f"cuda:{uuids.index(gpu_uuid)}"
    if count > 1 or (gpu_uuid and uuids[0]):
        fix = "Name one GPU in CUDA_VISIBLE_DEVICES."
        raise CannotCheck(f"none of PyTorch's {counted(count, 'GPU')} is known to be the one that renders", fix)
    return "cuda:0"
