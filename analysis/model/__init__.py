"""Predicts message sizes and set-up times from a cell's definition alone."""
