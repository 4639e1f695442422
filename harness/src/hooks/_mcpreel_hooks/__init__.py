"""Tells `mcpreel run` what a Python process starts and dials. It decides nothing itself.

Every Python process of a run imports this, so a module is patched only when the process imports it.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# For each module, where its patch is.
PATCHES = {
    "subprocess": "processes.patch_subprocess",
    "asyncio.base_events": "processes.patch_asyncio",
    "uvloop": "processes.patch_uvloop",
    "trio": "processes.patch_trio",
    "httpcore": "network.patch_httpcore",
    "httpcore2": "network.patch_httpcore",
    "websockets.asyncio.client": "network.patch_websockets",
    "websockets.legacy.client": "network.patch_websockets",
    "tempfile": "temporary.patch_tempfile",
    "_pytest.tmpdir": "temporary.patch_pytest",
    "_pytest.config": "runner.patch_config",
}


def install() -> None:
    for name in PATCHES:
        if name in sys.modules:
            _patch(sys.modules[name])
    sys.meta_path.insert(0, _Finder())


def _patch(module: ModuleType) -> None:
    import importlib

    file, function = PATCHES[module.__name__].split(".")
    try:
        getattr(importlib.import_module(f"{__name__}.{file}"), function)(module)
    except Exception as error:
        importlib.import_module(f"{__name__}.channel").fail(f"cannot patch {module.__name__}: {error!r}")


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in PATCHES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec and spec.loader:
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._real
        if module.__spec__:
            module.__spec__.loader = self._real
        self._real.exec_module(module)
        _patch(module)
