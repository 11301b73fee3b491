"""What every kind of agent looks like to the rest of the program."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from butfor.core.arrays import Array
from butfor.core.errors import ButforError, in_plain_words

# "values" are Q-values or other preferences; "choice" is one-hot, from an agent that only names
# its action; "continuous" is the action itself, in the environment's units.
Kind = Literal["values", "logits", "probabilities", "choice", "continuous"]


@dataclass(frozen=True, eq=False)
class Agent:
    """A policy over flat rows (see `core.spaces`). Safe to call from several threads."""

    name: str
    kind: Kind
    function: Callable[[Array], Array]
    fingerprint: str
    """A digest of whatever decides the actions, so that a recording can recognise its agent."""
    critic: Callable[[Array], Array] | None = None
    notes: tuple[str, ...] = ()
    """What was understood on loading, in sentences: algorithm, layers, normalisation."""

    def scores(self, rows: Array) -> Array:
        """Rows x actions, checked. For continuous actions, rows x action dimensions."""
        try:
            scores = np.asarray(self.function(rows))
        except ButforError:
            raise
        except Exception as error:
            raise ButforError(f"The agent {self.name} failed: {in_plain_words(error)}") from error
        if scores.ndim != 2 or len(scores) != len(rows):
            raise ButforError(
                f"The agent {self.name} returned shape {scores.shape} for {len(rows)} "
                "observations. It must return one row of action scores for each."
            )
        if np.isnan(scores).any():
            raise ButforError(f"The agent {self.name} returned NaN. Check its weights and inputs.")
        return scores

    @property
    def has_value(self) -> bool:
        return self.critic is not None or self.kind == "values"

    def value(self, rows: Array) -> Array:
        """How good the agent thinks each state is."""
        if not self.has_value:
            raise ButforError(f"The agent {self.name} has no value estimate to explain.")
        values: Array = self.critic(rows) if self.critic else self.scores(rows).max(axis=1)
        return values

    def act(self, observations: Any) -> Array:
        """A batch of raw observations to a batch of actions."""
        rows = np.asarray(observations, float)
        scores = self.scores(rows.reshape(len(rows), -1))
        return scores if self.kind == "continuous" else scores.argmax(axis=1)
