"""Networks in files: state dictionaries, ONNX models and plain ReLU weights."""
