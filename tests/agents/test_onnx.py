import sys

import numpy as np
import onnx
import pytest
from gymnasium import spaces

from butfor.core.agents.loading import load_agent
from butfor.core.errors import ButforError

WEIGHTS = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
ROWS = np.random.default_rng(1).normal(size=(11, 4))
Q = ROWS @ WEIGHTS
SPACES = {"observation_space": spaces.Box(-9, 9, (4,)), "action_space": spaces.Discrete(3)}
STEPS = """
    flat = Constant<value_ints = [-1, 4]>()
    rows = Reshape(obs, flat)
    scores = MatMul(rows, w)
"""
ACTION = "action = ArgMax<axis = 1, keepdims = 0>(scores)"
VALUE = "value = ReduceMax<axes = [1]>(scores)"


def export(folder, inputs, outputs, steps="", start=STEPS, **options):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]> agent ({inputs}) => ({outputs}) '
        f"{{ {start} {steps} }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(model, folder / "agent.onnx", **options)
    return folder / "agent.onnx"


@pytest.mark.parametrize("shape", ["N, 4", "1, 4", "8, 4", "4", "N, 2, 2", "1, 2, 2"])
@pytest.mark.parametrize("environment", [SPACES, {}], ids=["with spaces", "alone"])
def test_any_batch_size(shape, environment, tmp_path):
    path = export(tmp_path, f"float[{shape}] obs", "float[M, 3] scores")
    agent = load_agent(path, **environment)
    assert agent.kind == "values"
    np.testing.assert_allclose(agent.scores(ROWS), Q, atol=1e-5)


@pytest.mark.parametrize("environment", [SPACES, {}], ids=["with spaces", "alone"])
@pytest.mark.parametrize(
    ("outputs", "steps", "kind"),
    [
        ("float[N, 1] value, int64[N] action", ACTION, "choice"),
        ("float[N, 1] value, float[N, 3] logits", "logits = Identity(scores)", "logits"),
        (
            "int64[N] action, float[N, 3] out, float[N, 1] value",
            f"{ACTION} out = Softmax(scores)",
            "probabilities",
        ),
    ],
)
def test_several_outputs(outputs, steps, kind, environment, tmp_path):
    path = export(tmp_path, "float[N, 4] obs", outputs, f"{VALUE} {steps}")
    agent = load_agent(path, **environment)
    assert (agent.kind, agent.act(ROWS).tolist()) == (kind, Q.argmax(axis=1).tolist())
    np.testing.assert_allclose(agent.value(ROWS), Q.max(axis=1), atol=1e-5)


def test_kind_overrides_and_continuous_actions_are_clipped(tmp_path):
    path = export(tmp_path, "float[N, 4] obs", "float[N, 3] scores")
    chances = load_agent(path, kind="logits").probabilities(ROWS)
    np.testing.assert_allclose(chances, np.exp(Q) / np.exp(Q).sum(1, keepdims=True), atol=1e-5)
    agent = load_agent(path, action_space=spaces.Box(-1, 1, (3,)))
    np.testing.assert_allclose(agent.act(ROWS), Q.clip(-1, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "start"), [("int64[N] obs", "scores = Gather(w, obs)"), ("float[N, 4] obs", STEPS)]
)
def test_discrete_observations_as_indices_or_one_hot(inputs, start, tmp_path):
    path = export(tmp_path, inputs, "float[N, 3] scores", start=start)
    agent = load_agent(path, observation_space=spaces.Discrete(4))
    np.testing.assert_allclose(agent.scores(np.arange(4.0)[:, None]), WEIGHTS)


def test_weights_in_a_second_file(tmp_path):
    beside = {"save_as_external_data": True, "location": "agent.onnx.data", "size_threshold": 0}
    path = export(tmp_path, "float[N, 4] obs", "float[N, 3] scores", **beside)
    np.testing.assert_allclose(load_agent(path).scores(ROWS), Q, atol=1e-5)
    (tmp_path / "agent.onnx.data").unlink()
    with pytest.raises(ButforError, match=r"\.data file beside it"):
        load_agent(path)


@pytest.mark.parametrize(
    ("inputs", "outputs", "steps", "message"),
    [
        ("float[N, 4] obs, float[N, 3] mask", "float[N, 3] scores", "", "obs, mask"),
        ("float[N, 8] obs", "float[M, 3] scores", "", r"Box\(8,\).*Box\(4,\)"),
        ("float[N, 4] obs", "float[N, 4] rows", "", r"of 4 numbers.*Discrete\(3\)"),
        ("float[N, 4] obs", "float[N, 3] scores, float[N, 3] b", "b = Neg(scores)", "disagree"),
        ("float[N, 4] obs", "int32[N, 1] a", "a = Multinomial(scores)", "instead of sampling"),
    ],
)
def test_refusals(inputs, outputs, steps, message, tmp_path):
    with pytest.raises(ButforError, match=f"agent.onnx: .*{message}"):
        load_agent(export(tmp_path, inputs, outputs, steps), **SPACES)


def test_without_onnxruntime(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ButforError, match=r"agent.onnx: .*pip install onnxruntime"):
        load_agent(export(tmp_path, "float[N, 4] obs", "float[N, 3] scores"))
