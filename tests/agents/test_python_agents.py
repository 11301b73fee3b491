import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from butfor.core.agents.agent import Agent
from butfor.core.agents.loading import load_agent
from butfor.core.errors import ButforError

POLE = {"observation_space": spaces.Box(-9, 9, (4,)), "action_space": spaces.Discrete(2)}
ROWS = np.random.default_rng(0).normal(size=(9, 4))
LEANS_RIGHT = (ROWS[:, 2] > 0).astype(int).tolist()
WEIGHTS = np.outer([0, 0, 1, 0], [-1, 1])
CALLS = itertools.count()


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda x: int(x[2] > 0), "choice"),
        (lambda x: x[2] > 0, "choice"),
        (lambda x: x[:, 2] > 0, "choice"),
        (lambda x: np.argmax(x @ WEIGHTS), "choice"),
        (lambda x: (int(x[2] > 0), None), "choice"),
        (lambda x: (int(x[2] > 0), -0.5), "choice"),
        (lambda x: (-x[2], x[2]), "values"),
        (lambda x: x @ WEIGHTS, "values"),
        (lambda x: (x @ WEIGHTS, x.sum(axis=1)), "values"),
        (lambda x: softmax(x @ WEIGHTS), "probabilities"),
        (lambda x: np.log(softmax(x @ WEIGHTS)), "logits"),
        (
            lambda x: torch.distributions.Categorical(logits=torch.tensor(x @ WEIGHTS)),
            "probabilities",
        ),
    ],
)
def test_batched_or_one_at_a_time(function, kind):
    agent = load_agent(function, **POLE)
    assert agent.kind == kind
    for count in (1, 2, 4, 9):
        assert agent.act(ROWS[:count]).tolist() == LEANS_RIGHT[:count]
    assert load_agent(function).act(ROWS).tolist() == LEANS_RIGHT


def test_a_batched_function_is_called_once_a_batch():
    calls = []
    agent = load_agent(lambda x: calls.append(x.shape) or x @ WEIGHTS, **POLE)
    calls.clear()
    agent.scores(ROWS)
    assert calls == [(9, 4)]


CARDS = spaces.Tuple([spaces.Discrete(32), spaces.Discrete(11), spaces.Discrete(2)])
POSSIBLE = {(a, b, c): int(a < 17) for a in range(12, 22) for b in range(1, 11) for c in (0, 1)}
CAR = spaces.Dict({"gear": spaces.Discrete(3), "place": spaces.Box(-1, 1, (2,))})
CARS = [{"gear": 2, "place": [0, 1]}, {"place": [1, 0], "gear": 0}]
GRIDS = [np.zeros((5, 5)), np.eye(5)]


@pytest.mark.parametrize(
    ("space", "function", "observations"),
    [
        (CARDS, lambda hand: hand[0] < 17, [(20, 3, False), (12, 3, True)]),
        (CARDS, lambda hands: hands[:, 0] < 17, [(20, 3, False), (12, 3, True)]),
        (CARDS, lambda hand: POSSIBLE[hand], [(20, 3, False), (12, 3, True)]),
        (CAR, lambda car: car["gear"] < car["place"][0], CARS),
        (CAR, lambda cars: cars["gear"] < cars["place"][:, 0], CARS),
        (spaces.Discrete(3), lambda state: [0, 0, 1][state], [1, 2]),
        (spaces.Discrete(3), lambda state: np.eye(2)[state // 2], [1, 2]),
        (spaces.Box(0, 1, (5, 5)), lambda grid: grid[1, 1] > 0.5, GRIDS),
        (spaces.Box(0, 1, (5, 5)), lambda rows: rows[:, 6] > 0.5, GRIDS),
    ],
)
def test_functions_get_the_environments_observations(space, function, observations):
    agent = load_agent(function, observation_space=space, action_space=spaces.Discrete(2))
    assert agent.act(observations).tolist() == [0, 1]


def test_continuous_actions_are_clipped():
    agent = load_agent(lambda x: 3 * x[0], **POLE | {"action_space": spaces.Box(-2, 2, (1,))})
    np.testing.assert_allclose(agent.act(ROWS), (3 * ROWS[:, :1]).clip(-2, 2), atol=1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: int(next(CALLS) % 7 < 3), "answers differently"),
        (lambda x: x[:, :2] * next(CALLS), "answers differently"),
        (lambda x: x[..., :3], r"of 3 numbers.*Discrete\(2\)"),
        (lambda x: 5, "action 5"),
        (lambda x: "left", "returned str"),
        (lambda x: x @ np.ones((6, 2)), r"Box\(4,\).*ValueError"),
        (nn.Linear, "class"),
        (None, "not an agent"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(ButforError, match=message):
        load_agent(function, **POLE)


def test_code_that_reads_a_batch_and_one_observation_differently_is_refused():
    with pytest.raises(ButforError, match="answers them differently"):
        load_agent(lambda grid: grid[:, 1], observation_space=spaces.Box(0, 1, (5, 5)))


def test_a_failure_in_play_names_the_agent():
    def fragile(x):
        return [0, 1][int(x[0] // 10 > 0) * 9]

    agent = load_agent(fragile, **POLE)
    with pytest.raises(ButforError, match="fragile failed: IndexError"):
        agent.act([[50, 0, 0, 0]])
    with pytest.raises(ButforError, match=r"act\(\[observation\]\)"):
        agent.act([0, 0, 0, 0])


def test_users_code_runs_in_one_thread_at_a_time_and_on_a_copy():
    inside, crowds = [], []

    def careless(x):
        inside.append(x)
        time.sleep(0.0005)
        crowds.append(len(inside))
        x *= 2
        return inside.pop() @ WEIGHTS

    agent, rows = load_agent(careless, action_space=spaces.Discrete(2)), ROWS.copy()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(agent.scores, [rows] * 12))
    assert max(crowds) == 1
    assert (rows == ROWS).all()


def test_a_torch_module_runs_without_dropout_and_keeps_its_mode():
    module = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 2)).double()
    agent = load_agent(module, **POLE)
    scores = agent.scores(ROWS)
    assert module[1].training
    np.testing.assert_allclose(scores, module.eval()(torch.tensor(ROWS)).detach(), atol=1e-6)
    nn.init.zeros_(module[0].bias)
    assert load_agent(module, **POLE).fingerprint != agent.fingerprint


def test_torch_modules_over_discrete_observations():
    table = torch.randn(6, 2, generator=torch.Generator().manual_seed(0))
    linear = nn.Linear(6, 2, bias=False)
    linear.weight.data = table.T
    for module in (linear, nn.Embedding.from_pretrained(table)):
        agent = load_agent(module, **POLE | {"observation_space": spaces.Discrete(6)})
        np.testing.assert_allclose(agent.scores(np.arange(6.0)[:, None]), table)


def test_an_agent_is_checked_again():
    agent = Agent("mine", "values", lambda rows: rows @ WEIGHTS, "")
    assert load_agent(agent, **POLE).act(ROWS).tolist() == LEANS_RIGHT
    with pytest.raises(ButforError, match=r"Discrete\(5\)"):
        load_agent(agent, **POLE | {"action_space": spaces.Discrete(5)})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text(
        "open('imported', 'w').close()\n"
        "class Rules:\n"
        "    def act(self, x): return int(x[2] > 0)\n"
        "rules = Rules()\n"
        "policy = rules.act\n"
    )
    (tmp_path / "my_script.py").write_text("import not_a_package")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield tmp_path
    sys.modules.pop("my_rules", None)


@pytest.mark.parametrize("name", ["my_rules:policy", "my_rules:rules.act", "{}/my_rules.py:policy"])
def test_named_code(name, folder):
    assert load_agent(name.format(folder), **POLE).act(ROWS).tolist() == LEANS_RIGHT
    assert (folder / "imported").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("my_rules:polcy", "Did you mean policy"),
        ("my_ruls:policy", "no module my_ruls"),
        ("gone.py:policy", "no file gone.py"),
        ("my_script:policy", "failed.*not_a_package"),
    ],
)
def test_wrongly_named_code(name, message, folder):
    with pytest.raises(ButforError, match=message):
        load_agent(name)


def test_nothing_is_imported_by_accident(folder):
    for source in ("my_rules", "my_rules.py", "my_rules:ppo.zip", folder / "my_rules.py:policy"):
        with pytest.raises(ButforError, match=r"no such file|only when you name"):
            load_agent(source)
    with pytest.raises(ButforError, match="no such file"):
        load_agent(Path("my_rules:policy"))
    assert not (folder / "imported").exists()
