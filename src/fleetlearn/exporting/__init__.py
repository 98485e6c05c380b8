"""A run as a LeRobot data set, and its policy as an ONNX file."""
