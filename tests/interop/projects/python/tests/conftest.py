import os
import random

import pytest


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


def pytest_collection_modifyitems(items):
    if seed := os.environ.get("SHUFFLE"):
        random.Random(seed).shuffle(items)
