"""Sources of corrective actions."""
