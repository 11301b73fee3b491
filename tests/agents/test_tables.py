import json
import pickle
from collections import OrderedDict, defaultdict

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor.core.agents.loading import load_agent
from butfor.core.errors import ButforError

LAKE = {"observation_space": spaces.Discrete(16), "action_space": spaces.Discrete(4)}
CARDS = spaces.Tuple([spaces.Discrete(32), spaces.Discrete(11), spaces.Discrete(2)])
BLACKJACK = {"observation_space": CARDS, "action_space": spaces.Discrete(2)}

Q = np.random.default_rng(0).normal(size=(16, 4)).round(4)
FRAME = pd.DataFrame(Q)
NAMED = pd.DataFrame(Q, columns=["left", "down", "right", "up"])
LONG = FRAME.stack().rename_axis(["state", "action"]).rename("q")
STATES = np.arange(16.0)[:, None]

HANDS = [(total, up, ace) for total in range(4, 22) for up in range(1, 11) for ace in (False, True)]
CARD_Q = np.random.default_rng(1).normal(size=(32, 11, 2, 2)).round(4)
PLAYED = {hand: CARD_Q[tuple(map(int, hand))].tolist() for hand in HANDS}
PLAYED_FRAME = pd.DataFrame(
    list(PLAYED.values()),
    pd.MultiIndex.from_tuples(HANDS, names=["sum", "dealer", "ace"]),
    ["stick", "hit"],
)
BEST = [int(np.argmax(values)) for values in PLAYED.values()]


def write(folder, suffix, content):
    path = folder / f"table.{suffix}"
    if callable(content):
        content(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("npy", lambda path: np.save(path, Q)),
        ("npz", lambda path: np.savez(path, Q)),
        ("npz", lambda path: np.savez_compressed(path, rewards=np.ones(9), q_table=Q)),
        ("csv", lambda path: np.savetxt(path, Q)),
        ("csv", lambda path: np.savetxt(path, Q, delimiter=",", header="a,b,c,d")),
        ("csv", FRAME.to_csv()),
        ("csv", FRAME.to_csv(index=False)),
        ("csv", FRAME.to_csv(header=False)),
        ("csv", FRAME[[2, 0, 3, 1]].to_csv()),
        ("csv", NAMED.to_csv(index_label="state")),
        ("csv", NAMED.sample(frac=1, random_state=0).to_csv()),
        ("csv", NAMED.rename(index="s{}".format).to_csv()),
        ("csv", NAMED.assign(state=range(16)).to_csv(index=False)),
        ("csv", NAMED.to_csv(decimal=",")),
        ("csv", "\ufeffQ-table;;;;\n\n" + NAMED.to_csv(sep=";", decimal=",") + ";;;;\n"),
        ("tsv", NAMED.to_csv(sep="\t", index=False, lineterminator="\r\n")),
        ("json", Q.tolist()),
        ("json", Q.astype(str).tolist()),
        ("json", {"gamma": 0.9, "returns": [1, 2], "Q": Q.tolist()}),
        ("json", dict(enumerate(Q.tolist()))),
        *(
            ("json", frame.to_json(orient=orient))
            for frame in (FRAME, NAMED)
            for orient in ("columns", "index", "split", "records", "values")
        ),
    ],
)
@pytest.mark.parametrize("environment", [LAKE, {}], ids=["with spaces", "alone"])
def test_q_tables(suffix, content, environment, tmp_path):
    agent = load_agent(write(tmp_path, suffix, content), **environment)
    assert agent.kind == "values"
    np.testing.assert_allclose(agent.scores(STATES), Q)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("npy", lambda path: np.save(path, Q.reshape(4, 4, 4))),
        ("npy", lambda path: np.save(path, Q.T)),
        ("npy", lambda path: np.save(path, Q.ravel())),
        ("csv", FRAME.T.to_csv(index=False, header=False)),
        ("csv", NAMED.rename(index=lambda state: state + 1).to_csv()),
        ("csv", NAMED.reset_index(names="state").to_csv()),
        ("csv", LONG.to_csv()),
        ("csv", LONG.reset_index().to_csv()),
        ("json", {str(key): value for key, value in LONG.items()}),
    ],
)
def test_layouts_that_the_environment_settles(suffix, content, tmp_path):
    agent = load_agent(write(tmp_path, suffix, content), **LAKE)
    np.testing.assert_allclose(agent.scores(STATES), Q)


@pytest.mark.parametrize("first_action", [0, 1])
@pytest.mark.parametrize(
    "as_text",
    [
        lambda policy: policy.to_csv(),
        lambda policy: policy.to_csv(index=False),
        lambda policy: policy.to_csv(header=False),
        lambda policy: policy.to_csv(index=False, header=False),
        lambda policy: policy.rename("action").to_csv(index_label="state"),
        lambda policy: ",".join(map(str, policy)),
        lambda policy: "\n".join(",".join(map(str, row)) for row in policy.values.reshape(4, 4)),
    ],
)
def test_policy_tables(as_text, first_action, tmp_path):
    policy = pd.Series([first_action, *Q.argmax(axis=1)[1:]])
    agent = load_agent(write(tmp_path, "csv", as_text(policy)), **LAKE)
    assert (agent.kind, agent.act(range(16)).tolist()) == ("choice", policy.tolist())


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("npy", lambda path: np.save(path, CARD_Q)),
        ("npy", lambda path: np.save(path, CARD_Q.reshape(704, 2))),
        ("npy", lambda path: np.save(path, CARD_Q.argmax(axis=3))),
        ("npy", lambda path: np.save(path, CARD_Q.argmax(axis=3).ravel())),
        ("json", CARD_Q.tolist()),
        ("json", {str(hand): values for hand, values in PLAYED.items()}),
        ("json", {str(hand): dict(enumerate(values)) for hand, values in PLAYED.items()}),
        ("json", {str((np.int64(a), b, np.bool_(c))): q for (a, b, c), q in PLAYED.items()}),
        ("json", {f"{a}_{b}_{c:d}": best for (a, b, c), best in zip(HANDS, BEST, strict=True)}),
        ("json", {str((hand, a)): q[a] for hand, q in PLAYED.items() for a in (1, 0)}),
        ("json", PLAYED_FRAME.to_json()),
        ("json", PLAYED_FRAME.to_json(orient="split")),
        ("json", PLAYED_FRAME.reset_index().to_json(orient="records")),
        ("csv", PLAYED_FRAME.to_csv()),
        ("csv", PLAYED_FRAME.to_csv(header=False, sep=";", decimal=",")),
        ("csv", PLAYED_FRAME.reset_index().to_csv()),
        ("csv", PLAYED_FRAME.set_axis(map(str, HANDS)).to_csv()),
        ("csv", PLAYED_FRAME.assign(action=BEST)["action"].to_csv()),
        ("csv", PLAYED_FRAME.assign(action=BEST)["action"].reset_index().to_csv()),
        ("csv", PLAYED_FRAME.set_axis([0, 1], axis=1).to_csv()),
        ("csv", PLAYED_FRAME.set_axis([0, 1], axis=1).stack().rename("q").to_csv()),
        ("csv", pd.DataFrame(CARD_Q.reshape(704, 2)).to_csv()),
        ("csv", pd.DataFrame(CARD_Q.reshape(704, 2)).to_csv(index=False)),
    ],
)
def test_blackjack_tables(suffix, content, tmp_path):
    assert load_agent(write(tmp_path, suffix, content), **BLACKJACK).act(HANDS).tolist() == BEST


def test_tables_in_memory_and_missing_states():
    for table in (defaultdict(list, PLAYED), PLAYED_FRAME):
        agent = load_agent(table, **BLACKJACK)
        assert agent.act([*HANDS, (30, 5, 0)]).tolist() == [*BEST, 0]
        assert "lacks 344 of the 704 states" in " ".join(agent.notes)


@settings(max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.integers(2, 4), st.integers(-3, 3)), min_size=1, max_size=3))
def test_spaces_that_do_not_start_at_zero(parts):
    sizes, starts = np.transpose(parts)
    table = np.random.default_rng(0).normal(size=(*sizes, 3))
    states = np.array(list(np.ndindex(*sizes))) + starts
    keyed = dict(zip(map(tuple, states.tolist()), table.reshape(-1, 3), strict=True))
    for source in (table, keyed):
        agent = load_agent(
            source,
            observation_space=spaces.MultiDiscrete(sizes, start=starts),
            action_space=spaces.Discrete(3, start=-1),
        )
        assert (agent.act(states) == table.argmax(axis=-1).ravel() - 1).all()


def test_rounded_probabilities_can_be_sampled_but_q_values_cannot():
    agent = load_agent([[0.33, 0.33, 0.33], [0, 0.25, 0.75]])
    np.testing.assert_allclose(agent.probabilities(STATES[:2]), [[1 / 3] * 3, [0, 0.25, 0.75]])
    with pytest.raises(ButforError, match="not probabilities"):
        load_agent(Q).probabilities(STATES)


@pytest.mark.parametrize("state", [-1, 16, 2.5])
def test_a_state_outside_the_table(state):
    with pytest.raises(ButforError, match="from 0 to 15"):
        load_agent(Q).act([state])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1.234,5;-0,5\n2;3", [[1234.5, -0.5], [2, 3]]),
        ('a,b\n"1,234.5",−0.5\n2,3', [[1234.5, -0.5], [2, 3]]),
        ("a;b\n1,234;0,5\n2;-inf", [[1.234, 0.5], [2, -np.inf]]),
    ],
)
def test_spreadsheet_numbers(text, expected, tmp_path):
    agent = load_agent(write(tmp_path, "csv", text), observation_space=spaces.Discrete(2))
    assert agent.scores(STATES[:2]).tolist() == expected


@pytest.mark.parametrize(
    ("suffix", "content", "environment", "message"),
    [
        ("json", Q[:12].tolist(), LAKE, r"Discrete\(16\).*shape \(12, 4\).*\(16, 4\)"),
        ("csv", FRAME[:12].to_csv(), LAKE, r"shape \(12, 4\)"),
        ("csv", FRAME[:15].to_csv(index=False), LAKE, r"shape \(15, 4\)"),
        ("csv", FRAME[[0, 1, 2]].to_csv(), LAKE, r"shape \(16, 3\)"),
        ("csv", FRAME[[0, 1, 2]].to_csv(header=False), LAKE, r"shape \(16, 3\)"),
        ("csv", NAMED.assign(best=1).to_csv(), LAKE, "up, best: keep 1 for the state"),
        ("json", Q[:4].tolist(), LAKE, r"shape \(4, 4\)"),
        ("json", dict(enumerate(Q[:6].tolist())), LAKE, r"shape \(6, 4\)"),
        ("json", CARD_Q[:22].tolist(), BLACKJACK, r"shape \(22, 11, 2, 2\)"),
        ("json", {"(40, 1, 0)": [0, 1]}, BLACKJACK, r"\(40, 1, 0\).*Discrete\(32\)"),
        ("json", Q.tolist(), {"observation_space": spaces.Box(0, 1, (2,))}, "bins"),
        ("json", Q.max(axis=1).tolist(), LAKE, "State values"),
        ("json", [7] * 16, LAKE, "action 7"),
        ("json", [[1, 2], [3]], {}, "equal length"),
        ("json", [[1, 2], [3, None]], {}, "state 1 is missing"),
        ("json", '{"0": [1, 2], "0": [2, 1]}', {}, "twice"),
        ("json", "[[1, 2], [3", {}, "line 1"),
        ("json", FRAME[:4].to_json(), {}, "either could be the states"),
        ("json", {"first": [[1, 2]], "second": [[2, 1]]}, {}, "first"),
        ("json", {"999999999": [1, 2]}, {}, "limit"),
        ("npz", lambda path: np.savez(path, a=Q, b=Q), {}, "a, b"),
        ("npy", lambda path: np.save(path, CARD_Q.argmax(axis=3)), {}, "actions or Q-values"),
        ("csv", "0,1\n5,2\n3,4\n", {}, "Line 1 could be a header"),
        ("csv", "a;b\n1,234;5\n2;3\n", {}, "1,234 on line 2"),
        ("csv", "a;b\n1,5;5\n2.5;3\n", {}, "one decimal mark"),
        ("csv", "a,b\n0.5,1\n0.2,#N/A\n0.1,3\n", {}, "Line 3 has '#N/A'"),
        ("csv", "a,b\n0.5,#N/A\n0.2,1\n0.1,3\n", {}, "Line 2"),
        ("csv", "a,b\n0.5,1\n0.2\n0.1,3\n", {}, "Line 3 has 1 cell"),
        ("csv", PLAYED_FRAME.to_csv(), {}, "states or values"),
        ("csv", PLAYED_FRAME.to_csv() + "4,1,False,9,0\n", BLACKJACK, r"\(4, 1, 0\) twice"),
        ("csv", NAMED.to_csv() + "Total,1,2,3,4\n", LAKE, "Line 18 starts with 'Total'"),
        ("csv", lambda path: path.write_text("1,2\n3,4", "utf-16"), {}, "UTF-8"),
    ],
)
def test_wrong_or_ambiguous_tables(suffix, content, environment, message, tmp_path):
    with pytest.raises(ButforError, match=f"table.{suffix}: .*{message}"):
        load_agent(write(tmp_path, suffix, content), **environment)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize(
    "table",
    [
        PLAYED,
        {"gamma": 0.9, "Q": CARD_Q},
        defaultdict(list, {tuple(map(np.int64, hand)): np.array(q) for hand, q in PLAYED.items()}),
        OrderedDict(((hand, a), np.float32(q[a])) for hand, q in PLAYED.items() for a in (0, 1)),
    ],
)
def test_a_pickled_table_is_read_as_data(table, protocol, tmp_path):
    (tmp_path / "table.pkl").write_bytes(pickle.dumps(table, protocol))
    np.save(tmp_path / "table.npy", table)
    for path in tmp_path.iterdir():
        assert load_agent(path, **BLACKJACK).act(HANDS).tolist() == BEST


def test_any_other_pickle_is_refused_by_name(tmp_path):
    (tmp_path / "table.pkl").write_bytes(pickle.dumps(FRAME))
    with pytest.raises(ButforError, match="pickled DataFrame, which needs its own code"):
        load_agent(tmp_path / "table.pkl")
