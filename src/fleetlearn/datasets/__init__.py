"""Recorded demonstrations in other formats: reading, checking and importing them."""
