import pytest
from hypothesis import settings

from pqike.harness.build.host import host_build
from pqike.harness.build.image import node_image
from pqike.harness.build.packages import require_packages
from pqike.harness.lane import docker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def reference_tools():
    require_packages("the tests", "tshark", "openssl")


@pytest.fixture(scope="session")
def prefix():
    return host_build()


@pytest.fixture(scope="session")
def image():
    if not docker.engine_version():
        pytest.skip("no Docker engine answers")
    return node_image()


@pytest.fixture(scope="session", params=["netns", "docker"])
def runtime(request):
    request.getfixturevalue("image" if request.param == "docker" else "prefix")
    return request.param
