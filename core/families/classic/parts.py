"""The parts that serve every `Game`."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Alternatives
from butfor.core.environments.domain import Domain, Ghost
from butfor.core.environments.facts import Contrast, Measure, Motion, clause
from butfor.core.environments.narration import Narrator
from butfor.core.environments.plain.observer import PlainObserver
from butfor.core.environments.registry import part_for
from butfor.core.environments.world import World
from butfor.core.families.classic.game import Game
from butfor.core.families.outlines import motions, outlined
from butfor.core.steps import Action, Scene, Step


@dataclass(frozen=True, eq=False)
class ClassicDomain(Domain):
    kind = "classic"
    facts_mix_features = True
    _: KW_ONLY
    game_name: str = ""

    def __post_init__(self) -> None:
        vars(self).update(verbs=self.game.verbs, motors=self.game.motors)

    @cached_property
    def game(self) -> Game:
        return part_for(Game, self.game_name)()

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        if not self.game.environment:  # a game from a later butfor
            return super().fact(feature, state, scene)
        reading = self.game.reading(feature, state)
        return reading.fact if isinstance(reading, Measure) else reading

    def bound_measure(self, feature: int, value: float) -> Measure | None:
        scale = self.game.scales.get(feature) if self.game.words_bounds else None
        return scale(value) if scale and not scale(value).is_zero else None

    def role(self, scene: Scene) -> str:
        return self.game.role or super().role(scene)

    def effort(self, action: Array) -> str:
        return self.game.effort(action)


class ClassicObserver(PlainObserver):
    """Only for Gymnasium's own class, because a subclass may observe something else."""

    domain_type = ClassicDomain

    @classmethod
    def handles(cls, world: World) -> bool:
        kind = type(world.base)
        known = part_for(Game, kind.__name__).environment == kind.__name__
        return known and kind.__module__.startswith("gymnasium.") and world.as_made

    def known(self) -> Game:
        game = part_for(Game, type(self.world.base).__name__)()
        game.fit(self.world.base)
        return game

    def domain(self, visited: Array) -> Domain:
        domain, game = super().domain(visited), part_for(Game, type(self.world.base).__name__)
        assert isinstance(domain, ClassicDomain)
        return replace(domain, game_name=game.__name__, circles=game.circles)


class ClassicNarrator(Narrator):
    domain_type = ClassicDomain
    domain: ClassicDomain

    def effect(self, state: Array, action: Action) -> str:
        return self.domain.game.effect(state, action)

    def setting(self, said: tuple[int, ...]) -> str:
        game, state = self.domain.game, self.step.state
        effect = self.effect(state, self.step.action)
        still = np.where(np.arange(len(state)) == game.swinging, 0, state)
        if effect and game.swinging not in said and effect != self.effect(still, self.step.action):
            assert game.swinging is not None  # the effect rests on a speed that is not yet said
            return f"{effect} ({self.domain.fact(game.swinging, state, self.step.scene)[1]})"
        return effect or game.moment(state)

    @property
    def has_free_features(self) -> bool:
        return bool(self.domain.game.scales)

    def is_obvious(self, state: Array, action: Action) -> bool:
        """A mirror image: moving the other way, it would push the other way."""
        scales, turned = self.domain.game.scales, state * self.step.state < 0
        return any(turned[f] for f, scale in scales.items() if isinstance(scale, Motion))

    def meaning(self, said: tuple[int, ...]) -> str:
        """Such as "its leg is folding (90°/s)"."""
        game, state = self.domain.game, self.step.state
        if said[1:] or not (meant := game.meaning(said[0], state)):
            return ""
        measure = game.scales[said[0]](state[said[0]])
        return f"{clause(meant)} ({measure.size}{' or more' * measure.is_clipped})"


class ClassicAlternatives(Alternatives):
    domain_type = ClassicDomain
    domain: ClassicDomain

    def __init__(self, domain: ClassicDomain, step: Step) -> None:
        super().__init__(domain, step)
        self.game = game = domain.game
        self.spoken = {feature: (one.factor, one.origin) for feature, one in game.scales.items()}
        self.true_ranges = game.true_ranges

    def made_possible(self, states: Array) -> Array:
        return self.game.made_possible(super().made_possible(states), self.step.state)

    def possible(self, states: Array) -> Array:
        return super().possible(states) & self.game.going(states, self.step.state)

    def contrast(self, features: tuple[int, ...], state: Array) -> Contrast | None:
        if not self.game.environment:
            return None
        then, now = (self.game.reading(features[0], one) for one in (state, self.step.state))
        both = isinstance(then, Measure) and isinstance(now, Measure)
        return then.instead_of(now) if both else None  # type: ignore[union-attr, arg-type]

    def ghosts(self, state: Array) -> list[Ghost]:
        """A ghost is each part that moved. A changed speed is an arrow."""
        scene, real, ghosts = self.step.scene, self.step.state, []
        if not (scene.regions and scene.picture):
            return []
        before, _ = self.game.draw(real, *scene.size)
        parts, speeds = self.game.draw(state, *scene.size)
        for region in scene.regions:
            changed = [feature for feature in region.features if state[feature] != real[feature]]
            polygons = parts.get(region.name, [])
            if stays := all(map(np.array_equal, polygons, before.get(region.name, []))):
                polygons = []
            solid = list[Array]()
            for feature in (f for f in changed if f in speeds):
                imagined, actual = motions(*speeds[feature], real[feature], state[feature])
                polygons, solid = polygons + imagined, solid + actual
            if polygons:
                ghosts.append(outlined(region, polygons, stays, solid))
            elif changed and not ghosts:
                ghosts.append(Ghost(region, region.box))
        return ghosts
