"""Runs the examples that need no download, as a user would."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import butfor

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments, cwd):
    command = [sys.executable, EXAMPLES / name, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_xor_has_importance_where_its_shapley_values_cancel(tmp_path):
    _, *lines = run("xor.py", cwd=tmp_path).splitlines()
    assert [list(map(float, line.split()[1:])) for line in lines] == [[0, 1, 0.5, 0.5]] * 2


def test_mnist_learns_and_draws_its_maps(tmp_path):
    said = run("mnist.py", "--epochs", "3", "--samples", "16", "--digits", "0", cwd=tmp_path)
    assert float(re.search(r"([\d.]+)%", said)[1]) > 85
    # The values sum to the digit's probability less that of a blank image, which is small.
    assert 0.5 < float(re.search(r"0 is read as 0; .* sum to (\S+)", said)[1]) <= 1
    with Image.open(tmp_path / "mnist.png") as picture:
        assert np.ptp(np.asarray(picture.convert("L"))) > 200


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_examples_use_the_public_interface_alone(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    assert [module for module in modules if module.startswith("butfor.")] == []
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes if ast.unparse(node.value) == "butfor"}
    assert used <= set(butfor.__all__)
