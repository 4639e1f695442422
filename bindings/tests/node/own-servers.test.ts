// The tests' own code starts the server, under the setup file. TITLE makes the first test miss.

import { addFault, calls, configure, stub } from "mcpreel";
import { expect, test } from "vitest";

import { call } from "./cases.ts";

const now = (timezone = "UTC") => call({ command: "mcp-server-time", args: [] }, "get_current_time", { timezone });

test("swallows", async () => {
  await now(process.env.TITLE).catch(() => {});
});

test("faults", async () => {
  configure({ fault: "error,tool=get_current_time,first=1" });
  await expect(now()).rejects.toThrow();
  expect((await now()).timezone).toBe("UTC");
  stub({ tool: "get_current_time", json: { timezone: "Mars" }, times: 1 });
  expect((await now()).timezone).toBe("Mars");
  addFault("error");
  await expect(now()).rejects.toThrow();
  expect(calls().flatMap(({ tool, server }) => (tool ? [server] : []))).toEqual(Array(4).fill("mcp-server-time"));
});
