"""What a scenario needs beyond the bench, and whether this machine has it."""

from importlib.util import find_spec

from pqike.harness.build.packages import missing_packages
from pqike.harness.machine import Finding
from pqike.harness.scenarios.scenario import Scenario


def examine_needs(scenario: Scenario) -> Finding:
    needs = list(scenario.programs)
    steps = [f"install {name} (not for Docker)" for name in missing_packages(scenario.programs)]
    if scenario.needs_mavlink:
        needs.append("pymavlink")
        if not find_spec("pymavlink"):
            steps.append("install pqike[mavlink]")
    found = f"has {' and '.join(needs)}" if needs else "needs only what the bench does"
    return Finding(f"scenario {scenario.name}", not steps, "; ".join(steps) or found)
