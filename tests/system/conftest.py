"""Fixtures over scripts/lab. The programs come from $HEADGATE_BUILD, or else from build/."""

import shutil

import pytest

from lab import Lab, missing_privilege


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("slow: run scripts/test --slow")
    for marker in item.iter_markers("needs"):
        for name in marker.args:
            if not shutil.which(name):
                pytest.skip(f"{name} is not on PATH")


@pytest.fixture
def plain_lab():
    """A lab for what needs neither root nor hugepages. A failed test shows the end of each log."""
    with Lab() as made:
        yield made
        for process in made.processes[-12:]:
            print(f"--- {process.name}\n{process.output()[-2000:]}")


@pytest.fixture
def lab(plain_lab):
    if reason := missing_privilege():
        pytest.skip(reason)
    return plain_lab


@pytest.fixture
def mirror(lab):
    return lab.network.cable("mirror")


@pytest.fixture(params=["pipeline", "parallel"])
def mode(request):
    """Runs the test once for each --mode. Give the daemon three lcores or more."""
    return request.param
