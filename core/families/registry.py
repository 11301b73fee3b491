"""Registers butfor's own families. Where two know an environment, the later one is used."""

from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.finding import Cells, Objects
from butfor.core.environments.registry import ALIASES as ALIASES
from butfor.core.environments.registry import DOMAINS as DOMAINS
from butfor.core.environments.registry import register as register
from butfor.core.environments.wrapped.alternatives import WrappedAlternatives
from butfor.core.families import (
    atari,
    blackjack,
    car_racing,
    classic,
    highway,
    minigrid,
    robots,
    taxi,
)

DEFAULT = "highway"

DOMAINS.update({domain.kind: domain for domain in (Domain, PictureDomain)})
register([WrappedAlternatives, Objects, Cells])
for family in (highway, blackjack, taxi, classic, robots, atari, car_racing, minigrid):
    register(family.FAMILY)
