"""What a link is and what it does to a packet, for the forwarder and the simulation alike.

It imports only the standard library, since it also runs in the image.
"""
