"""The data files that hold agents. Each module has `read(path, request) -> Agent`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    module: str
    """Imported only when such a file is opened, since some need torch or onnxruntime."""
    finds_statistics: bool = False
    """Whether VecNormalize statistics are looked for beside the file."""


FORMATS = {
    ".zip": Format("sb3_zip", finds_statistics=True),
    ".onnx": Format("onnx_model", finds_statistics=True),
    ".safetensors": Format("weights"),
    ".npy": Format("numpy_table"),
    ".npz": Format("numpy_table"),
    ".csv": Format("csv_table"),
    ".tsv": Format("csv_table"),
    ".json": Format("json_table"),
}
