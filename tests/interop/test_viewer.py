"""The viewer in a real browser, served and exported. viewer.mjs holds what is done and expected there."""

import json
import os
import shutil
from pathlib import Path

from harness import DEMO, HERE, MCPREEL, NODE, ROOT, call, listening, mcpreel, play, run

MARKUP = '</script><img id="planted" src=x onerror="planted=1">'
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
EVERY_FEATURE = "markup,messages,timeline,filters,keyboard,copies,highlights,links,narrow"


def browse(scenario, url, *arguments):
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert chromium, "install Chromium, or name it in CHROMIUM"
    run([NODE, HERE / "viewer.mjs", chromium, scenario, url, *arguments])


def write(path, events, **header):
    lines = [{"mcpreel": 1, "session": "s1", "started": "2026-03-04T10:00:00Z", **header}]
    lines += [{"session": lines[0]["session"], "ms": ms, **event} for ms, event in events]
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))


def ask(number, tool, **arguments):
    return {"client": {"id": number, **call(tool, **arguments)}}


def answer(number, *blocks, **more):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"server": {"id": number, "result": {"content": content, **more}}}


def write_shop():
    image = {"type": "image", "mimeType": "image/png", "data": PIXEL}
    linked = {"type": "resource_link", "mimeType": "image/png", "uri": "elsewhere.png"}
    hour = 3_600_000
    events = [
        (10, ask(1, "lookup", order=9007199254740993)),
        (30, ask(2, "snapshot")),
        (50, answer(2, image, linked, image | {"mimeType": MARKUP})),
        (110, answer(1, json.dumps({"city": "Zürich", "notes": "x " * 500 + "far beyond the gist"}))),
        (hour, ask(3, "refund")),
        (hour + 2, answer(3, "declined", isError=True)),
        (hour + 3, {"fault": {"spec": MARKUP, "id": 3, "call": "tools/call refund"}}),
        (hour + 4, {"stderr": MARKUP}),
        (hour + 4, {"server_text": MARKUP}),
        (hour + 5, {"end": {"exit": 0}}),
    ]
    markup = [(200, ask(4, MARKUP, **{MARKUP: MARKUP})), (201, answer(4, MARKUP, json.dumps({MARKUP: MARKUP})))]
    write("d/shop.jsonl", events[:4] + markup + events[4:])
    other = [(0, ask(1, "other")), (1, answer(1))]
    write("d/other.jsonl", other, name=MARKUP, command=[MARKUP], started="2026-03-04T12:00:00Z")


def test_the_served_page():
    write_shop()
    with listening([MCPREEL, "view", "d"]) as viewer:
        browse(EVERY_FEATURE, viewer.url, MARKUP)


def test_the_exported_page_needs_no_server():
    write_shop()
    mcpreel("export", "d", "--format", "html", "-o", "page.html")
    shutil.rmtree("d")
    browse(EVERY_FEATURE, Path("page.html").resolve().as_uri(), MARKUP)


def test_a_recording_is_followed():
    write("later", [(1, ask(1, "lookup")), (2, answer(1, "the answer came"))])
    Path("d").mkdir()
    with listening([MCPREEL, "view", "d"]) as viewer:
        browse("live", viewer.url, "d/shop.jsonl", "later")


def test_the_state_of_the_chain_is_shown():
    mcpreel("audit", "keygen", "key")
    recorder = [MCPREEL, "record", "a.jsonl", "--audit", "--key", "key", "--", *DEMO]
    play("ts1", recorder, [call("enqueue", title="Resize photos")])
    with listening([MCPREEL, "view", "a.jsonl", "--key", "key.pub", "--token", "made-up"]) as viewer:
        browse("chain", f"{viewer.url}?token=made-up", "a.jsonl")


def test_a_replaced_cassette_is_read_again_and_a_stopped_viewer_says_so():
    write("d/shop.jsonl", [(1, ask(1, "lookup", pad="x " * 1000)), (2, answer(1, "code 4711"))])
    with listening([MCPREEL, "view", "d"]) as viewer:
        browse("replaced", viewer.url, "d/shop.jsonl")


def test_a_trail_of_segments_with_callers():
    shutil.copytree(ROOT / "cassettes/samples/trail", "trail")
    with listening([MCPREEL, "view", "trail", "--key", "trail/key.pub"]) as viewer:
        browse("trail", viewer.url, min(Path("trail").glob("*.gz")))


def test_a_suite_of_many_tests_over_several_days():
    for number in range(600):
        header = {"session": f"s{number}", "test": f"tests/test_shop.py::test_{number}"}
        header |= {"name": f"company-internal-{'test' if number % 2 else 'prod'}"}
        header |= {"started": f"2026-03-0{1 + number // 200}T10:00:00Z"}
        write(f"d/test_{number}/shop.jsonl", [(1, ask(1, "lookup")), (2, answer(1))], **header)
    with listening([MCPREEL, "view", "d"]) as viewer:
        browse("suite", viewer.url)


def test_a_hundred_thousand_calls():
    def events():
        for number in range(100_000):
            yield number * 10, ask(number, f"tool{number % 7}")
            yield number * 10 + 1 + number % 5, answer(number, f"answer {number}", isError=number % 1000 == 0)

    write("long.jsonl", events())
    with listening([MCPREEL, "view", "long.jsonl"]) as viewer:
        browse("crowd", viewer.url)
