"""A policy as an ONNX file, translated from the JAX function with which it decides."""
