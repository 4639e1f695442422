import { type Reel, server } from "mcpreel";
import { assert, describe, test } from "vitest";

import { call, cases } from "./cases.ts";

describe.concurrent("queue", () => {
  for (const [title, body] of Object.entries(cases)) test(title, body);

  test("cleans up", async ({ task, onTestFinished }) => {
    const reels: Reel[] = [];
    onTestFinished(() => assert(!process.env.FAIL));
    onTestFinished(() => call(reels[0].stdio, "enqueue", { title: "early" }));
    reels.push(await server({ task, onTestFinished }, ["mcpreel", "demo", "--serve"]));
    onTestFinished(() => call(reels[0].stdio, "enqueue", { title: "late" }));
  });
});
