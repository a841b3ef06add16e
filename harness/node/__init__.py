"""The agent that runs inside each node of a lane.

It imports only the standard library and the vici client, since it also runs in the image.
"""
