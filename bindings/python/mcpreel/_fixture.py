"""The `mcpreel` fixture, and the hooks that judge a test which takes it."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import pytest

from mcpreel._reels import Reels

RECORDINGS = "mcpreel recordings"


@dataclass
class Test:
    reels: Reels
    outcomes: dict[str, str] = field(default_factory=dict)
    told: set[str] = field(default_factory=set)

    def tell(self, item: pytest.Item, when: str, failures: list[str], *, fail: bool) -> None:
        """Fails the test for what is new, or else adds that to the report of its own failure."""
        text = "\n".join(f"mcpreel: {failure}" for failure in failures if failure not in self.told)
        self.told.update(failures)
        if text and fail:
            pytest.fail(text, pytrace=False)
        item.add_report_section(when, "mcpreel", text)


TEST = pytest.StashKey[Test]()


@pytest.fixture
def mcpreel(request: pytest.FixtureRequest) -> Reels:
    """Records or replays MCP servers on cassettes named after the test: `.server(command)`, `.fleet(config)`."""
    item: pytest.Item = request.node
    defaults: dict[str, Any] = {}
    for marker in item.iter_markers("mcpreel"):
        if marker.args:
            pytest.fail("the mcpreel marker takes only keywords, as in mcpreel(fault='hang')", pytrace=False)
        defaults = {**marker.kwargs, **defaults}
    names = [node.name for node in item.listchain() if isinstance(node, pytest.Class | pytest.Item)]
    reels = Reels({"file": item.path, "names": names}, defaults)
    item.stash[TEST] = Test(reels)
    return reels


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """A fixture's teardown could only add an error to a test that has passed, so the test is judged here."""
    __tracebackhide__ = True
    returned = False
    try:
        yield
        returned = True
    finally:
        if test := item.stash.get(TEST, None):
            test.tell(item, "call", test.reels._failures(), fail=returned)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if test := item.stash.get(TEST, None):
        outcome = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
        # Subtests report too, and one that did not pass counts.
        if test.outcomes.get(report.when, "passed") == "passed" or report.failed:
            test.outcomes[report.when] = outcome
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    """Ends the servers after all fixtures, which may still call them, or fail."""
    __tracebackhide__ = True
    returned = False
    try:
        yield
        returned = True
    finally:
        if test := item.stash.get(TEST, None):
            del item.stash[TEST]
            outcome = test.outcomes.get("call") if returned else None
            # A test that is meant to fail needs a cassette like any other.
            failures, notes = test.reels._finish(outcome in ("passed", "xfailed"))
            item.add_report_section("teardown", RECORDINGS, "\n".join(notes))
            test.tell(item, "teardown", failures, fail=outcome == "passed")


def pytest_terminal_summary(terminalreporter: Any) -> None:
    # Sections come with the reports, also from the workers of pytest-xdist.
    reports = [report for reports in terminalreporter.stats.values() for report in reports]
    title = f"Captured {RECORDINGS} teardown"
    notes = [text for report in reports for name, text in getattr(report, "sections", []) if name == title]
    if notes:
        terminalreporter.section(RECORDINGS)
        terminalreporter.line("\n".join(sorted(notes)))
