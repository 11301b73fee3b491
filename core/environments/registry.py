"""Every kind of environment. A new one is a simulator and its domain, listed here."""

from butfor.core.environments.blackjack import Blackjack
from butfor.core.environments.generic import Generic
from butfor.core.environments.highway.simulator import Highway
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.taxi import Taxi

SIMULATORS: tuple[type[Simulator], ...] = (Highway, Blackjack, Taxi, Generic)
DOMAINS = {simulator.domain_type.kind: simulator.domain_type for simulator in SIMULATORS}
ALIASES = {name: target for simulator in SIMULATORS for name, target in simulator.aliases.items()}
DEFAULT = "highway"
