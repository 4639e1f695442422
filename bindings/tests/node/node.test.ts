import assert from "node:assert";
import { describe, test } from "node:test";

import { server } from "mcpreel";

import { call, cases } from "./cases.ts";

describe("queue", { concurrency: true }, () => {
  for (const [title, body] of Object.entries(cases)) test(title, body);

  test("cleans up", async (t) => {
    const reel = await server(t, ["mcpreel", "demo", "--serve"]);
    t.after(() => call(reel.stdio, "enqueue", { title: "a" }));
    t.after(() => assert(!process.env.FAIL));
  });
});
