"""PyTorch plumbing: devices, weight files, the training loop and ONNX export."""
