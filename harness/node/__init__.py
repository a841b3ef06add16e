"""The agent that runs inside each node of a lane.

It imports only the standard library, vici and `analysis.link`, since it also runs in the image.
"""
