// The same tests for both runners. They pass as they are; TITLE makes two miss, and FAIL makes two fail by themselves.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { fleet, type Reel, server, type TestContext } from "mcpreel";

const QUEUE = ["mcpreel", "demo", "--serve"];
const { TITLE = "recorded", FAIL } = process.env;

/** The client is left open, since the test's end must cope with that. */
export async function call(where: Reel["stdio"] | URL, name: string, given: Record<string, string>) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(where instanceof URL ? new StreamableHTTPClientTransport(where) : new StdioClientTransport(where));
  const [block] = (await client.callTool({ name, arguments: given })).content;
  assert(block.type === "text");
  return JSON.parse(block.text);
}

export const cases: Record<string, (t: TestContext) => Promise<void>> = {
  async swallows(t) {
    const reel = await server(t, QUEUE);
    await call(reel.stdio, "enqueue", { title: TITLE }).catch(() => {});
    await call(reel.stdio, "enqueue", { title: "a later process" });
    assert(!FAIL);
  },

  async throws(t) {
    await call((await server(t, QUEUE)).stdio, "enqueue", { title: TITLE });
    assert(!FAIL);
  },

  async "serves a URL"(t) {
    const entry = { type: "stdio", command: QUEUE[0], args: QUEUE.slice(1), env: { PATH: process.env.PATH, PORT: 80 } };
    const reel = await server(t, entry, { bind: "$..title", pace: true });
    const title = crypto.randomUUID();
    assert.equal((await call(reel.url, "enqueue", { title })).title, title);
    assert.deepEqual((await reel.calls())[0].params, { arguments: { title }, name: "enqueue" });
  },

  async retries(t) {
    const reel = await server(t, QUEUE, { fault: "exit,tool=enqueue,first=1" });
    await assert.rejects(call(reel.stdio, "enqueue", { title: "a" }));
    await call(reel.stdio, "enqueue", { title: "a" });
    assert.equal((await reel.calls()).length, 2);
  },

  async "serves a fleet"(t) {
    const { servers, config } = await fleet(t, ".mcp.json");
    const { datetime } = await call(servers.time.stdio, "get_current_time", { timezone: "UTC" });
    const { queue } = JSON.parse(readFileSync(config, "utf8")).mcpServers;
    assert.equal((await call(queue, "enqueue", { title: datetime })).title, datetime);
  },

  async stubs(t) {
    const reel = await server(t, undefined, { stub: { tool: "quota", json: { left: 0 } } });
    assert.deepEqual(await call(reel.stdio, "quota", {}), { left: 0 });
    await reel.stub({ tool: "quota", sequence: [{ json: { left: 1 } }, { toolError: "{}" }] });
    assert.deepEqual(await call(reel.url, "quota", {}), { left: 1 });
    // @ts-expect-error: it has no answer
    await assert.rejects(reel.stub({ tool: "quota" }), /give the stub an answer/);
  },

  async "names mistakes"(t) {
    // @ts-expect-error: the option is `fault`
    await assert.rejects(server(t, QUEUE, { faults: "hang" }), /there is no option `faults`/);
    // @ts-expect-error: the key is `env`
    await assert.rejects(server(t, { type: "stdio", command: "mcpreel", envs: {} }), /has no key `envs`/);
    // @ts-expect-error: the context is left out
    await assert.rejects(server(QUEUE), /the context of a test/);
    await call((await server(t, QUEUE)).stdio, "enqueue", { title: "a" });
    await assert.rejects(server(t, QUEUE), /is taken/);
  },
};
