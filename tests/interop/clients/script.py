"""The part of the Python clients that is the same for both SDKs. ../README.md describes the job and the output."""

import asyncio
import json
import sys

job = json.load(sys.stdin)
output = {"protocol_version": None, "steps": [], "logs": [], "asked": []}


def wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def callbacks(types):
    """The keyword arguments, the same in both SDKs, that keep logs and give the job's answers."""

    def answer(kind, result):
        async def callback(*_):
            output["asked"].append(kind)
            return result.model_validate(job["answers"][kind])

        return callback if kind in job.get("answers", {}) else None

    async def log(params):
        output["logs"].append(params.data)

    return {
        "sampling_callback": answer("sampling", types.CreateMessageResult),
        "elicitation_callback": answer("elicitation", types.ElicitResult),
        "list_roots_callback": answer("roots", types.ListRootsResult),
        "logging_callback": log,
    }


async def all_pages(method, page_at):
    key = method.removesuffix("/list")
    page = wire(await page_at(None))
    items = page[key]
    while "nextCursor" in page:
        page = wire(await page_at(page["nextCursor"]))
        items += page[key]
    return {"result": {key: items}}


async def with_progress(step, call_tool):
    """Runs `call_tool(progress_callback)`, cancelling it at the first progress if the step says so."""
    progress = []

    async def on_progress(value, *_):
        progress.append(value)
        if step.get("cancel"):
            pending.cancel()

    pending = asyncio.create_task(call_tool(on_progress))
    try:
        result = wire(await pending)
    except asyncio.CancelledError:
        if asyncio.current_task().cancelling():
            raise
        return {"cancelled": True}
    return {"result": result, "progress": progress} if progress else {"result": result}


async def play_steps(play_step, protocol_error):
    for step in job["steps"]:
        try:
            outcome = await play_step(step, step["method"], step.get("params", {}))
        except protocol_error as failure:
            outcome = {"error": {"code": failure.error.code, "message": failure.error.message}}
        except NotImplementedError:
            raise
        except Exception as failure:
            outcome = {"error": {"code": None, "message": repr(failure)}}
        output["steps"].append(outcome)
