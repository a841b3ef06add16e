"""A post-quantum IKEv2 testbed.

`harness`, `analysis` and the entries of `data` are links to the top level of the checkout,
so that a checkout and an installed wheel have the same layout.
"""

from pathlib import Path

__version__ = "0.1.0"

DATA = Path(__file__).parent / "data"
