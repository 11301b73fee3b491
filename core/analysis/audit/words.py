"""An audit in sentences."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from butfor.core.analysis.audit.findings import (
    AGAINST,
    ATTENTION,
    FIX,
    KINDS,
    MOST_OVERRIDDEN,
    TERMS,
    WHERE,
    Against,
    Attention,
    Audit,
    ExactFailures,
    Fix,
    Passage,
    Pooled,
    Row,
)
from butfor.core.analysis.blame.words import HOW_TO_DEFINE, gains_and_losses
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.present.scores import SLIGHT, amount, percent
from butfor.core.present.sentences import MOST_LISTED, capital, counted, lowered, numbered, some_of

_NOTABLE_IDLE_SHARE = 0.02
_ROUNDING = 1e-9
_FEWEST_TO_COMPARE = 5


def sections(found: Audit, domain: Domain) -> tuple[Passage, ...]:
    if not found.rows:
        return ()
    against, attention = found.against, found.attention
    parts = {
        f"How {found.agent} does in {found.environment}": _how_it_does(found),
        KINDS: (f"{group.words} Typical: seed {group.typical}." for group in found.groups),
        TERMS: _terms(found) if len(found.terms) > 1 else (),
        ATTENTION: _attention(attention) if attention else (),
        WHERE: _where(found),
        FIX: _fix(found.fix) if found.fix else filter(None, [found.no_fix]),
        f"{AGAINST}{against and against.agent}": _against(found, against, domain)
        if against
        else (),
    }
    details = {ATTENTION: tuple(_scores(attention)) if attention else ()}
    made = (Passage(title, tuple(said), details.get(title, ())) for title, said in parts.items())
    return tuple(section for section in made if section.sentences)


def how_often(times: int) -> str:
    return {1: "once", 2: "twice"}.get(times, f"{times:,} times")


def _exactly(exact: ExactFailures) -> str:
    if exact.failing_starts is None or exact.starts == 1:
        return f"Its chance of failing is {100 * exact.rate:.3g}%."
    if not exact.failing_starts:
        return f"It never fails, from any of its {exact.starts:,} starts."
    share = percent(exact.rate) if exact.rate < 0.995 else f"{exact.rate:.1%}".replace(".0", "")
    return (
        f"It fails from exactly {exact.failing_starts:,} of its {exact.starts:,} starts ({share})."
    )


def _how_it_does(found: Audit) -> Iterator[str]:
    rows, failed, (low, high) = found.rows, found.failed, found.failure_interval
    count = counted(len(rows), "episode")
    unfinished = [row for row in rows if row.unfinished]
    cut = [row for row in rows if row.cut_short]
    if found.exact:
        yield _exactly(found.exact)
        yield from found.state_map.hopeless if found.state_map else ()
        yield "That is worked out exactly, from the transition table."
        if failed:
            yield f"It failed in {len(failed):,} of {count} that were also played."
        else:
            yield f"Of the {count} also played, none failed."
    elif found.one_episode:
        went = f"fails: {lowered(failed[0].failure)}" if failed else "does not fail"
        went = went if found.knows_failure else "has nothing that counts as a failure"
        yield (
            f"All {len(rows):,} seeds gave one and the same episode, which {went}. That says "
            "nothing of any other, so there is no failure rate and no interval."
        )
    elif unfinished and not failed:
        how = unfinished[0].outcome.lower()
        yield f"It never failed, but in {len(unfinished):,} of {count} {how}."
    elif failed:
        share = f"{percent(found.failure_rate)}; 95% interval {percent(low)} to {percent(high)}"
        yield f"It failed in {len(failed):,} of {count} ({share})."
    elif found.knows_failure and (found.lost or cut):
        yield f"It never failed in the {count} that could be played."
    elif found.knows_failure:
        yield f"All {count} ended with no failure." if rows[1:] else "Its one episode did not fail."
        yield f"That rules out a failure rate above {percent(high)}, with 95% confidence."
    else:
        yield _return(found, f" over {count}")
        if stuck := sum(row.stuck for row in rows):
            yield f"In {stuck:,} of {count}, it was stuck in a loop until time ran out."
        yield f"No failure is defined, so the audit goes by the return{_lowest(rows)}."
        yield HOW_TO_DEFINE
    # Where every episode fails, as every game of Breakout does, this tells agents apart.
    if len(lasted := [row.lasted for row in failed if row.lasted]) == len(rows) > 1:
        yield f"It typically lasted {counted(int(np.median(lasted)), 'step')} before it failed."
    ways = Counter(lowered(row.failure) for row in failed).most_common()
    if 1 < len(ways) < len(found.groups):  # Some way of failing is split over several kinds.
        yield f"Its failures: {some_of([f'{way} {how_often(times)}' for way, times in ways])}."
    yield from _errors(found)
    if cut:
        rest = ", and played no later seed" * (
            cut[-1].steps > LONG_EPISODE and rows[-1].seed < found.seeds[-1]
        )
        yield (
            f"butfor itself cut {numbered('seed', [row.seed for row in cut])} short after "
            f"{cut[0].steps:,} steps{rest}. Give the environment a time limit."
        )
    if found.one_episode and rows[0].stuck and not failed:
        yield "It was stuck in a loop until time ran out."
    if found.knows_failure or found.one_episode or failed or unfinished:
        yield _return(found)
    limit_is_usual = any(row.timed_out and not row.failure for row in rows)
    if late := [row for row in failed if row.stuck or (row.timed_out and not limit_is_usual)]:
        stuck = sum(row.stuck for row in late)
        looping = f", {'all' if stuck == len(late) else stuck} of them stuck" * (stuck > 0)
        yield f"It ran out of time in {len(late):,}{looping}."
    if unfinished:
        more = f"{unfinished[0].outcome} in {len(unfinished):,} more. " * bool(failed)
        yield f"{more}Running out of time does not count as a failure here."
        yield from [HOW_TO_DEFINE] * found.knows_failure
    if never := [name for name, times in found.action_counts.items() if not times]:
        yield f"It never chose {some_of(never, 'or')}."
    decisions, idle = sum(found.action_counts.values()), found.idle_counts
    if idle and (share_idle := sum(idle.values()) / decisions) >= _NOTABLE_IDLE_SHARE:
        which = [f"{name} {how_often(times)}" for name, times in idle.items()]
        yield f"{percent(share_idle)} of its actions had no effect: {some_of(which)}."


def _return(found: Audit, over: str = "") -> str:
    mean, margin = found.mean_return
    if margin > _ROUNDING * abs(mean):
        return f"Its mean return{over} is {amount(mean, margin)}."
    value = f"{mean:.{4 if abs(mean) < 1000 else 7}g}".replace("-", "−")
    return f"Its return was {value}{' every time' * (len(found.rows) > 1)}."


def _lowest(rows: Sequence[Row]) -> str:
    """Up to three seeds that returned less than all the rest, or else all that are lowest."""
    ordered = sorted(rows, key=lambda row: row.total)
    steps_up = [
        place
        for place, (low, high) in enumerate(pairwise(row.total for row in ordered), 1)
        if not math.isclose(low, high, rel_tol=_ROUNDING)
    ]
    if not steps_up:
        return ""
    count = max((place for place in steps_up if place <= 3), default=steps_up[0])
    return f", which was lowest with {numbered('seed', [row.seed for row in ordered[:count]])}"


def _errors(found: Audit) -> Iterator[str]:
    if lost := found.lost:
        yield f"The figures leave out {numbered('seed', lost)}, which broke down."
    of_own = [error for error in found.errors if error.seed in lost][:1]
    others = [error for error in found.errors if error.seed not in lost]
    yield from (error.text for error in [*of_own, *others[:1], *others[1:][-1:]])


def _terms(found: Audit) -> Iterator[str]:
    paid = gains_and_losses({term.name: term.mean for term in found.terms})
    yield f"In an average episode it {paid}." if paid else "On average, no term pays anything."
    if min(len(found.failed), len(found.rows) - len(found.failed)) < _FEWEST_TO_COMPARE:
        return
    gaps = [
        (ours.value - others.value, math.hypot(ours.margin, others.margin), term.name)
        for term in found.terms
        if (ours := term.failed) and (others := term.others)
    ]
    clear = sorted((gap for gap in gaps if abs(gap[0]) > gap[1] + 1e-9), key=lambda g: -abs(g[0]))
    said = [
        f"{amount(abs(gap), margin)} {'more' if gap > 0 else 'less'} from `{name}`"
        for gap, margin, name in clear[:3]
    ]
    if said:
        yield f"A failed episode gets {listed(said)} than the others do."
    else:
        yield "No term pays failed episodes clearly more or less than the others."


def _leaders(attention: Attention, pooled: Pooled, count: int = 3) -> dict[str, float]:
    top = [(name, score) for name, score in attention.means(pooled).items() if score > 0][:count]
    return {name: score for name, score in top if score >= top[0][1] / 10}


def _scores(attention: Attention) -> Iterator[str]:
    parts = [(f"Over {attention.overall.decisions} decisions", attention.overall, 3)]
    parts += [(f"For {a} ({p.decisions} decisions)", p, 2) for a, p in attention.by_action.items()]
    for opening, pooled, count in parts:
        if leaders := _leaders(attention, pooled, count):
            yield f"{opening}: {listed([f'{name} ({n:.2g})' for name, n in leaders.items()])}."


def _has_leader(pooled: Pooled) -> bool:
    """Whether the top score is clearly above the fourth, or the last if there are fewer."""
    scores, margins = pooled.scores["resp-oc"], pooled.margins["resp-oc"]
    top, other = np.argsort(-scores)[:4][[0, -1]]
    return bool(top == other or scores[top] - scores[other] > np.hypot(*margins[[top, other]]))


def _attention(attention: Attention) -> Iterator[str]:
    overall, saturation = attention.overall, attention.saturation
    if saturation:
        large, many = some_of(saturation.features), len(saturation.features) > 1
        effect = f"changing {'them' if many else 'it'} does nothing"
        if saturation.drowned:
            effect = f"{'they drown' if many else 'it drowns'} out {some_of(saturation.drowned)}"
        yield (
            f"{capital(large)} {'are' if many else 'is'} so large (about "
            f"{amount(saturation.size)}) that {effect}. Only with {large} scaled down to about 1 "
            "does the output respond. Such inputs saturate a network, so normalise them and "
            "train again."
        )
    if not (leaders := listed(list(_leaders(attention, overall)))):
        yield f"Nothing changed its action in {overall.decisions} decisions."
    elif overall.scores["resp-oc"].max() < SLIGHT:
        yield "No one feature has much responsibility for its actions."
    elif _has_leader(overall):
        yield f"It acts mostly on {leaders}."
    else:
        yield f"It acts on several features, with no clear leader. Among them are {leaders}."
    if attention.last_chances and attention.safe_steps:
        shifts = _shifts(attention, attention.last_chances, attention, attention.safe_steps)
        yield (
            f"At last chances, compared with safe steps, it leans {listed(shifts)}."
            if shifts
            else "Its attention at last chances is not clearly different from that at safe steps."
        )
    if unused := attention.unused:
        used = [name for name in attention.names if name not in unused]
        opening = f"It never uses {some_of(_shortened(unused), 'or')}"
        which = "any of them" if len(unused) > 1 else "it"
        if len(unused) > MOST_LISTED >= len(used) > 0:
            opening = f"It uses only {listed(used)}"
            which = f"any of its other {len(unused):,} inputs"
        yield (
            f"{opening}: in {attention.tried_in:,} states, changing {which} left the agent's "
            "output as it was."
        )


def _shortened(unused: Sequence[str]) -> list[str]:
    """Names such as "cars in the left lane: speed" come first, and are joined by their subject."""
    parts = [name.partition(": ") for name in unused]
    subjects = dict.fromkeys(subject for subject, colon, _ in parts if colon)
    joined = (
        f"the {some_of([what for owner, _, what in parts if owner == subject], 'or')} of {subject}"
        for subject in subjects
    )
    return [*joined, *(name for name, colon, _ in parts if not colon)]


def _shifts(first: Attention, ours: Pooled, second: Attention, theirs: Pooled) -> list[str]:
    """The greatest differences in attention. Many are tested, so each must be very clear."""
    found, enough = [], min(ours.decisions, theirs.decisions) >= _FEWEST_TO_COMPARE
    for name in set(first.names) & set(second.names):
        one, other = first.names.index(name), second.names.index(name)
        scores = ours.scores["resp-oc"][one], theirs.scores["resp-oc"][other]
        noise = np.hypot(ours.margins["resp-oc"][one], theirs.margins["resp-oc"][other])
        if enough and abs(gap := scores[0] - scores[1]) > max(1.5 * noise, 0.01):
            way = "more" if gap > 0 else "less"
            found.append((-abs(gap), f"{way} on {name} ({scores[0]:.2g} against {scores[1]:.2g})"))
    return [words for _, words in sorted(found)[:3]]


def _where(found: Audit) -> Iterator[str]:
    if (where := found.state_map) is None:
        return
    count, never = len(where.states), int(where.never_finishes.sum())
    if never:
        yield f"It never finishes from {never:,} of the {count:,} states in which it has to act."
        yield from () if found.exact else where.hopeless
    wrong = int((where.regret > 1e-6).sum())
    if wrong:
        yield f"Its choice is not the best one in {wrong:,} of the {count:,} states."
    else:
        yield f"Nowhere: its choice is optimal in all {count:,} states."


def no_fix(domain: Domain, failed: bool) -> str:
    if not failed:
        return "No episode failed, so there is nothing to fix."
    if domain.action_range:
        return "No rule was tried: a rule replaces one discrete action with another."
    return "No rule was tried, because no better decision was found to make one from."


def _fix(fix: Fix) -> Iterator[str]:
    paired, (with_rule, without) = fix.paired, fix.paired.failures
    yield f"The {counted(len(fix.rules), 'rule') if fix.rules[1:] else 'rule'}: {fix.rule}"
    if fix.kind:
        yield f"It is aimed at this kind of failure: {lowered(fix.kind)}."
    yield (
        f"On {paired.episodes:,} fresh seeds from {fix.first_seed:,}, failures went from {without} "
        f"to {with_rule}: it avoided {len(paired.wins)} and caused {len(paired.losses)}. "
        f"It overrode {percent(fix.overridden)} of decisions, and changed the mean return by "
        f"{'+' * (paired.difference > 0)}{amount(paired.difference, paired.margin)}."
    )
    gain, changed = without - with_rule, len(paired.wins) + len(paired.losses)
    if gain <= 0:
        yield "So it did not help."
    elif gain <= 1.96 * changed**0.5:  # McNemar's test
        yield "That could be chance. Audit more episodes to tell."
    if gain > 0 and fix.overridden > MOST_OVERRIDDEN:
        yield f"No rule was found that helps and overrides at most {percent(MOST_OVERRIDDEN)}."


def two_names(found: Audit, against: Against) -> tuple[str, str]:
    """Files in two folders often have the same name."""
    alike = found.agent == against.agent
    return ("this agent", "the other one") if alike else (found.agent, against.agent)


def _against(found: Audit, against: Against, domain: Domain) -> Iterator[str]:
    paired, (ours, theirs) = against.paired, two_names(found, against)
    if not (against.partings or paired.difference or paired.margin):
        yield f"There is no difference: the two act alike in all {paired.episodes:,} episodes."
        return
    clear = abs(paired.difference) > paired.margin and paired.episodes > 1
    size = amount(abs(paired.difference), paired.margin)
    size += " more" if paired.difference >= 0 else " less"
    ending = "." if clear else ", which is no clear difference."
    yield f"On the same {paired.episodes:,} seeds, {ours} returns {size} than {theirs}{ending}"
    if found.knows_failure:
        own_failures, other_failures = paired.failures
        yield f"Failures: {own_failures:,} for {ours}, and {other_failures:,} for {theirs}."
    for name, seeds in ((ours, paired.losses), (theirs, paired.wins)):
        if seeds:
            yield f"Only {name} fails with {numbered('seed', seeds)}."
    if partings := against.partings:
        step = int(np.median([one.step for one in partings]))
        text = f"They part in {len(partings):,} episodes, typically at step {step}."
        if domain.action_range is None:
            (first, second), times = Counter(one.actions for one in partings).most_common(1)[0]
            names = domain.action_name(first), domain.action_name(second)
            text += f" In {times:,}, {ours} chooses {names[0]} there and {theirs} {names[1]}."
        yield text
    if (own := found.attention) and (other := against.attention):
        shifts = _shifts(own, own.overall, other, other.overall)
        yield (
            f"Compared with {theirs}, {ours} leans {listed(shifts)}."
            if shifts
            else "Their attention is not clearly different."
        )
