"""From what was observed of a cell to its rows in the results folder."""
