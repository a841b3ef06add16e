"""`check` must agree with the real swanctl and a real handshake on generated configurations."""

import collections
import shutil

import pytest

from tests.audit.differential import compare
from tests.daemons import Pair


@pytest.mark.parametrize("count", [100, pytest.param(2000, marks=pytest.mark.acceptance)])
def test_check_agrees_with_strongswan(prefix, tmp_path, count):
    outcomes, disagreements = collections.Counter(), []
    with Pair(prefix) as pair:
        for seed in range(count):
            outcome, found = compare(pair, seed, tmp_path / str(seed))
            outcomes[outcome] += 1
            disagreements += found
            if not found:
                shutil.rmtree(tmp_path / str(seed))
    print(dict(outcomes))
    assert disagreements == []
    # Agreement would be cheap if nearly all configurations met the same fate.
    assert min(outcomes[name] for name in ("connects", "fails", "discarded")) >= count / 7
