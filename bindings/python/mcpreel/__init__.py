"""Record, replay and break MCP servers in tests.

Under pytest, take the `mcpreel` fixture. Anywhere else, `server` and `fleet` are context managers.
"""

from mcpreel._process import Error, Failure
from mcpreel._reels import Call, Fleet, Options, Reel, Reels, fleet, server
from mcpreel._stubs import Answer, Stub

__all__ = ["Answer", "Call", "Error", "Failure", "Fleet", "Options", "Reel", "Reels", "Stub", "fleet", "server"]
