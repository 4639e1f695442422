"""The types of stubs: answers that a test writes itself, which are checked against the recording."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict


class Answer(TypedDict, total=False):
    """Give one of these. In any string, `{{request:PATH}}` stands for that value of the request."""

    text: str
    json: object
    result: Mapping[str, object]
    error: str | int | Mapping[str, object]
    tool_error: str
    recorded: Literal["nearest"]


class Stub(Answer, total=False):
    """An answer, or a `sequence` of them, and the requests that get it."""

    sequence: Sequence[Answer]
    server: str
    tool: str
    method: str
    arguments: Mapping[str, object]
    when: str
    times: int
    unchecked: bool
