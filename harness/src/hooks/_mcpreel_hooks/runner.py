"""Gives pytest the plugin without a word in the project's settings, and without passing it on to other programs."""

from __future__ import annotations

import importlib
from typing import Any


def patch_config(module: Any) -> None:
    consider_env = module.PytestPluginManager.consider_env

    def also_ours(self: Any) -> None:
        consider_env(self)
        self.register(importlib.import_module(f"{__package__}.plugin").Plugin(), "mcpreel-hooks")

    module.PytestPluginManager.consider_env = also_ours
