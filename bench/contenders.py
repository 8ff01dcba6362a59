"""The kinds of array that one program can run on: handles, NumPy's arrays and PyTorch's tensors."""

import dataclasses
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

import tilewise as tw


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    xp: Any
    put: Callable[[Any], Any]
    diag: Callable[[Any], Any]
    wait: Callable[[Any], object]
    get: Callable[[Any], Any]


NUMPY = Contender("NumPy", np, np.asarray, np.diag, lambda _: None, np.asarray)


def pytorch() -> Contender:
    torch = importlib.import_module("torch")
    return Contender(
        "PyTorch",
        torch,
        lambda array: torch.from_numpy(array).cuda(),
        torch.diag,
        lambda _: torch.cuda.synchronize(),
        lambda tensor: tensor.cpu().numpy(),
    )


def on_pool(session: tw.Session, name: str = "Tilewise") -> Contender:
    return Contender(name, np, session.upload, session.diag, tw.Matrix.wait, tw.Matrix.numpy)
