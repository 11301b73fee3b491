"""The kinds of file that hold agents. The window reads these lists, so this imports nothing."""

STATE_DICTIONARIES = (".pt", ".pth", ".cleanrl_model")
PICKLES = (".pkl", ".pickle")
FORMATS = {
    ".zip": "sb3.zip_file",
    ".onnx": "networks.onnx_model",
    ".safetensors": "networks.relu_weights",
    **dict.fromkeys(STATE_DICTIONARIES, "networks.state_dict"),
    ".pt2": "code.programs",
    **dict.fromkeys((".npy", ".npz", ".csv", ".tsv", ".json", *PICKLES), "tables.table_files"),
}
"""For each suffix, the module whose `read(path, expected)` gives the `Agent`."""

_CLASSES = ("ReLU", "Tanh", "ELU", "GELU", "LeakyReLU", "Mish", "SELU", "Sigmoid", "SiLU")
ACTIVATIONS = {name.lower(): name for name in _CLASSES} | {"none": "Identity"}
"""The `torch.nn` classes that a user may name for a state dictionary."""
