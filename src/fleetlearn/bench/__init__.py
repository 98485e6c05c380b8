"""The suites that produce every figure in the docs."""
