"""What runs on a robot or beside an operator, and the wire messages. It loads no JAX."""
