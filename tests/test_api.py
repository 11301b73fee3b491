"""The Python interface for agents in environments."""

import inspect
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from toys import Tank, fill_below_half, tank_chances

import butfor


def test_importing_loads_nothing_heavy():
    heavy = {"PySide6", "torch", "highway_env", "gymnasium", "pygame", "matplotlib", "pandas"}
    code = f"import sys, butfor; print(*{heavy} & sys.modules.keys(), end='')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == ""


def test_every_public_name_loads_and_completes():
    assert all(getattr(butfor, name) for name in butfor.__all__)
    assert set(butfor.__all__) <= set(dir(butfor))
    assert not hasattr(butfor, "nothing")


def test_watch_raises_a_mistake_before_any_window():
    assert list(inspect.signature(butfor.watch).parameters)[:2] == ["agent", "env"]
    with pytest.raises(butfor.ButforError, match="no such file"):
        butfor.watch("missing.zip", "CartPole-v1")


def test_a_live_environment_is_copied_and_never_stepped():
    env = Tank()
    observation, _ = env.reset(seed=1)
    result = butfor.explain_agent(fill_below_half, env, observation, samples=64)
    assert env.count == 0
    assert result.action == fill_below_half(observation)
    assert result.scores["resp-oc"][0] > 0 == result.scores["resp-oc"][1:].max()
    example = result.counterfactuals[0]
    assert fill_below_half(example.state) == example.action != result.action


def test_rows_as_the_background_and_the_forms_of_a_result():
    rows = [[10, 0, 0], [60, 0, 0], [70, 0, 0], [90, 0, 0]]
    result = butfor.explain_agent(fill_below_half, Tank(), [40, 3, 0], background=rows, exact=True)
    expected = [0.75, 0, 0]  # three of the four levels shut the valve
    assert result.to_frame()["shapley"].tolist() == pytest.approx(expected)
    assert result.to_shap().values == pytest.approx(expected)
    assert "level = 40: 0.75" in str(result)
    assert "<table" in result._repr_html_()


def test_a_temperature_compares_draws():
    result = butfor.explain_agent(
        tank_chances, Tank(), [40, 3, 0], background=[70, 3, 0], temperature=1
    )
    with_, without = tank_chances(np.array([[40.0], [70.0]]))[:, 1]
    assert result.scores["distributional"][0] == pytest.approx(with_ - without, abs=1e-6)


def test_a_live_model_behind_vec_normalize():
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    env = VecNormalize(make_vec_env("CartPole-v1", 2, seed=0))
    model = PPO("MlpPolicy", env, n_steps=32, n_epochs=1, seed=0).learn(64)
    result = butfor.explain_agent(model, env, [0.1, 0, 0.02, 0], samples=64)
    assert result.names[2] == "pole angle"
    assert result.counterfactuals
    for case in (result, *result.counterfactuals):
        assert model.predict(env.normalize_obs(case.state), deterministic=True)[0] == case.action


def test_a_highway_dqn_needs_no_glue():
    import highway_env  # noqa: F401
    from stable_baselines3 import DQN

    env = gym.make("highway-fast-v0", config={"vehicles_count": 4})
    model = DQN("MlpPolicy", env, buffer_size=1, seed=0)
    observation, _ = env.reset(seed=0)
    result = butfor.explain_agent(model, env, observation, samples=32)
    assert result.action == model.predict(observation, deterministic=True)[0]
    speed = result.state[result.names.index("own car speed")]
    assert speed == pytest.approx(env.unwrapped.vehicle.speed, abs=1e-3)


@pytest.mark.parametrize(
    ("env", "observation", "words"),
    [
        ("blackjack", ((16, 10, 0), {}), "only the first item"),
        ("blackjack", (40, 10, 0), "not in Tuple"),
        ("taxi", 3.5, "not in Discrete"),
        ("taxi", np.nan, "NaN"),
        (3, 0, "must be a Gymnasium environment"),
    ],
)
def test_mistakes(env, observation, words):
    with pytest.raises(butfor.ButforError, match=words):
        butfor.explain_agent("optimal", env, observation)


@pytest.mark.parametrize("columns", [["hit", "stick"], ["Q_Stick", "Q_Hit"]])
def test_a_tables_columns_are_matched_to_the_actions_by_name(columns, tmp_path):
    import pandas as pd

    states = pd.MultiIndex.from_product([range(32), range(11), range(2)])
    hits = states.get_level_values(0) < 17
    values = {name: 1.5 * (hits == ("hit" in name.lower())) for name in columns}
    pd.DataFrame(values, states).to_csv(path := tmp_path / "q.csv")
    for total, action in (16, "Hit"), (17, "Stick"):
        result = butfor.explain_agent(path, "blackjack", (total, 10, 0))
        assert result.action_names[result.action] == action
