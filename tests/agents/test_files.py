"""Safetensors networks, and the faults that any kind of file can have."""

import subprocess
import sys
import zipfile
from itertools import pairwise

import numpy as np
import pytest
from gymnasium import spaces
from safetensors.numpy import save_file

from butfor.core.agents.files import MAX_BYTES, MAX_TEXT_BYTES, MEGABYTE
from butfor.core.agents.loading import AGENT_SUFFIXES, load_agent
from butfor.core.errors import ButforError


def network(sizes=(25, 256, 16, 5)):
    random, arrays = np.random.default_rng(0), {}
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        arrays[f"w{index}"] = random.standard_normal((outputs, inputs), np.float32)
        arrays[f"b{index}"] = random.standard_normal(outputs, np.float32)
    return arrays


@pytest.mark.parametrize("count", [1, 512, 1300])
def test_a_network_follows_its_definition(count, tmp_path):
    save_file(arrays := network(), tmp_path / "q.safetensors")
    agent = load_agent(tmp_path / "q.safetensors", observation_space=spaces.Box(-1, 1, (5, 5)))
    values = rows = np.random.default_rng(1).normal(size=(count, 25))
    for i in range(3):
        values = (values.clip(0) if i else values) @ arrays[f"w{i}"].T + arrays[f"b{i}"]
    np.testing.assert_allclose(agent.scores(rows), values, atol=1e-3)
    assert (agent.act(rows.reshape(-1, 5, 5)) == values.argmax(axis=1)).all()


def test_q_values_closer_than_float32_resolves_keep_their_order(tmp_path):
    arrays = {"w0": np.float32([[100, 0], [100, 1e-6]]), "b0": np.float32([0, 0])}
    save_file(arrays, tmp_path / "q.safetensors")
    assert load_agent(tmp_path / "q.safetensors").act([[1, 1], [1, -1]]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": np.zeros(1)}, "not w0, b0"),
        ({"b1": np.zeros(3)}, "Layer 1 has weights"),
        ({"w1": np.zeros((16, 9))}, "Layer 1 takes 9"),
        ({"b2": np.full(5, np.nan)}, "NaN"),
        (network((35, 8, 8, 5)), r"Box\(35,\).*Discrete\(5\).*Box\(5, 5\)"),
    ],
)
def test_wrong_networks(change, message, tmp_path):
    save_file(network() | change, tmp_path / "q.safetensors")
    with pytest.raises(ButforError, match=f"q.safetensors: .*{message}"):
        load_agent(tmp_path / "q.safetensors", observation_space=spaces.Box(-1, 1, (5, 5)))


def test_light_formats_import_nothing_heavy(tmp_path):
    save_file(network(), tmp_path / "q.safetensors")
    (tmp_path / "q.csv").write_text("a,b\n0.5,1\n2,3\n")
    code = (
        "import sys; from butfor.core.agents.loading import load_agent;"
        "load_agent('q.safetensors'), load_agent('q.csv'), load_agent(abs).act([[1, 2]]);"
        "print(*{'torch', 'onnxruntime', 'pandas', 'stable_baselines3'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split() == []


@pytest.mark.parametrize("suffix", AGENT_SUFFIXES)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html></html>", "web page"),
        (b"", "empty"),
        (bytes(range(256)), "[Ss]ave|export"),
    ],
)
def test_files_that_hold_no_agent(suffix, content, message, tmp_path):
    (tmp_path / f"agent{suffix}").write_bytes(content)
    with pytest.raises(ButforError, match=f"agent{suffix}: .*({message})") as caught:
        load_agent(tmp_path / f"agent{suffix}")
    assert "\n" not in str(caught.value)


def test_truncated_files(tmp_path):
    save_file(network(), tmp_path / "q.safetensors")
    np.save(tmp_path / "q.npy", np.ones((50, 4)))
    np.savez(tmp_path / "q.npz", np.ones((50, 4)))
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-100])
        with pytest.raises(ButforError, match=f"{path.name}: .*damaged or incomplete"):
            load_agent(path)


def test_the_limit_is_on_unpacked_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for index in range(MAX_BYTES // MEGABYTE + 1):
            file.writestr(f"{index}.npy", bytes(MEGABYTE))
    (tmp_path / "big.npz").hardlink_to(tmp_path / "big.zip")
    (tmp_path / "big.csv").write_bytes(b"1,2\n" * (MAX_TEXT_BYTES // 4 + 1))
    for path in tmp_path.iterdir():
        with pytest.raises(ButforError, match=r"over the limit of \d+ MB"):
            load_agent(path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ppo", r"no such file. Did you mean .*ppo.zip"),
        ("", r"folder. Did you mean .*ppo.zip"),
        ("ppo.zip", "unpack it first"),
        ("net.pt", "ONNX"),
        ("notes.doc", r"\.zip, \.onnx"),
    ],
)
def test_near_misses(name, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "ppo.zip", "w") as archive:
        archive.writestr("inner.zip", "")
    for other in ("net.pt", "notes.doc"):
        (tmp_path / other).write_text("x")
    with pytest.raises(ButforError, match=message):
        load_agent(tmp_path / name)
