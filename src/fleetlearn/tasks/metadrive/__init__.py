"""Driving in MetaDrive, among traffic and roadworks."""
