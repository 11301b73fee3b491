"""What a sweep varies: factors as they are typed, checked, and combined into variants."""

import glob
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.agents.run_folder import checkpoints_in
from butfor.core.analysis.sweep import settings
from butfor.core.environments.domain import Domain
from butfor.core.environments.options import (
    merged,
    nested,
    parse_options,
    split_options,
    typed_value,
)
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.world import World
from butfor.core.errors import ButforError, hint
from butfor.core.present.privacy import base_name, hidden
from butfor.core.present.sentences import some_of
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import with_other_agent

KINDS = "agent", "option.NAME", "attribute.NAME", "hide", "noise", "delay"
MOST_VARIANTS, MOST_DELAY = 1000, 10_000
NOTHING = "nothing"
_SENSES, _LONGEST_VALUE = ("noise", "delay"), 60
_MOST_HIDDEN_ALONE = 30
"""With more features than this, `all` hides each group whole."""

Vary = str | Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Level:
    """One value of a factor."""

    value: Any
    text: str
    amount: float | None = None
    """Its place on an axis: the value itself, or a checkpoint's steps."""


@dataclass(frozen=True, eq=False)
class Factor:
    kind: str
    name: str
    """An option's or attribute's name, or else the kind."""
    levels: tuple[Level, ...]
    shared: bool = False
    """Whether an attribute's holder is one object in all copies of the environment."""
    usual: float | None = None
    """Its amount when nothing is varied, if that is known."""


@dataclass(frozen=True, eq=False)
class Variant:
    label: str
    levels: tuple[Level, ...]
    """One for each factor."""
    request: Request
    hidden: tuple[int, ...] = ()
    noise: float = 0.0
    delay: int = 0

    @property
    def alters_senses(self) -> bool:
        return bool(self.hidden or self.noise or self.delay)


def factors_of(vary: Vary, request: Request) -> list[Factor]:
    """From `WHAT=V1,V2,…`, a list of those, or a mapping from each WHAT to its values."""
    if isinstance(vary, Mapping):
        pairs = list(vary.items())
    elif isinstance(vary, Iterable):
        pairs = [
            str(one).partition("=")[::2] for one in ([vary] if isinstance(vary, str) else vary)
        ]
    else:
        raise ButforError('vary must be a text such as "noise=0,0.5", or a dict of lists.')
    factors = [_factor(str(what).strip(), values, request) for what, values in pairs]
    if not 1 <= len(factors) <= 2:
        raise ButforError(f"Vary one thing, or two for a grid, and not {len(factors)}.")
    if len({(factor.kind, factor.name) for factor in factors}) < len(factors):
        raise ButforError(f"{factors[0].name} is varied twice. List all its values at once.")
    return factors


def _factor(what: str, given: Any, request: Request) -> Factor:
    kind, _, name = what.partition(".")
    kind = kind.lower()
    if (f"{kind}.NAME" if name else kind) not in KINDS:
        close = hint(
            kind, [one.partition(".")[0] for one in KINDS if not one.startswith(f"{kind}.")]
        )
        close = (
            close
            or f"For one of the environment's, write option.{what} or attribute.{what}. "
            * (not name and kind not in ("option", "attribute"))
        )
        raise ButforError(f"{what} cannot be varied. {close}Use {some_of(KINDS, 'or')}.")
    if isinstance(given, str):
        whole = kind == "agent" and given and Path(given).exists()  # a name may have a comma
        values: list[Any] = [given] if whole else [one.strip() for one in split_options(given)]
        if not all(values):
            raise ButforError(f"{what} lacks a value. Write {what}=V1,V2,… with no empty one.")
        if kind not in ("agent", "hide"):
            values = [parse_options([f"value={one}"])["value"] for one in values]
    else:
        listed = given.values() if kind == "agent" and isinstance(given, Mapping) else given
        values = list(listed) if isinstance(listed, Iterable) else [given]
        values = [one.item() if isinstance(one, np.generic) else one for one in values]
    if kind == "agent":
        levels = _agents(values, request.agent.source)
        if isinstance(given, Mapping):
            levels = [Level(source, str(text)) for text, source in given.items()]
    elif kind == "hide":
        levels = [Level(one, str(one)) for one in values]  # `with_features` looks them up
    else:
        alone = kind in _SENSES and len(values) == 1 and values != [0]
        levels = [_level(kind, name or kind, one) for one in [0] * alone + values]
        if any(len(level.text) > _LONGEST_VALUE for level in levels):  # such as a table of data
            levels = [replace(one, text=f"value {n}") for n, one in enumerate(levels, 1)]
    if len(levels) < 1 + (kind != "hide"):
        raise ButforError(
            f"{what} needs at least two values: the first, and one to compare with it."
        )
    return Factor(kind, name or kind, tuple(levels), usual=0 if kind in _SENSES else None)


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else None


def _level(kind: str, name: str, value: Any) -> Level:
    amount = _amount(value)
    if kind == "delay" and not (isinstance(value, Integral) and 0 <= (amount or 0) <= MOST_DELAY):
        raise ButforError(f"A delay is a whole number of steps up to {MOST_DELAY:,}, not {value}.")
    if kind == "noise" and not (amount is not None and 0 <= amount < math.inf):
        raise ButforError(f"Noise is a number of standard deviations, 0 or more, not {value}.")
    if amount is None:
        return Level(value, base_name(typed_value(hidden(name, value))))
    if math.isnan(amount):
        raise ButforError(f"{name} cannot be NaN.")
    return Level(
        value, str(hidden(name, value)) if isinstance(value, int) else f"{amount:.10g}", amount
    )


def _agents(values: list[Any], named: Any) -> list[Level]:
    place = values[0] if len(values) == 1 and isinstance(values[0], str | PathLike) else ""
    path = Path(place).expanduser()
    if place and (path.is_dir() or (glob.has_magic(str(place)) and not path.exists())):
        sources, steps = map(list, zip(*checkpoints_in(place), strict=True))
        if 2 * len(set(steps)) <= len(steps):  # These are of several runs, and tell no story.
            steps = [None] * len(steps)
    else:
        if place and named is None and not path.exists() and path.suffix == "":
            raise ButforError(f"There is no folder {place}. Check the path.")
        sources = [named, *values] if len(values) == 1 and named is not None else values
        steps = [None] * len(sources)
    names = [_agent_name(source) for source in sources]
    folders = [
        Path(one).absolute().parent.name if isinstance(one, str | PathLike) else ""
        for one in sources
    ]
    taken, places, met = Counter(names), Counter(zip(names, folders, strict=True)), Counter[str]()
    levels = []
    for source, name, folder, count in zip(sources, names, folders, steps, strict=True):
        text = f"{name} ({folder})" if taken[name] > places[name, folder] else name
        met[text] += 1
        levels.append(Level(source, text if met[text] == 1 else f"{text} #{met[text]}", count))
    return levels


def _agent_name(source: Any) -> str:
    if isinstance(source, str | PathLike):
        return Path(source).name
    return str(getattr(source, "name", getattr(source, "__name__", type(source).__name__)))


def checked(factors: list[Factor], request: Request) -> tuple[list[Factor], list[str], list[str]]:
    """Refuse a name that the environment lacks.

    Returns the factors, warnings about them, and those of the warnings that make a gate fail.
    """
    if not any(factor.kind in ("option", "attribute") for factor in factors):
        return factors, [], []
    options = [factor for factor in factors if factor.kind == "option"]
    plain = request.spec
    if options and plain.live and not plain.live.is_function:
        raise ButforError(
            "This environment is already made, so its options cannot be varied. Pass its id or a "
            "function that makes it, or vary an attribute."
        )
    try:
        spec, world = plain, plain.start().world
    except ButforError:  # It may need the very option that is varied.
        spec = variants_of(options, request)[0].request.spec
        world = spec.start().world
    done, warnings, spoilers = [], [], []
    for factor in factors:
        if factor.kind == "option":
            _check_option(factor, replace(request, spec=spec), world)
            usual = settings.options_of(plain, world).get(factor.name) if spec is plain else None
            factor = replace(factor, usual=_amount(usual))
        elif factor.kind == "attribute":
            name, base = factor.name, world.base
            if name.isidentifier() and not hasattr(base, name) and _is_state(name, spec):
                raise ButforError(f"reset() sets {name} for each episode, so it cannot be varied.")
            settings.check_attribute(base, name, [level.value for level in factor.levels])
            first, dot, _ = name.partition(".")
            shared = bool(dot) and getattr(base, first) is getattr(spec.start().world.base, first)
            factor = replace(factor, shared=shared, usual=_amount(settings.value_at(base, name)))
            if derived := settings.derived_from(base, name):
                warnings.append(
                    f"Only {name} is set. What the environment works out from it when it is made "
                    f"keeps its old value: {some_of(derived)}."
                )
            if _is_lost(factor, replace(request, spec=spec)):
                spoilers.append(f"reset() sets {name} again, so the values given to it are lost.")
        done.append(factor)
    return done, warnings + spoilers, spoilers


def _is_state(name: str, spec: EnvSpec) -> bool:
    (world := spec.start().world).reset(0)
    return hasattr(world.base, name)


def _check_option(factor: Factor, request: Request, world: World) -> None:
    known, name = list(settings.options_of(request.spec, world)), factor.name.partition(".")[0]
    if name in (*known, "config"):
        return
    if not (close := hint(name, known)):
        with suppress(ButforError):  # It may take any keyword.
            variants_of([factor], request)[0].request.spec.start()
            return
    if name in settings.attributes_of(world.base):
        close = f"It has an attribute of that name: vary attribute.{name}."
    others = f"It has {some_of(known)}." * bool(known)
    raise ButforError(f"The environment has no option {name}. {close or others}".strip())


def _is_lost(factor: Factor, request: Request) -> bool:
    """Whether two different values are one and the same after a reset."""
    first = factor.levels[0]
    other = next((level for level in factor.levels if level.text != first.text), None)
    with suppress(Exception):  # Whatever fails will fail again in play, where it is reported.
        after = []
        for variant in (
            variants_of([replace(factor, levels=(first, other))], request) if other else ()
        ):
            world = variant.request.spec.start().world
            world.reset(0)
            after.append(settings.value_at(world.base, factor.name))
        return bool(after) and np.array_equal(*after)
    return False


def with_features(factor: Factor, domain: Domain) -> Factor:
    """A factor that hides, with the places of the features that it names."""
    features = {feature.name: (place,) for place, feature in enumerate(domain.features)}
    known: dict[str, tuple[int, ...]] = features | dict(domain.groups)
    for name, places in features.items():  # "goal" stands for "goal[0]", or "goal x", and so on
        if (array := re.sub(r"\[.*| [xyz]$", "", name)) not in (*features, *domain.groups):
            known[array] = known.get(array, ()) + places
    by_lower_case = {_spelt(name): name for name in known}
    levels = [Level((), NOTHING)]
    for text in (level.text for level in factor.levels):
        if text.lower() == "all" and text not in known:
            groups = dict(domain.groups) if len(features) > _MOST_HIDDEN_ALONE else {}
            grouped = {place for places in groups.values() for place in places}
            alone = {name: one for name, one in features.items() if one[0] not in grouped}
            levels += [Level(places, name) for name, places in (groups | alone).items()]
        elif text.lower() not in (NOTHING, "none") or text in known:
            names = [text] if text in known else [part.strip() for part in text.split("+")]
            names = [
                name if name in known else by_lower_case.get(_spelt(name), name) for name in names
            ]
            for name in (name for name in names if name not in known):
                close = hint(name, list(known)) or f"There are {some_of(list(known))}."
                raise ButforError(f"There is no feature or group {name}. {close}")
            hiding = tuple(place for name in names for place in known[name])
            levels.append(Level(hiding, " + ".join(names)))
    if len(levels) < 2:
        raise ButforError("Name a feature or a group to hide, or all.")
    return replace(factor, levels=tuple(levels))


def _spelt(name: str) -> str:
    return name.lower().replace("_", " ")


def variants_of(factors: Sequence[Factor], request: Request) -> list[Variant]:
    """Every combination. The last factor changes fastest."""
    if (count := math.prod(len(factor.levels) for factor in factors)) > MOST_VARIANTS:
        raise ButforError(f"That makes {count:,} variants, and the limit is {MOST_VARIANTS:,}.")
    variants = []
    for levels in product(*(factor.levels for factor in factors)):
        pairs = list(zip(factors, levels, strict=True))
        variant = Variant(", ".join(label(*pair) for pair in pairs), levels, request)
        for factor, level in pairs:
            variant = _changed(variant, factor, level.value)
        variants.append(variant)
    return variants


def label(factor: Factor, level: Level) -> str:
    return level.text if factor.kind == "agent" else f"{factor.name}={level.text}"


def _changed(variant: Variant, factor: Factor, value: Any) -> Variant:
    request, spec = variant.request, variant.request.spec
    match factor.kind:
        case "agent":
            agent = replace(request.agent, source=value, picked_from=())
            return replace(variant, request=with_other_agent(request, agent))
        case "option":
            spec = replace(spec, options=merged(dict(spec.options), nested({factor.name: value})))
        case "attribute":
            change = settings.setting(factor.name, value, factor.shared)
            spec = replace(spec, wrappers=(change, *spec.wrappers))
        case "hide":
            return replace(variant, hidden=value)
        case _:
            return replace(variant, **{factor.kind: value})
    return replace(variant, request=replace(request, spec=spec))
