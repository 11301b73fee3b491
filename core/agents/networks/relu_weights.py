"""A ReLU Q-network as `.safetensors`: w0, b0, w1, b1 and so on, each layer `x @ w.T + b`."""

from pathlib import Path

import numpy as np
from gymnasium import spaces
from safetensors import SafetensorError
from safetensors.numpy import load

from butfor.core.agents.agent import Agent, digest
from butfor.core.agents.expected import Expected
from butfor.core.agents.networks.mlp import Layer, QNetwork, relu
from butfor.core.agents.networks.sliding import SlidingNetwork
from butfor.core.errors import ButforError


def read(path: Path, expected: Expected) -> Agent:
    try:
        arrays = load(path.read_bytes())
    except SafetensorError as error:
        raise ButforError(
            "This safetensors file is damaged or incomplete. Download or save it again."
        ) from error
    except (KeyError, TypeError) as error:
        raise ButforError("NumPy lacks this number type. Save the weights as float32.") from error
    image, strides = (arrays.pop(name, None) for name in ("image", "strides"))
    depth = len(arrays) // 2
    names = [f"{letter}{index}" for index in range(depth) for letter in "wb"]
    if not names or set(names) != set(arrays):
        raise ButforError(
            f"Its arrays are named {', '.join(sorted(arrays)[:4]) or 'nothing'}, not w0, b0, w1, "
            "b1 and so on. Rename them if this is a ReLU network, or export it to ONNX."
        )
    layers = [
        Layer(arrays[f"w{index}"], arrays[f"b{index}"], relu if index < depth - 1 else None)
        for index in range(depth)
    ]
    fingerprint = digest(*(arrays[name] for name in names))
    if image is not None and strides is not None:
        seeing = SlidingNetwork(layers, image, strides)
        return Agent(
            name=path.name,
            kind=expected.score_kind or "logits",
            function=seeing,
            fingerprint=fingerprint,
            notes=(f"A ReLU network: {seeing}.",),
            observation_space=spaces.Box(0, 255, seeing.shape, np.uint8),
            action_space=spaces.Discrete(seeing.outputs),
        )
    network = QNetwork(layers)
    return Agent(
        name=path.name,
        kind=expected.score_kind or "values",
        function=network,
        fingerprint=fingerprint,
        notes=(f"A ReLU network, {network}.",),
        observation_space=spaces.Box(-np.inf, np.inf, network.sizes[:1]),
        action_space=spaces.Discrete(network.sizes[-1]),
        first_layer=network.first_layer,
    )
