"""Finds the first layer of any torch code, by watching the operations that it runs."""

from contextlib import suppress
from typing import Any

import torch

from butfor.core.agents.agent import FirstLayer, Function
from butfor.core.agents.formats import ACTIVATIONS
from butfor.core.arrays import Array


class _Watcher(torch.overrides.TorchFunctionMode):
    """Keeps the output of the first linear layer, and the name of the activation that gets it."""

    output: Any = None
    sums: Array
    activation = ""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), func.__name__.replace("_", "")
        if self.output is None and name == "linear":
            self.output, self.sums = result, result.detach().cpu().numpy().copy()
        elif args and args[0] is self.output and name in ACTIVATIONS:
            self.activation = self.activation or name
        return result


def first_layer_of(function: Function, rows: Array) -> FirstLayer | None:
    """None unless the first linear layer that it runs on these rows leads to an activation."""

    def watched(rows: Array) -> _Watcher:
        with (watcher := _Watcher()):
            function(rows)
        return watcher

    with suppress(Exception):  # the rows may be states that never occur
        found = watched(rows)
        if found.activation and found.sums.shape[:-1] == (len(rows),):
            return FirstLayer(lambda rows: watched(rows).sums, found.activation)
    return None
