"""Sets a run of `experiments/paper.yaml` beside the figures of Mutlugun, Hanna and Akkaya."""
