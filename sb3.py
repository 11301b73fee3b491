"""The diagnosis during training. Only this module imports Stable-Baselines3."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from butfor.core.agents.sb3.live_model import snapshot
from butfor.core.agents.spec import AgentSpec
from butfor.core.analysis.diagnosis.api import LEAST_EFFORT, checked_effort
from butfor.core.analysis.diagnosis.diagnosing import diagnose
from butfor.core.analysis.diagnosis.findings import Diagnosis
from butfor.core.environments.spec import EnvSpec, spec_for
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.rollout.resolving import request_for
from butfor.core.user_code.generators import global_generators
from butfor.core.user_code.luck import borrowing_generators

__all__ = ["CheckCallback"]

_FIRST_SECONDS, _FIRST_EFFORT = 1.3, 0.1
"""The first check waits until it can have this long, and begins with this effort."""
_LEAST_SECONDS, _OVERRUN = 0.5, 1.12
"""A check is stopped once all of them have taken `_OVERRUN` times their share."""
_NOT_ON_SCREEN = "stdout", "log"
"""Those logs cut long names short, and raise an error if two are then the same."""


class CheckCallback(BaseCallback):
    """Runs `butfor.check` now and then, and writes what it finds to the model's logger.

    It plays a copy of the training environment, or of `env` if that is given. The checks take
    about `share` of the training's time, so they grow more thorough, up to `effort`, as it goes
    on. With `every`, there is a whole check after each so many steps, however long that takes.
    """

    def __init__(
        self,
        env: Any = None,
        *,
        share: float = 0.08,
        every: int | None = None,
        effort: float = 1.0,
        fails_when: str = "",
        description: Any = None,
        verbose: int = 1,
    ) -> None:
        super().__init__(verbose)
        if not (isinstance(share, int | float) and 0 < share < math.inf):
            raise ButforError(f"share must be a number above 0, such as 0.05, not {share!r}.")
        if not (every is None or (isinstance(every, int | np.integer) and every > 0)):
            raise ButforError(f"every must be a whole number of steps above 0, not {every!r}.")
        self.diagnosis: Diagnosis | None = None
        """The latest."""
        self.seconds = 0.0
        """How long the checks have taken."""
        self._env, self._rules = env, {"fails_when": fails_when, "description": description}
        self._share, self._every, self._most_effort = share, every, checked_effort(effort)
        self._said: set[object] = set()
        self._found_with: dict[str, float] = {}
        """The effort that each kind of finding was last found with."""
        self._wanted_seconds, self._effort = _FIRST_SECONDS, min(_FIRST_EFFORT, effort)
        self._trained_seconds = self._resumed = 0.0
        self._checked_at = 0

    def _on_training_start(self) -> None:
        self._resumed, self._checked_at = time.monotonic(), self.model.num_timesteps
        self._spec()  # so that a mistake shows now, and not after an hour

    def _on_step(self) -> bool:
        if self._every:
            if self.num_timesteps - self._checked_at >= self._every:
                self._check(self._most_effort, math.inf)
        elif (earned := self._earned()) >= self._wanted_seconds:
            self._check(self._effort, earned)
        return True

    def _on_training_end(self) -> None:
        earned, first = self._earned(), self.diagnosis is None
        if self._every:
            if self.num_timesteps > self._checked_at:
                self._check(self._most_effort, math.inf)
        elif first or earned >= _LEAST_SECONDS:  # Even the shortest training gets one.
            seconds = max(earned, _LEAST_SECONDS)
            self._check(self._effort * seconds / self._wanted_seconds, seconds)
        self._trained_seconds += time.monotonic() - self._resumed
        if "butfor/effort" in self.logger.name_to_value:  # Training will write no more.
            self.logger.dump(self.num_timesteps)

    def _earned(self) -> float:
        """The seconds that a check may take now."""
        trained = self._trained_seconds + time.monotonic() - self._resumed
        return self._share * trained - self.seconds

    def _spec(self) -> EnvSpec:
        env = inner = self.training_env if self._env is None else self._env
        while hasattr(inner, "venv"):
            inner = inner.venv
        if hasattr(inner, "remotes"):
            raise ButforError(
                "The environments of a SubprocVecEnv are in other processes. Give CheckCallback "
                "one of its own, or a function that makes it: CheckCallback(make_env)."
            )
        return spec_for(env, **self._rules)

    def _check(self, effort: float, seconds: float) -> None:
        began, effort = time.monotonic(), min(max(effort, LEAST_EFFORT), self._most_effort)
        deadline = began + _OVERRUN * (self.seconds + seconds) - self.seconds
        try:
            with _leaving_luck_alone():
                if found := self._diagnosed(effort, deadline):
                    self._write(found, effort)
        except Exception as error:  # No fault in a check may cost the user their training.
            found = None
            self._say(words := in_plain_words(error), f"The check could not be run. {words}")
        spent, self._checked_at = time.monotonic() - began, self.num_timesteps
        self._trained_seconds += began - self._resumed
        self._resumed, self.seconds = time.monotonic(), self.seconds + spent
        if found and not found.doing:  # The next has twice the time, and aims to use most of it.
            self._effort = min(self._most_effort, effort * 1.5 * max(seconds, spent) / spent)
            self._wanted_seconds = max(_FIRST_SECONDS, spent * self._effort / effort / 0.75)
        else:
            self._effort, self._wanted_seconds = effort, 2 * max(spent, self._wanted_seconds)

    def _diagnosed(self, effort: float, deadline: float) -> Diagnosis | None:
        normalizer = None if self._env is None else self.model.get_vec_normalize_env()
        request = request_for(AgentSpec(snapshot(self.model), normalizer), self._spec())
        found = None
        with closing(diagnose(request, effort)) as work:
            for fuller in work:
                found = fuller or found
                if time.monotonic() > deadline and found and found.scores:
                    break
        return found

    def _write(self, found: Diagnosis, effort: float) -> None:
        self.diagnosis, record = found, self.logger.record
        for name, amount in found.reward_terms.items():
            plain = re.sub(r'[,"\n]', " ", name).replace("/", "÷")  # as CSV and TensorBoard need
            record(f"butfor/reward_terms/{plain}", amount, _NOT_ON_SCREEN)
        record("butfor/effort", effort, _NOT_ON_SCREEN)
        gone = [kind for kind, needed in self._found_with.items() if effort >= needed]
        if found.findings or not (found.doing or len(gone) < len(self._found_with)):
            record("butfor/findings", len(found.findings))  # A lighter look clears nothing.
        for kind in () if found.doing else gone:
            record(f"butfor/finding/{kind}", 0, _NOT_ON_SCREEN)
        for finding in found.findings:
            self._found_with[finding.kind] = effort
            record(f"butfor/finding/{finding.kind}", 1, _NOT_ON_SCREEN)
            record(f"butfor/text/{finding.kind}", finding.text, _NOT_ON_SCREEN)
            self._say(finding.kind, finding.text)

    def _say(self, key: object, words: str) -> None:
        if self.verbose and key not in self._said:
            self._said.add(key)
            print(f"butfor, at {self.num_timesteps:,} steps: {words}", flush=True)


@contextmanager
def _leaving_luck_alone() -> Iterator[None]:
    """Whatever draws from the global generators meanwhile, training goes on with its own luck."""
    states = [(generator, generator.state()) for generator in global_generators()]
    try:
        with borrowing_generators():
            yield
    finally:
        for generator, state in states:
            generator.restore(state)
