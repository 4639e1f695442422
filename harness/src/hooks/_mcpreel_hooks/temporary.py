"""Tells the run of each temporary folder and file, whose name differs every time."""

from __future__ import annotations

import functools
import os

from . import channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _telling(make: Callable[..., Any], path_in: Callable[[Any], Any] = lambda made: made) -> Callable[..., Any]:
    @functools.wraps(make)
    def telling(*positional: Any, **named: Any) -> Any:
        made = make(*positional, **named)
        path = os.fsdecode(path_in(made))
        # On macOS the temporary folder lies behind a link, which servers resolve.
        for spelling in dict.fromkeys([path, os.path.realpath(path)]):
            channel.tell("temporary", path=spelling)
        return made

    return telling


def patch_tempfile(module: Any) -> None:
    module.mkdtemp = _telling(module.mkdtemp)
    module._mkstemp_inner = _telling(module._mkstemp_inner, lambda made: made[1])


def patch_pytest(module: Any) -> None:
    module.TempPathFactory.mktemp = _telling(module.TempPathFactory.mktemp)
