"""Says how a quantity changes before it gives the numbers: "falling faster (3 m/s, not 1 m/s)"."""

import re

from butfor.core.environments.alternatives import Contrast
from butfor.core.families.classic.words import ALMOST_STILL

_AMOUNT = re.compile(r"(?P<verb>\D*)(?P<size>(?P<number>[\d.]+) ?(?:°|m)(?:/\w+)?)(?P<way>.*)")


def compared(subject: str, then: str, now: str) -> Contrast | None:
    """None if the two facts are best set side by side as they are."""
    new, old = _AMOUNT.fullmatch(then), _AMOUNT.fullmatch(now)
    if not (new and old) or then == now or "or more" in then + now:
        return None
    if ALMOST_STILL in then + now:
        return Contrast(subject, then, now)
    more, verb = float(new["number"]) > float(old["number"]), new["verb"]
    sizes = f" ({new['size']}, not {old['size']})"
    if verb.endswith(" at "):
        motion, other = verb.removesuffix(" at "), old["verb"].removesuffix(" at ")
        if motion == other:
            return Contrast(subject, f"{motion} {'faster' if more else 'more slowly'}", "", sizes)
        return Contrast(subject, then, f"{other.split()[-1]} at {old['size']}")
    if new["way"] != old["way"]:
        return Contrast(subject, then, f"{old['size']} {old['way'].split()[0]}")
    if new["way"] in (" high", " above the pad"):
        return Contrast(subject, "higher" if more else "lower", "", sizes)
    if not (verb or more) and (landmark := new["way"].partition(" of ")[2]):
        return Contrast(subject, f"nearer to {landmark}", "", sizes)
    return Contrast(subject, f"{verb}{'further' if more else 'less far'}{new['way']}", "", sizes)
