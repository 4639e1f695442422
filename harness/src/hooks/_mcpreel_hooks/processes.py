"""Asks the run about each child process whose stdin and stdout this one holds."""

from __future__ import annotations

import functools
import os
import sys
from contextvars import ContextVar

from . import channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

PIPE = -1

# The `input` of the `subprocess.run` that is under way.
_input: ContextVar[bytes | None] = ContextVar("input", default=None)
# An event loop's own function has asked about the child that is being started.
_is_decided = ContextVar("is_decided", default=False)


def _reroute(argv: list[Any], executable: Any, cwd: Any, env: Any, reads_stderr: bool) -> list[Any] | None:
    """The command line to start in place of this one, if any."""
    __tracebackhide__ = True
    program, message = executable or argv[0], _input.get()
    if message is not None and b'"jsonrpc"' not in message.partition(b"\n")[0]:
        return None
    given = {os.fsdecode(name): os.fsdecode(value) for name, value in (os.environ if env is None else env).items()}
    is_sdk = channel.is_called_from("mcp.client.stdio")
    try:
        answer = channel.ask(
            "spawn",
            command=[os.fsdecode(word) for word in [program, *argv[1:]]],
            cwd=os.path.abspath(os.fsdecode(cwd or ".")),
            env=given,
            own_env=dict(os.environ),
            is_sdk=is_sdk,
            message=message and message.partition(b"\n")[0].decode(errors="replace"),
            reads_stderr=reads_stderr,
        )
    except channel.Ended:
        if is_sdk:
            raise
        return None
    if "watch" in answer and sys.platform != "win32":
        return [*answer["watch"], program, *argv]
    return answer.get("serve")


def _with_hooks(env: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
    """Tests often pass on their environment with a PYTHONPATH of their own."""
    given = os.environ if env is None else env
    paths = str(given.get("PYTHONPATH", ""))
    if given.get("MCPREEL_RUN") != channel.ROOT or channel.HOOKS in paths.split(os.pathsep):
        return env
    return {**given, "PYTHONPATH": os.pathsep.join(filter(None, [channel.HOOKS, paths]))}


def _argv(args: Any, shell: bool, executable: Any = None) -> list[Any]:
    words = [args] if isinstance(args, (str, bytes, os.PathLike)) else list(args)
    if shell and sys.platform == "win32":
        return [os.environ.get("COMSPEC", "cmd.exe"), "/c", *words]
    return [executable or "/bin/sh", "-c", *words] if shell else words


def patch_subprocess(module: Any) -> None:
    execute_child, run = module.Popen._execute_child, module.run
    names = execute_child.__code__.co_varnames[1 : execute_child.__code__.co_argcount]

    @functools.wraps(execute_child)
    def asking_first(self: Any, *positional: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        call = dict(zip(names, positional), **named)  # noqa: B905
        if call["p2cwrite"] != -1 and call["c2pread"] != -1 and not _is_decided.get():
            argv = _argv(call["args"], call["shell"], call["executable"])
            other = argv and _reroute(argv, call["executable"], call["cwd"], call["env"], call["errread"] != -1)
            if other:
                call.update(args=other, executable=None, shell=False)
        return execute_child(self, **{**call, "env": _with_hooks(call["env"])})

    @functools.wraps(run)
    def knowing_input(*positional: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        given = named.get("input") or b""
        token = _input.set(given.encode(errors="replace") if isinstance(given, str) else bytes(given))
        try:
            return run(*positional, **named)
        finally:
            _input.reset(token)

    module.Popen._execute_child, module.run = asking_first, knowing_input


async def _start(start: Any, as_given: Any, argv: list[Any], options: dict[str, Any], default: int | None) -> Any:
    """`start` takes another command line and options, and `as_given` only options."""
    __tracebackhide__ = True
    streams = [options.get(name, default) for name in ("stdin", "stdout", "stderr")]
    other = None
    if streams[:2] == [PIPE, PIPE] and not _is_decided.get():
        other = _reroute(argv, options.get("executable"), options.get("cwd"), options.get("env"), streams[2] == PIPE)
    options["env"] = _with_hooks(options.get("env"))
    token = _is_decided.set(True)
    try:
        if other:
            return await start(other, {name: it for name, it in options.items() if name not in ("shell", "executable")})
        return await as_given(options)
    finally:
        _is_decided.reset(token)


def _patch_loop(loop: Any) -> None:
    start_program, start_shell = loop.subprocess_exec, loop.subprocess_shell

    def patch(real: Any, shell: bool) -> Any:
        async def asking_first(self: Any, protocol_factory: Any, *args: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            return await _start(
                lambda argv, options: start_program(self, protocol_factory, *argv, **options),
                lambda options: real(self, protocol_factory, *args, **options),
                _argv(args, shell, options.get("executable")),
                options,
                PIPE,
            )

        return asking_first

    loop.subprocess_exec, loop.subprocess_shell = patch(start_program, False), patch(start_shell, True)


def patch_asyncio(module: Any) -> None:
    _patch_loop(module.BaseEventLoop)


def patch_uvloop(module: Any) -> None:
    _patch_loop(module.Loop)


def patch_trio(module: Any) -> None:
    open_process = module.lowlevel.open_process

    @functools.wraps(open_process)
    async def asking_first(command: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        return await _start(
            lambda argv, options: open_process(argv, **options),
            lambda options: open_process(command, **options),
            _argv(command, options.get("shell", False), options.get("executable")),
            options,
            None,
        )

    module.lowlevel.open_process = asking_first
