"""An explanation as the user meets it: which causes lead, and what is said about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Counterfactual
from butfor.core.attribution.wording import (
    METHOD_NAMES,
    listed,
    noise_remark,
    sharpness_remark,
)
from butfor.core.environments.domain import Domain
from butfor.core.environments.facts import clause
from butfor.core.environments.narration import narrator_for
from butfor.core.explain.alike import standing_for
from butfor.core.explain.one_part import narrowed
from butfor.core.explain.questions import Explanation, margin_pair
from butfor.core.explain.world_causes import explained_space
from butfor.core.present import masks, motors
from butfor.core.present.examples import MOST_ACTIONS_SAID, ButFor, most_moved
from butfor.core.present.headlines import (
    MOST_SAID,
    RARELY,
    Reasons,
    against_tip,
    at_tip,
    is_bare,
    is_firm,
    is_slight,
    measured_effect,
    reasons,
    rivals_at,
    with_level,
)
from butfor.core.present.near_ties import near_tie
from butfor.core.present.ranks import Standing
from butfor.core.present.scores import NEGLIGIBLE, Score, percent, percent_up, score_text
from butfor.core.present.sentences import (
    action_warnings,
    alike_remark,
    capital,
    deed,
    facts,
    turning,
)
from butfor.core.present.tipping import Tip, find_tip, is_reading
from butfor.core.steps import Region, Step

CONSTANT = "Nothing in the state changes this agent's action."
_MOST_CHANGES = 64


@dataclass(frozen=True)
class Cause:
    """A feature or a group of features that gets a score, as the user meets it."""

    player: int
    """Its position in the result's arrays."""
    name: str
    words: str
    """What is true of it now: "car B is 18 m ahead"."""
    colour: int
    region: Region | None

    def is_lit(self, highlight: str) -> bool:
        """Whether the highlighted name is that of this cause or of its region."""
        return bool(highlight) and highlight in (self.name, self.region and self.region.name)


@dataclass(frozen=True)
class View:
    """How the user is looking at explanations."""

    method: str = "resp-oc"
    top_k: int = 3
    rival: int | None = None
    """The other action in "why not ...?"."""


class Answer:
    """One explained step under one view. The window, the commands and the exports all read it."""

    def __init__(self, domain: Domain, step: Step, explanation: Explanation, view: View) -> None:
        self.whole = domain, step
        """As given. If one part of the action is explained, `domain` and `step` know only that."""
        self.space = explained_space(domain, step, explanation)
        part = explanation.question.dimension
        self._part = domain.parts[part].name if domain.parts and part is not None else ""
        domain, step = narrowed(domain, step, part)
        self.domain, self.step, self.explanation, self.view = domain, step, explanation, view
        self.result = result = explanation.result
        self._told = narrator_for(domain, step)
        self.method = view.method if view.method in result.scores else next(iter(result.scores))
        contrasts = result.transitions is not None and view.rival != step.action
        self.rival = view.rival if contrasts and view.rival in range(len(step.scores)) else None
        if self.rival is not None:
            self.rival = standing_for(domain, step, self.rival)
            self.rival = None if self.rival == step.action else self.rival

    @cached_property
    def causes(self) -> list[Cause]:
        """A cause for each player of the result, in the result's order."""
        causes, own_groups = [], bool(self.explanation.question.groups)
        for player, members in enumerate(self.result.members):
            name, colour, region = self.space.label(
                self.result.names[player], members[0], keep_name=own_groups
            )
            words = facts(self.space, self._telling(player), self.space.values)
            causes.append(Cause(player, name, words, colour, region))
        return causes

    @cached_property
    def standing(self) -> Standing:
        if self.rival is not None and isinstance(self.step.action, int):
            return Standing.why_not(self.result, self.rival, self.step.action)
        return Standing.by_method(self.result, self.method)

    @property
    def strengths(self) -> Array:
        """The numbers that rank the causes: a method's scores, or the chances for "why not"."""
        return self.standing.scores

    @property
    def order(self) -> list[int]:
        return self.standing.order

    @cached_property
    def ranked(self) -> list[Cause]:
        return [self.causes[player] for player in self.order]

    @cached_property
    def ranks(self) -> dict[int, str]:
        """Each player's place. Those that cannot be told apart share one."""
        return {player: str(place) for player, place in self.standing.places.items()}

    @cached_property
    def leading(self) -> list[Cause]:
        """The top causes, leaving out any that score nothing."""
        sizes = self.standing.sizes
        return [c for c in self.ranked[: self.view.top_k] if sizes[c.player] > NEGLIGIBLE]

    def score(self, player: int, method: str = "") -> Score:
        return Score(self.result, method or self.method, player)

    @cached_property
    def _digits(self) -> int:
        """Decimals enough that two causes in different places never read alike."""
        places, text = self.standing.places, self._strength
        apart = [(a, b) for a, b in pairwise(self.order[:10]) if places[a] != places[b]]
        return next((n for n in range(2, 6) if all(text(a, n) != text(b, n) for a, b in apart)), 2)

    def _strength(self, player: int, digits: int) -> str:
        if self.rival is None:
            return self.score(player).number(digits)
        chance = self.strengths[player]
        return percent(chance) if digits == 2 else f"{chance:.{digits - 2}%}"

    def strength_text(self, cause: Cause) -> str:
        return self._strength(cause.player, self._digits)

    def strength_with_margin(self, cause: Cause) -> str:
        if self.rival is None:
            return self.score(cause.player).with_margin(self._digits)
        margin = self.standing.high[cause.player] - self.strengths[cause.player]
        doubt = "" if self.result.exact else f" ± {percent_up(margin)}"
        return self.strength_text(cause) + doubt

    @cached_property
    def headline(self) -> str:
        domain, step, result = self.domain, self.step, self.result
        if result.output == "real":
            return self._real_headline()
        if self.rival is not None and self.rival in step.forbidden:
            name = domain.action_name(self.rival)
            return f"Why not {name}? {masks.ruled_out(domain, step, self.rival)}"
        if masks.is_forced(step):
            return f"{capital(self._deed)}, because the mask allowed nothing else."
        # `preface` is what must be said of the action even where no cause is given.
        opening, preface = f"{capital(self._deed)},", ""
        if self._told.obstacle():
            preface = f"{capital(self._deed)}. "
            opening = f"{preface}It tried"
        if isinstance(step.action, int) and step.action != result.action:
            chance = "" if step.probabilities is None else percent(step.probabilities[step.action])
            drawn = f"{preface}That was" if preface else f"{capital(self._deed)} by"
            top = f"{drawn} a {chance} draw. Its top action was {domain.action_name(result.action)}"
            opening, preface = f"{top},", f"{top}. "
        if result.constant:
            seen = f"No change was seen in {result.samples:,} samples. "
            question = self.explanation.question
            narrow = question.fixed or question.baseline or question.background == "baseline"
            narrow = bool(narrow or self._part or self.space.is_picture) or masks.is_held(step)
            narrow |= question.causes == "world"
            what = self._part or "this agent's action"
            claim = f"Nothing that was replaced changes {what}." if narrow else CONSTANT
            return preface + (claim if result.exact else seen + claim)
        if self.rival is not None:
            return self._why_not(self.rival)
        preface = preface or f"{capital(self._deed)}. "
        if not self.leading:
            return f"{preface}No feature scores above 0 by {METHOD_NAMES[self.method]}."
        if is_firm(result):
            rare = f"no feature does so in even {percent(RARELY)} of trials"
            return f"{preface}Hardly anything would change that choice: {rare}."
        if is_slight(result, self.standing):
            top = score_text(self.standing.sizes.max())
            return f"{preface}No one feature matters much here: the highest score is {top}."
        if self.near_tie and self.space.is_picture:
            return f"{self.near_tie} It {self._deed}, and no one of them is the cause."
        return f"{self.near_tie} {self._with_reasons(opening)}".lstrip()

    @cached_property
    def near_tie(self) -> str:
        """The sentence that leads the headline if the choice hangs by a thread. It may be empty."""
        about_action = self.rival is None and self.result.output != "real"
        examples = self.explanation.examples if about_action else None
        return near_tie(self.domain, self.step, examples or (), self.space.is_picture)

    def _with_reasons(self, opening: str) -> str:
        """The action, its point, its main cause and where the choice would tip, in one sentence."""
        said, told, tip = self._reasons, self._told, self._tip
        because, own, ending = said.clause, told.own(said.features), self._rule
        if opening == f"{capital(self._deed)}," and self.result.options.get("dimension") is None:
            front = self.standing.front
            close = tuple(feature for player in front for feature in self._telling(player))
            if len(told.own(close)) == len(close) and (words := told.in_short(told.own(close))):
                because, own = (
                    f"{'because' if front[1:] else said.opening} {words}",
                    told.own(close),
                )
            effect = measured_effect(told.domain, self.step.action, own)
            deed = capital(self._deed) + (effect and f" ({effect})")
            if tip and self._names_rivals:
                rivals, ending = rivals_at(self.domain, tip)
                deed, tip = deed + rivals, None
            opening = ", ".join(filter(None, (deed, told.setting(own)))) + ","
        if tip:
            outcome = self.quoted.outcome(*tip.switches[0], briefly=True)
            ending = f"{at_tip(self.space, tip)}, it would have {outcome}"
        return f"{opening} {because}{ending and '; '}{ending}."

    @cached_property
    def _rule(self) -> str:
        of_state = not self.space.is_picture and self.explanation.question.causes == "state"
        return self._told.rule() if of_state and self.step.probabilities is None else ""

    @cached_property
    def _tip(self) -> Tip | None:
        if self.result.output == "real" or not self.leading or self.near_tie or self._rule:
            return None
        if self.rival is not None and not self._names_rivals:
            return None  # The example that follows a "why not" says as much.
        return find_tip(self.space, self.explanation, self.standing, self._told, self.rival)

    @property
    def _names_rivals(self) -> bool:
        """Whether the headline can read "Chose A rather than B", as actions have only names."""
        domain, step = self.domain, self.step
        if domain.action_range or domain.verbs or any(one.verbs for one in domain.actions):
            return False
        certain = step.probabilities is None and step.action == self.result.action
        return certain and not (masks.is_held(step) or self._told.obstacle())

    @cached_property
    def _motor(self) -> int | None:
        if not (self.leading and motors.has_motors(self.domain, self.result)):
            return None
        return motors.most_telling(self.step, self._tip.switches[0][1] if self._tip else None)

    @property
    def _deed(self) -> str:
        if self._motor is not None:
            return motors.push(self.domain, self.step, self._motor)
        dimension, domain, tip = self.result.options.get("dimension"), self.domain, self._tip
        long_list = domain.action_range and len(domain.actions) > MOST_ACTIONS_SAID
        if dimension is None and tip and long_list and not domain.effort(self.step.scores):
            dimension = most_moved(domain, self.step, tip.switches[0][1])[0]
        if dimension is None:
            return deed(domain, self.step)
        value = np.ravel(self.step.action)[dimension]
        return f"set {self.domain.actions[dimension].name} to {value:+.2f}"

    @property
    def reason(self) -> str:
        """The answer to "why not" as one statement: "It did not slow down, mainly because …"."""
        if self.rival is None:
            return self.headline
        if self.rival in self.step.forbidden:
            return f"It did not {self.domain.do(self.rival)}, because the mask ruled that out."
        if self._rival_is_tied:
            rival = self.domain.action_name(self.rival)
            return f"It scores {rival} just as high, and takes the first of a tie."
        if not self.leading:
            return f"Nothing that was tried would have made it {self.domain.do(self.rival)}."
        return f"It did not {self.domain.do(self.rival)}, {self._reasons.clause}."

    @cached_property
    def _reasons(self) -> Reasons:
        usual = self.rival is None and self.result.output != "real"
        most = 1 if self._motor is not None else MOST_SAID  # facts about joints are hard to picture
        meaning = self._meaning if usual or self._tip else None
        given = self.space, self.result, self.standing
        return reasons(*given, usual=usual, most=most, tip=self._tip, meaning=meaning)

    def _meaning(self, said: tuple[int, ...]) -> str:
        """A clause for one thing that says more than its facts do, if there is one."""
        tip, space, own = self._tip, self.space, self._told.own(said)
        if tip and self._names_rivals and tip.feature in said:
            return against_tip(space, tip)
        if len(own) == len(said) and (meant := self._told.meaning(own)):
            return meant
        if tip and said == (tip.feature,):
            contrast = space.contrast(said, tip.switches[0][0])
            return clause((contrast.subject, contrast.only)) if contrast and contrast.only else ""
        for reach in self.explanation.reaches:
            if said == (reach.feature,) and is_reading(space, reach.feature):
                return with_level(space, reach.feature, reach.level)
        return ""

    @property
    def _rival_is_tied(self) -> bool:
        return self.step.probabilities is None and self.rival in self.result.tied_actions

    def _why_not(self, rival: int) -> str:
        allowed = ", which the mask allowed" * (self.step.context.mask is not None)
        question = f"Why not {self.domain.action_name(rival)}{allowed}?"
        if self._rival_is_tied or not self.leading:
            return f"{question} {self.reason}"
        chances = sorted(self.strengths[self._reasons.players])
        span = " to ".join(dict.fromkeys(map(percent, (chances[0], chances[-1]))))
        each = "That" if len(chances) == 1 else "Each"
        return f"{question} {capital(self._reasons.clause)}. {each} decides it in {span} of trials."

    @cached_property
    def quoted(self) -> ButFor:
        """The but-for example and its words."""
        leading = [cause.player for cause in self.leading]
        given = self.domain, self.step, self.space, self.explanation
        said = self._tip.feature if self._tip and self.rival is None else None
        return ButFor(*given, leading, self.rival, self._motor, bool(self.near_tie), said)

    @property
    def example(self) -> Counterfactual | None:
        return self.quoted.example

    @property
    def but_for(self) -> str:
        return self.quoted.sentence

    @property
    def basis(self) -> str:
        result = self.result
        effort = "Exact" if result.exact else f"{result.samples:,} samples"
        held = self.explanation.question.fixed
        context = f" Held fixed: {listed(held)}." if held else ""
        if (dimension := result.options.get("dimension")) is not None:
            context += f" Only {self.domain.actions[dimension].name} is explained."
        context += f" Only {self._part} is explained." if self._part else ""
        scaled = ", scaled to this agent" * (self.explanation.question.sharpness is None)
        opening = f"Compared with {result.background}.{context}"
        noise = noise_remark(result, self.method) if self.rival is None else ""
        reorders = self._tip is not None and self.quoted.reorders(self._tip.switches[0][0])
        reorders = reorders and not (is_firm(result) or is_slight(result, self.standing))
        remarks = (
            opening,
            "The headline's change would also reorder the rows that it observes." * reorders,
            masks.basis(self.step),
            motors.CHOICE * (self._motor is not None),
            alike_remark(self.domain, self.step) * (result.output != "real"),
            sharpness_remark(result, scaled),
            f"{effort}.",
            noise,
        )
        return " ".join(filter(None, remarks))

    @property
    def settled(self) -> bool:
        return self.result.exact or self.result.settled(self.method, self.view.top_k)

    @cached_property
    def warnings(self) -> list[str]:
        return self._warnings(" Sample more to tell.")

    @property
    def remarks(self) -> str:
        """The disagreement and the warnings for an export, whose reader cannot sample more."""
        return " ".join(filter(None, [self.disagreement, *self._warnings("")]))

    def _warnings(self, advice: str) -> list[str]:
        warnings = action_warnings(self.domain, self.step)
        for cause in self.leading:
            if any(map(self.space.is_clipped, self._telling(cause.player))):
                warnings.append(f"{capital(cause.name)} is clipped: its true value is unseen.")
        if self.explanation.thin:
            warnings.append("The background is still thin, so these scores are rough.")
        if self.explanation.finished and not self.settled:
            warnings.append(f"The ranking has not settled.{advice}")
        if self.method == "resp-uc" and self.result.left_out > 0.001:
            warnings.append(f"Up to {self.result.left_out:.3f} was too costly to check.")
        return warnings

    @cached_property
    def disagreement(self) -> str:
        """Name the methods that clearly put another cause first, if there are any."""
        result = self.result
        if self.rival is not None or not self.leading or len(result.scores) < 2:
            return ""
        if is_slight(result, self.standing):
            return ""
        first, others = set(self.standing.first), dict[str, list[str]]()
        for method in result.scores:
            best = Standing.by_method(result, method).first
            if best and not first.intersection(best):
                names = listed(self.causes[player].name for player in best[:MOST_SAID])
                others.setdefault(names, []).append(METHOD_NAMES[method])
        claims = [
            f"{listed(names)} put{'s' * (len(names) == 1)} {best} first"
            for best, names in others.items()
        ]
        return f"The methods disagree: {'; '.join(claims)}." if claims else ""

    def changes(self, player: int) -> list[tuple[int, int, float]]:
        """A cause's likeliest changes of action. Those that led to the action taken come first."""
        taken = self.step.action
        changes = self.result.top_transitions(player, _MOST_CHANGES)
        changes.sort(key=lambda change: (change[:2] != (self.rival, taken), change[1] != taken))
        return [change for change in changes if change[2] > NEGLIGIBLE]

    def statements(self, player: int, count: int = 3) -> list[str]:
        name = self.causes[player].name
        return [turning(self.domain, name, *change) for change in self.changes(player)[:count]]

    def _telling(self, player: int) -> Sequence[int]:
        return self.space.telling(self.result.members[player])

    def _real_headline(self) -> str:
        opening = f"It values this state at {self.result.action:.3g}"
        if self.explanation.question.target == "margin":
            pair = margin_pair(self.step, self.explanation.question)
            first, second = map(self.domain.action_name, pair)
            opening = f"It scores {first} {self.result.action:+.3g} against {second}"
        if not self.leading:
            return f"{opening}, whatever the state."
        cause = self.leading[0]
        effect = self.strengths[cause.player]
        way = "raises" if effect > 0 else "lowers"
        if len(self.standing.front) > 1:
            return f"{opening}, {self._reasons.clause}."
        size = score_text(abs(effect))
        what = (
            cause.words
            if is_bare(self.space, self._telling(cause.player)[0])
            else f"that {cause.words}"
        )
        return f"{opening}. What {way} it most, by {size} on average, is {what}."
