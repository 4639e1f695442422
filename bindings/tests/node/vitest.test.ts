import { server } from "mcpreel";
import { assert, describe, test } from "vitest";

import { call, cases } from "./cases.ts";

describe.concurrent("queue", () => {
  for (const [title, body] of Object.entries(cases)) test(title, body);

  test("cleans up", async ({ task, onTestFinished }) => {
    const reel = await server({ task, onTestFinished }, ["mcpreel", "demo", "--serve"]);
    onTestFinished(() => assert(!process.env.FAIL));
    onTestFinished(() => call(reel.stdio, "enqueue", { title: "a" }));
  });
});
