"""Runs an experiment: pacing, the measurement of a cell, overlap and the results folder."""
