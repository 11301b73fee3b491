"""What can be varied in a set-up, with values to begin from. The window lists these."""

from numbers import Real
from typing import Any, NamedTuple

from butfor.core.analysis.sweep.settings import attributes_of, options_of
from butfor.core.environments.options import typed_value
from butfor.core.rollout.request import Request

_FACTORS = 1, 0.25, 0.5, 2, 4


class Offer(NamedTuple):
    title: str
    what: str
    """As before the = of `--vary`."""
    values: str
    hint: str


ALWAYS = (
    Offer(
        "Checkpoints or agents", "agent", "", "A folder, a pattern, or files with commas between"
    ),
    Offer("Hidden features", "hide", "all", "Features or groups, or all"),
    Offer("Noise", "noise", "0, 0.1, 0.3, 1", "In standard deviations of the visited states"),
    Offer("Delay", "delay", "0, 1, 2, 4, 8", "The steps by which observations come late"),
)


def offers_of(request: Request) -> list[Offer]:
    """The environment's own options and numeric attributes. It makes a copy to look at."""
    world, hint = request.spec.start().world, "The others are compared with the first"
    options = options_of(request.spec, world)
    attributes = {
        name: one for name, one in attributes_of(world.base).items() if name not in options
    }
    return [
        Offer(f"{kind.title()}: {name}", f"{kind}.{name}", _around(value), hint)
        for kind, found in (("option", options), ("attribute", attributes))
        for name, value in found.items()
        if isinstance(value, Real | str | None)
    ]


def _around(value: Any) -> str:
    """The present value, and some others."""
    if isinstance(value, bool):
        values: list[Any] = [value, not value]
    elif isinstance(value, int):
        values = [round(value * one) or value for one in _FACTORS] if value else [0, 1, 2]
    elif isinstance(value, Real):
        others = [float(f"{float(value) * one:.3g}") for one in _FACTORS[1:]] if value else [0.1, 1]
        values = [float(value), *others]
    else:
        values = [value]
    return ", ".join(map(typed_value, dict.fromkeys(values)))
