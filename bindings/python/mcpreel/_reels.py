"""What a test holds: a reel for one server, and a fleet for those of a configuration."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from mcpreel._process import Error, Failure, Process
from mcpreel._stubs import Stub

if TYPE_CHECKING:
    from mcp import StdioServerParameters
    from typing_extensions import Unpack

    StrPath = str | os.PathLike[str]
    # A command, a URL, the SDK's parameters, or an entry as in `.mcp.json`.
    Server = Sequence[StrPath] | str | StdioServerParameters | Mapping[str, object]


class Options(TypedDict, total=False):
    """Each is named after the flag with its name."""

    record: Literal["none", "once", "new", "all"]
    fault: str | Sequence[str]
    stub: Stub | StrPath | Sequence[Stub | StrPath]
    seed: int
    ignore: str | Sequence[str]
    bind: str | Sequence[str]
    var: Mapping[str, StrPath]
    reuse: bool
    read_only: str | Sequence[str]
    strict: bool
    pace: float | bool
    redact: str | Sequence[str]
    keep: str | Sequence[str]


@dataclass(frozen=True)
class Call:
    """A request that a client made. Secrets in it are hidden."""

    method: str
    tool: str | None
    params: dict[str, Any]
    time_ms: float
    """When it came, in milliseconds since the Unix epoch."""
    server: str | None = None
    """The server's name, in the calls of a whole test."""
    stub: str | None = None
    """The name of the stub that it met."""


def _call(call: Mapping[str, Any]) -> Call:
    return Call(call["method"], call["tool"], call["params"], call["time_ms"], call.get("server"), call.get("stub"))


class Reel:
    """One server, recorded or replayed. All its clients share one position in the cassette."""

    command: list[str]
    """Starts the server on stdio, as often as you like."""
    url: str
    """Where it speaks Streamable HTTP and WebSocket."""
    cassette: Path

    def __init__(self, process: Process, name: str) -> None:
        self._process, self._name = process, name
        address = process.addresses["servers"][name]
        self.command, self.url, self.cassette = address["command"], address["url"], Path(address["cassette"])

    @property
    def stdio(self) -> StdioServerParameters:
        """`command`, for the official SDK."""
        from mcp import StdioServerParameters

        return StdioServerParameters(command=self.command[0], args=self.command[1:])

    def calls(self) -> list[Call]:
        """The calls so far, in order, without handshakes and pings."""
        return [_call(call) for call in self.report()["calls"]]

    def stub(self, **stub: Unpack[Stub]) -> None:
        """Adds a stub ahead of all others. Raises `Error` if it does not fit the recording."""
        __tracebackhide__ = True
        self._process.stub(self._name, stub)

    def report(self) -> dict[str, Any]:
        """The verdict so far, as `mcpreel replay --report` writes it."""
        report: dict[str, Any] = self._process.report()["servers"][self._name]
        return report


class Fleet(Mapping[str, Reel]):
    """The servers of a client's configuration, by name."""

    config: Path
    """A file in the shape of `.mcp.json`, in which each server leads to its reel."""

    def __init__(self, process: Process) -> None:
        self._reels = {name: Reel(process, name) for name in process.addresses["servers"]}
        self.config = Path(process.addresses["config"])

    def __getitem__(self, name: str) -> Reel:
        return self._reels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reels)

    def __len__(self) -> int:
        return len(self._reels)


class Reels:
    """The `mcpreel` fixture. What it starts lasts until the test ends."""

    def __init__(self, test: Mapping[str, object] | None = None, defaults: Mapping[str, object] | None = None) -> None:
        self._test, self._defaults = test, defaults or {}
        self._processes: list[Process] = []
        self._own_cassettes: set[str] = set()
        self._stray_faults: list[set[str]] = []

    def server(
        self,
        server: Server | None = None,
        *,
        cassette: StrPath | None = None,
        name: str | None = None,
        **options: Unpack[Options],
    ) -> Reel:
        """Records or replays one server. `name` tells several in one test apart."""
        __tracebackhide__ = True
        # The SDK expands no variables in its parameters.
        wanted = {"kind": "server", "server": server, "name": name, "is_literal": not isinstance(server, Mapping)}
        (reel,) = self._start(wanted, cassette, options).values()
        return reel

    def fleet(
        self, config: StrPath | None = None, *, cassette: StrPath | None = None, **options: Unpack[Options]
    ) -> Fleet:
        """Records or replays every server of a client's configuration. `cassette` is a folder."""
        __tracebackhide__ = True
        return self._start({"kind": "fleet", "config": config}, cassette, options)

    def calls(self) -> list[Call]:
        """The calls so far to the servers that this test's own code uses, in order."""
        __tracebackhide__ = True
        return [_call(call) for call in _ask_the_run("calls")["calls"]]

    def add_fault(self, fault: str) -> None:
        """Sets a fault for those servers, from now until the test ends."""
        __tracebackhide__ = True
        _ask_the_run("fault", fault=fault)

    def stub(self, **stub: Unpack[Stub]) -> None:
        """Adds a stub for those servers, ahead of all others. Raises `Error` if it does not fit their recordings."""
        __tracebackhide__ = True
        _ask_the_run("stub", stub=stub)

    def _start(self, wanted: Mapping[str, object], cassette: object, given: Options) -> Fleet:
        __tracebackhide__ = True
        options = {**self._defaults, **given}
        marked = options.pop("cassette", None)
        cassette = cassette or marked
        shares_faults = "fault" not in given
        shared = {"shares_faults": shares_faults, "shares_stubs": "stub" not in given}
        process = Process({**wanted, **shared, "test": self._test, "cassette": cassette, "options": options})
        own = {address["cassette"] for address in process.addresses["servers"].values() if not cassette}
        if taken := own & self._own_cassettes:
            process.finish(passed=False)
            raise Error(f"two servers of this test would share {min(taken)}; give each a `name` or a `cassette`")
        self._own_cassettes |= own
        self._processes.append(process)
        if shares_faults:
            self._stray_faults.append(set(process.addresses["stray_faults"]))
        return Fleet(process)

    def _lost_faults(self) -> list[str]:
        """A marker's fault need select only one of the test's servers."""
        lost = set.intersection(*self._stray_faults) if self._stray_faults else set()
        return [f"the fault `{fault}` selects no server of this test" for fault in sorted(lost)]

    def _failures(self) -> list[str]:
        try:
            reports = [process.report() for process in self._processes]
            return self._lost_faults() + [failure for report in reports for failure in report["failures"]]
        except Error as error:
            return [str(error)]

    def _finish(self, passed: bool) -> tuple[list[str], list[str]]:
        """Returns the failures, and what became of each recording."""
        failures = self._lost_faults()
        notes: list[str] = []
        # One server's miss spoils the recordings of the others too.
        passed = passed and not self._failures()
        for process in self._processes:
            try:
                report = process.finish(passed and not failures)
                failures += report["failures"]
                notes += report["notes"]
            except Error as error:
                failures.append(str(error))
        return failures, notes


def _ask_the_run(operation: str, **fields: object) -> Any:
    __tracebackhide__ = True
    channel = sys.modules.get("_mcpreel_hooks.channel")
    if channel is None:
        raise Error("this needs the hooks: use `mcpreel run`, or set `mcpreel = true` in pytest's settings")
    try:
        return channel.ask(operation, **fields)
    except channel.Error as error:
        raise Error(str(error).removeprefix("mcpreel: ")) from None


@contextlib.contextmanager
def server(
    server: Server | None = None,
    *,
    cassette: StrPath | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> Iterator[Reel]:
    """Records or replays one server for a block. Raises `Failure` at its end if there was a miss.

    Only a reel with stubs and no server needs no `cassette`.
    """
    with _block() as reels:
        yield reels.server(server, cassette=cassette, name=name, **options)


@contextlib.contextmanager
def fleet(config: StrPath | None = None, *, cassette: StrPath, **options: Unpack[Options]) -> Iterator[Fleet]:
    """Like `server`, for every server of a client's configuration. `cassette` is a folder."""
    with _block() as reels:
        yield reels.fleet(config, cassette=cassette, **options)


@contextlib.contextmanager
def _block() -> Iterator[Reels]:
    reels, passed = Reels(), False
    try:
        yield reels
        passed = True
    finally:
        failures, notes = reels._finish(passed)
        sys.stderr.writelines(f"mcpreel: {note}\n" for note in notes)
    if failures:
        raise Failure("\n".join(failures))
