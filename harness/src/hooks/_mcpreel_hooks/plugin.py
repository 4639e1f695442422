"""Tells the run which test or fixture pytest is in, and fails a test for what the run holds against it."""

from __future__ import annotations

import enum
import inspect
import itertools
import os
from collections.abc import Generator
from types import SimpleNamespace
from typing import Any

import pytest

from . import channel

_numbers = itertools.count()


def _classes(node: Any) -> list[str]:
    return [each.name for each in node.listchain() if isinstance(each, pytest.Class)]


def _file(node: Any) -> str:
    return os.path.realpath(str(getattr(node, "path", None) or node.fspath))


def _test(item: Any) -> dict[str, object]:
    return {"file": _file(item), "names": [*_classes(item), item.name]}


def _group(definition: Any, request: Any) -> dict[str, object]:
    """A fixture's cassettes lie with the file or class that it is set up for, or else with the file that has it."""
    item, root = request._pyfuncitem, str(request.config.rootdir)
    if definition.scope in ("module", "class"):
        file, classes = _file(item), _classes(request.node)
    else:
        file, classes = inspect.unwrap(definition.func).__code__.co_filename, []
        if not file.startswith(root) or "site-packages" in file:
            file = os.path.join(root, "conftest.py")
    names, spec, values = [definition.argname], getattr(item, "callspec", None), []
    for name in names:
        needs = (each.argnames for each in item._fixtureinfo.name2fixturedefs.get(name, ()))
        names.extend(need for need in dict.fromkeys(itertools.chain(*needs)) if need not in names)
        if spec and name in spec.params:
            value = spec.params[name]
            values.append(str(value if isinstance(value, (str, int, float, enum.Enum)) else spec.indices[name]))
    name = definition.argname + (f"[{'-'.join(values)}]" if values else "")
    return {"file": os.path.realpath(file), "names": [*classes, "fixture", name]}


class Servers:
    """The `mcpreel` fixture, for a project that has not installed the package."""

    def calls(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(**call) for call in channel.ask("calls")["calls"]]

    def add_fault(self, fault: str) -> None:
        channel.ask("fault", fault=fault)

    def stub(self, **stub: object) -> None:
        __tracebackhide__ = True
        channel.ask("stub", stub=stub)


class _Fallback:
    @pytest.fixture
    def mcpreel(self) -> Servers:
        """The calls of the servers that this test uses, and faults and stubs for them."""
        return Servers()


class Plugin:
    def __init__(self) -> None:
        # The hooks of a pytest that a test runs in its own process leave that test's scope in force.
        self._is_nested = channel.is_in_test
        self._failures: list[str] = []
        # The scope of each fixture that outlives a test.
        self._keys: dict[str, str] = {}
        self._options: dict[str, object] = {}
        self._has_passed = self._has_run = self._is_refused = self._was_skipped = self._has_failed_to_load = False
        if not self._is_nested:
            channel.track = os.environ["MCPREEL_TRACK"] = f"{os.getpid()}-{os.urandom(4).hex()}"

    def pytest_configure(self, config: Any) -> None:
        if mode := config.getoption("mcp_record", None):
            self._options["record"] = mode
        if self._is_nested:
            config.pluginmanager.unregister(self)
        elif not config.pluginmanager.has_plugin("mcpreel"):
            config.addinivalue_line("markers", "mcpreel(**options): faults, stubs and matching for this test's servers")
            config.pluginmanager.register(_Fallback(), "mcpreel-fallback")

    def pytest_collectreport(self, report: Any) -> None:
        self._has_failed_to_load |= report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        is_whole = not any("::" in word for word in config.args) and not config.getoption("lf", False)
        tests = [_test(item) for item in items]
        answer = channel.ask("collected", tests=tests, is_whole=is_whole, has_failed=self._has_failed_to_load)
        skip = set(answer["skip"])
        if skip:
            config.hook.pytest_deselected(items=[items[index] for index in sorted(skip)])
            items[:] = [item for index, item in enumerate(items) if index not in skip]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        group, has_passed, was_skipped = _group(fixturedef, request), False, False
        key = f"{fixturedef.argname} {next(_numbers)}"

        def enter() -> None:
            channel.ask("enter", key=key, kind="group", test=group, uses=self._groups(fixturedef.argnames))

        def leave(is_over: bool = True) -> None:
            answer = channel.ask("leave", key=key, passed=has_passed, skipped=was_skipped, is_over=is_over)
            self._failures += answer["failures"]

        # Finalizers run from the last to the first, so these two surround the fixture's own.
        fixturedef.addfinalizer(leave)
        self._keys[fixturedef.argname] = key
        enter()
        if self._options:
            channel.tell("options", options=self._options)
        raised = (yield).excinfo
        has_passed, was_skipped = raised is None, raised is not None and raised[0] is pytest.skip.Exception
        leave(is_over=False)
        fixturedef.addfinalizer(enter)

    def _groups(self, fixtures: Any) -> list[str]:
        return [self._keys[name] for name in fixtures if name in self._keys]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        channel.is_in_test = True
        yield
        channel.is_in_test = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> Generator[None, Any, None]:
        self._has_passed, self._has_run, self._is_refused, self._was_skipped = True, False, False, False
        uses = self._groups(getattr(item, "fixturenames", ()))
        channel.ask("enter", key="test", kind="test", test=_test(item), uses=uses)
        options = dict(self._options)
        for marker in reversed(list(item.iter_markers("mcpreel"))):
            options.update(marker.kwargs)
            if marker.args:
                self._failures.append("the marker takes only keywords, as in mcpreel(fault='hang')")
        # That one is the fixture's alone.
        options.pop("cassette", None)
        try:
            if options:
                channel.ask("options", options=options)
        except (channel.Error, TypeError) as error:
            self._failures.append(str(error).replace("mcpreel: ", "", 1))
            self._is_refused = True
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self._has_passed &= not report.failed
        # A test that is meant to fail needs a cassette like any other.
        self._has_run |= report.when == "call" and (report.passed or hasattr(report, "wasxfail"))
        self._was_skipped |= report.skipped and not self._has_run
        if report.when == "teardown":
            passed, skipped = self._has_passed and self._has_run, self._has_passed and self._was_skipped
            self._failures += channel.ask("leave", key="test", passed=passed, skipped=skipped, is_over=True)["failures"]
        elif report.when == "call" or not report.passed:
            self._failures += channel.ask("check", passed=report.passed).get("failures", [])
        elif not self._is_refused:
            return
        text = "\n".join(f"mcpreel: {failure}" for failure in self._failures)
        self._failures.clear()
        if text and report.failed:
            report.sections.append(("mcpreel", text))
        elif text:
            report.outcome, report.longrepr, self._has_passed = "failed", text, False
            vars(report).pop("wasxfail", None)
