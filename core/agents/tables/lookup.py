"""Q-tables and policy tables, dense or keyed by state, whichever file they came from."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents import outputs
from butfor.core.agents.agent import Agent, Kind, describe_space, digest
from butfor.core.agents.columns import Columns
from butfor.core.agents.expected import Expected, MisfitError
from butfor.core.arrays import Array
from butfor.core.errors import ButforError

MAX_CELLS = 20_000_000
State = tuple[int, ...]

_DECORATION = re.compile(r"np\.u?int\d+|np\.|^s(tate)?(?=[ _]?\d)|\.0+\b")
_SEPARATOR = re.compile(r"[\s,;_|()\[\]]+|(?<=\w)-")
_ROUNDED_PROBABILITIES = 0.021


def parse_state(label: Any) -> State | None:
    """Parse a state such as 7, "s7", (16, 10, False), "(16, 10, False)" or "16_10_0"."""
    text = _DECORATION.sub("", str(label).strip().lower())
    words = _SEPARATOR.split(text.replace("true", "1").replace("false", "0"))
    try:
        return tuple(int(word) for word in words if word) or None
    except ValueError:
        return None


def state_sizes(expected: Expected) -> State | None:
    """How many values each part of the environment's state has."""
    if expected.observation_space is None:
        return None
    columns = Columns(expected.observation_space)
    if expected.continuous or not (
        columns.whole.all() and np.isfinite(columns.high - columns.low).all()
    ):
        raise expected.misfit(
            "that are discrete",
            "that are discrete",
            "A table cannot hold continuous ones: wrap it in a function that bins them, and name "
            "that as module:attribute.",
        )
    return tuple(int(size) for size in columns.high - columns.low + 1)


def wrong_shape(shape: Sequence[int], expected: Expected) -> MisfitError:
    sizes = state_sizes(expected)
    count = "states" if sizes is None else math.prod(sizes)
    return expected.misfit(
        f"of {' x '.join(map(str, shape[:-1] or shape))} states",
        f"of {shape[-1] if len(shape) > 1 else 1} numbers",
        f"Its table has shape {tuple(shape)}: save it as ({count}, {expected.outputs or 'actions'})"
        ", or with one action for each state.",
    )


def dense_agent(values: Any, expected: Expected, name: str, notes: Sequence[str] = ()) -> Agent:
    """Make an agent of an array that has every state, in order."""
    table = _as_numbers(values)
    sizes, actions = state_sizes(expected), expected.outputs
    if sizes is None:
        if table.ndim > 2 and np.asarray(values).dtype.kind != "f" and not expected.kind:
            raise ButforError(
                f"Whole numbers of shape {table.shape} could be actions or Q-values. Load the "
                "table with its environment, or with `kind`."
            )
        sizes = table.shape if table.ndim == 1 or expected.kind == "choice" else table.shape[:-1]
    count, shape = math.prod(sizes), table.shape
    # A grid world numbers its cells with one Discrete, but its table may have the grid's shape.
    grid = len(sizes) == 1
    by_state = shape[:-1] in (sizes, (count,)) or (grid and math.prod(shape[:-1]) == count)
    if table.ndim > 1 and by_state and (shape[-1] == 1 or actions in (None, shape[-1])):
        table = table.reshape(count, -1)
    elif shape in (sizes, (count,), (1, count)) or (
        grid and table.size == count and (table == np.rint(table)).all()
    ):
        table = table.reshape(count, 1)
    elif shape == (actions, count):
        table, notes = table.T, (*notes, "Its rows are actions and its columns are states.")
    elif actions and shape == (count * actions,):
        table, notes = table.reshape(count, -1), (*notes, "It is read one state after another.")
    else:
        raise wrong_shape(shape, expected)
    return _agent(np.arange(count), table, sizes, expected, name, notes)


def keyed_agent(
    states: Sequence[State], values: Any, expected: Expected, name: str, notes: Sequence[str] = ()
) -> Agent:
    """Make an agent of entries keyed by state, or by state and action. States may be missing."""
    if len({len(state) for state in states}) != 1:
        raise ButforError("Its states do not all have the same number of parts. Mend the odd ones.")
    keys, table = np.array(states), _as_numbers(values).reshape(len(states), -1)
    if len(set(states)) < len(states):
        unique, counts = np.unique(keys, axis=0, return_counts=True)
        raise ButforError(f"It lists {_spell(unique[counts.argmax()])} twice. Keep one entry.")
    sizes = state_sizes(expected)
    if sizes is not None and keys.shape[1] == len(sizes) + 1 and table.shape[1] == 1:
        keys, table = _by_action(keys, table[:, 0], expected)
        notes = (*notes, "It has an entry for each state and action; any not listed count as 0.")
    shape = (len(keys), table.shape[1])
    if table.shape[1] != 1 and expected.outputs not in (None, table.shape[1]):
        raise wrong_shape(shape, expected)
    if expected.observation_space is None or sizes is None:
        sizes, low = tuple(int(size) for size in keys.max(axis=0) + 1), np.zeros(keys.shape[1], int)
    else:
        low = Columns(expected.observation_space).low.astype(int)
    _check_cells(sizes, expected.outputs or table.shape[1])
    count, offsets = math.prod(sizes), keys - (low if keys.shape[1] == len(sizes) else 0)
    inside = keys.shape[1] == len(sizes) and ((offsets >= 0) & (offsets < sizes)).all(axis=1)
    numbered = keys.shape[1] == 1 and np.ptp(keys) + 1 == len(keys) and keys.min() in (0, 1)
    if numbered and len(keys) == count and not np.all(inside):  # Row numbers, from 0 or from 1.
        return _agent(keys[:, 0] - keys.min(), table, sizes, expected, name, notes)
    # A table of only the first few states was made for a smaller environment.
    if keys.shape[1] != len(sizes) or (numbered and not count / 2 < len(keys) <= count):
        raise wrong_shape(shape, expected)
    if not np.all(inside):
        outside = _spell(keys[np.argmin(inside)])
        if expected.observation_space is None:
            raise ButforError(f"It has the negative state {outside}. Load it with its environment.")
        raise expected.misfit(f"such as {outside}", f"of {shape[1]} numbers")
    return _agent(
        np.ravel_multi_index(tuple(offsets.T), sizes), table, sizes, expected, name, notes
    )


def mapping_agent(table: Mapping[Any, Any], expected: Expected, name: str) -> Agent:
    """Make an agent of a dict keyed by state, or keyed by action first, as pandas writes it."""
    if not table:
        raise ButforError("The table is empty. Save it again after training.")
    notes: tuple[str, ...] = ()
    named: tuple[str, ...] = ()
    if all(isinstance(row, Mapping) for row in table.values()):
        inner = list(dict.fromkeys(key for row in table.values() for key in row))
        if _keyed_by_action(list(table), inner, expected):
            table = {s: {a: row[s] for a, row in table.items() if s in row} for s in inner}
        labels = list(dict.fromkeys(key for row in table.values() for key in row))
        order, named = action_order(labels)
        if any(len(row) < len(labels) for row in table.values()):
            notes = ("Actions not listed for a state count as 0.",)
        table = {state: [row.get(labels[i], 0) for i in order] for state, row in table.items()}
    states = [parse_state(key) for key in table]
    if None in states:
        raise ButforError(
            f"Its key {str(list(table)[states.index(None)])[:40]!r} is not a state. Key the table "
            'by state, as in "7" or "(16, 10, False)".'
        )
    agent = keyed_agent([s for s in states if s], list(table.values()), expected, name, notes)
    return with_labels(agent, named)


def action_order(labels: Sequence[Any]) -> tuple[list[int], tuple[str, ...]]:
    """The order of the action columns, and their names. Only numbered columns are sorted."""
    found = [re.fullmatch(r"(?i)(?:a|q|action)?[ _]?(\d+)", str(label)) for label in labels]
    numbers = [int(match[1]) for match in found if match]
    if len(numbers) == len(labels):
        return sorted(range(len(labels)), key=numbers.__getitem__), ()
    return list(range(len(labels))), tuple(map(str, labels)) if len(labels) > 1 else ()


def with_labels(agent: Agent, labels: tuple[str, ...]) -> Agent:
    return replace(agent, action_labels=labels).with_notes(_order_note(labels)) if labels else agent


def matched_by_name(agent: Agent, actions: Sequence[str]) -> Agent:
    """Reorder a table's columns to match the actions, if both have the same names."""
    own, wanted = (
        [re.sub(r"^q[ _]|[\s_-]", "", name.lower()) for name in names]
        for names in (agent.action_labels, actions)
    )
    if own == wanted or sorted(own) != sorted(wanted):
        return agent
    order = [own.index(name) for name in wanted]
    notes = [note for note in agent.notes if note != _order_note(agent.action_labels)]
    return agent.then(
        lambda scores: scores[:, order],
        fingerprint=digest(agent.fingerprint, str(order)),
        former_fingerprint=agent.fingerprint,
        action_labels=tuple(actions),
        notes=(*notes, "Its columns are matched to the actions by name."),
    )


def _order_note(labels: Sequence[str]) -> str:
    return f"Its actions are taken in the order {', '.join(labels)}."


def _keyed_by_action(outer: list[Any], inner: list[Any], expected: Expected) -> bool:
    outer_states, inner_states = (all(map(parse_state, keys)) for keys in (outer, inner))
    if outer_states != inner_states:
        return inner_states
    if len(outer) == len(inner) > 1 and all(len(parse_state(k) or ()) == 1 for k in outer + inner):
        raise ButforError(
            "It has as many outer keys as inner ones, so either could be the states. Save it as "
            "a list with a row for each state."
        )
    lengths = [len(parse_state(keys[0]) or ()) if keys else 0 for keys in (outer, inner)]
    if lengths[0] != lengths[1]:
        return lengths[1] > lengths[0]
    if expected.outputs in (len(outer), len(inner)):
        return expected.outputs == len(outer)
    return len(outer) < len(inner)


def _by_action(keys: Array, values: Array, expected: Expected) -> tuple[Array, Array]:
    """Gather the entries for each (state, action) into a row for each state."""
    space = expected.action_space
    actions = keys[:, -1] - (space.start if isinstance(space, spaces.Discrete) else 0)
    count = expected.outputs or int(actions.max()) + 1
    if actions.min() < 0 or actions.max() >= count:
        raise expected.misfit(
            "that are discrete", f"from {keys[:, -1].min()} to {keys[:, -1].max()}"
        )
    states, rows = np.unique(keys[:, :-1], axis=0, return_inverse=True)
    _check_cells((len(states),), count)
    table = np.zeros((len(states), count))
    table[rows.ravel(), actions] = values
    return states, table


def _as_numbers(values: Any) -> Array:
    try:
        table = np.asarray(values)
        if table.dtype.kind not in "biufOU" or not table.ndim or not table.size:
            raise ValueError
        _check_cells(table.shape, 1)
        return table.astype(float)
    except ButforError:
        raise
    except (TypeError, ValueError) as error:
        raise ButforError(
            "It is not a table of numbers with rows of equal length. Save a value for each state "
            "and action, or an action number for each state."
        ) from error


def _check_cells(sizes: Sequence[int], actions: int) -> None:
    if math.prod(sizes) * actions > MAX_CELLS:
        raise ButforError(
            f"The whole table would have over {MAX_CELLS:,} cells, which is the limit. Wrap it in "
            "a function and name that as module:attribute."
        )


def _spell(state: Array) -> str:
    return str(tuple(state.tolist())) if len(state) > 1 else str(state[0])


def _agent(
    listed: Array, table: Array, sizes: State, expected: Expected, name: str, notes: Sequence[str]
) -> Agent:
    """Build the agent. `table` has a row for each state whose number is in `listed`."""
    space: Space[Any] | None = expected.observation_space
    if space is None:
        parts = [spaces.Discrete(size) for size in sizes]
        space = parts[0] if len(parts) == 1 else spaces.Tuple(parts)
    columns = Columns(space)
    unusable = (np.isnan(table) | np.isposinf(table)).any(axis=1)
    if unusable.any():
        state = np.unravel_index(listed[unusable.argmax()], sizes)
        raise ButforError(
            f"A value for state {_spell(columns.low.astype(int) + state)} is missing, NaN or +inf. "
            "Fill it in, with -inf for an action that is never taken."
        )
    kind: Kind = expected.score_kind or "values"
    if table.shape[1] == 1:
        if (table != np.rint(table)).any():
            raise ButforError(
                "It has one number for each state, but they are not actions. State values alone "
                "do not say what to do: save the Q-table or the policy."
            )
        _check_cells(sizes, expected.outputs or int(min(table.max(), MAX_CELLS)) + 1)
        kind, table = "choice", outputs.converter("choice", expected)(table)
    elif not expected.kind and outputs.are_probabilities(table, _ROUNDED_PROBABILITIES):
        kind = "probabilities"
    count, actions = math.prod(sizes), table.shape[1]
    full = np.full((count, actions), 1 / actions if kind == "probabilities" else 0.0)
    if kind == "choice":
        full[:, 0] = 1
    full[listed] = outputs.converter(kind, expected)(table) if kind == "probabilities" else table
    notes = [f"A table of {outputs.MEANINGS[kind]} over {describe_space(space)}.", *notes]
    if len(listed) < count:
        notes.append(
            f"It lacks {count - len(listed):,} of the {count:,} states, and takes the first "
            "action in those."
        )

    def look_up(rows: Array) -> Array:
        offsets = columns.offsets(np.asarray(rows), columns.whole)
        scores: Array = full[np.ravel_multi_index(tuple(offsets.T), sizes)]
        return scores

    return Agent(
        name=name,
        kind=kind,
        function=look_up,
        fingerprint=digest(full),
        notes=tuple(notes),
        observation_space=space,
        action_space=spaces.Discrete(actions),
    )
