"""Records and replays a scripted client, on any transport, with the cassette in the test's folder."""

from pathlib import Path

from harness import MCPREEL, call, listening, play, read_json, text

CASSETTE = "cassette.jsonl"
LIST_TOOLS = {"method": "tools/list"}
LOG_EVERYTHING = {"method": "logging/setLevel", "params": {"level": "debug"}}
ANSWERS = {
    "sampling": {"role": "assistant", "model": "any", "content": {"type": "text", "text": "Onwards"}},
    "elicitation": {"action": "accept", "content": {"name": "Ada"}},
    "roots": {"roots": [{"uri": "file:///project", "name": "Lovelace"}]},
}

# What servers/notebook.py can do in both eras and on every transport.
# Python 1.x can replay it but not record it, as that client never tells the server that it cancels.
NOTEBOOK_TOUR = [
    LIST_TOOLS,
    LOG_EVERYTHING,
    call("count", to=3),
    call("wait") | {"cancel": True},
    call("interview"),
    call("shelve", shelf="é日🦀"),
]


def assert_notebook_tour(output):
    listing, _, count, wait, interview, shelve = output["steps"]
    assert [tool["name"] for tool in listing["result"]["tools"]] == ["write", "count", "wait", "shelve", "interview"]
    assert (text(count), count["progress"]) == ("counted to 3", [1, 2, 3])
    assert output["logs"] == ["at 1", "at 2", "at 3"]
    assert wait == {"cancelled": True}
    assert text(interview) == "Ada of Lovelace: Onwards"
    assert output["asked"] == ["elicitation", "sampling", "roots"]
    assert text(shelve) == "shelved on é日🦀"


def through(arguments, client, steps, *, front="stdio", status=0, **job):
    """Plays `steps` at `mcpreel ARGUMENTS`. `status` is that of a listener: no client tells that of its child."""
    command, *rest = arguments
    if front == "stdio":
        return play(client, [MCPREEL, command, *rest], steps, **job)
    with listening([MCPREEL, command, "--listen", "0", *rest]) as listener:
        output = play(client, listener.url_for(front), steps, **job)
        assert listener.stop() == status
    return output


def record(client, server, steps, **options):
    """Records `steps` at a command or a URL, and returns the client's output."""
    back = ["--url", server] if isinstance(server, str) else ["--", *server]
    return through(["record", CASSETTE, *back], client, steps, **options)


def replay(client, steps, *flags, ok=True, **options):
    """Replays the cassette, asserts the verdict, and returns the client's output with the `report`."""
    path = Path("report.json")
    path.unlink(missing_ok=True)
    output = through(["replay", CASSETTE, "--report", path, *flags], client, steps, status=0 if ok else 1, **options)
    report = read_json(path)
    assert (report["ok"], report["misses"] == []) == (ok, ok), (client, report)
    assert report["calls"], f"the report is not of {client}'s session"
    return output | {"report": report}


def seen(output):
    """All that a client was told."""
    return {key: output[key] for key in ("steps", "logs", "asked")}
