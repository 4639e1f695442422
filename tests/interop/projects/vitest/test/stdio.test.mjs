import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, test } from "vitest";

import { NOTES, connect, roundTrip, second, secondStdio, stdio } from "../client.mjs";

const OPENING = { jsonrpc: "2.0", id: 0, method: "initialize", params: { protocolVersion: "2025-06-18" } };
const COUNT = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "count" } };
const LINES = `${JSON.stringify(OPENING)}\n${JSON.stringify(COUNT)}\n`;
const lastText = (output) => JSON.parse(output.trim().split("\n").at(-1)).result.content[0].text;

test("the first sdk", async () => expect(await roundTrip(stdio(), "one")).toBe("one"));

test("the second sdk", async () => expect(await roundTrip(secondStdio(), "two", second.Client)).toBe("two"));

test("an installed server in a temporary folder", async () => {
  const folder = await mkdtemp(join(tmpdir(), "notes-"));
  await writeFile(join(folder, "a.txt"), "hello");
  const call = await connect(new StdioClientTransport({ command: "mcp-server-filesystem", args: [folder], stderr: "ignore" }));
  expect(await call("read_text_file", { path: join(folder, "a.txt") })).toBe("hello");
  expect(await call("list_allowed_directories")).toContain(folder);
  await call.close();
  await rm(folder, { recursive: true });
});

test("a child process", () => {
  const output = execFileSync(process.execPath, ["client.mjs", "below"], { env: { ...process.env, NODE_OPTIONS: "" } });
  expect(String(output)).toBe("below\n");
});

test("by hand", async () => {
  const server = spawn("python3", [NOTES]);
  expect(String(await once(server.stderr, "data"))).toBe("notes is ready\n");
  server.stdin.end(LINES);
  const [output, [status]] = await Promise.all([text(server.stdout), once(server, "close")]);
  expect([lastText(output), status]).toEqual(["0", 0]);
});

test("by hand at once", () => {
  expect(lastText(spawnSync("python3", [NOTES], { input: LINES, encoding: "utf8" }).stdout)).toBe("0");
});

test("other programs are themselves", async () => {
  const other = spawn("sh", ["-c", "echo $$; cat"]);
  const request = JSON.stringify({ ...OPENING, params: { processId: 1 } });
  other.stdin.end(request);
  expect(await text(other.stdout)).toBe(`${other.pid}\n${request}`);
  expect((await once(spawn("no-such-program"), "error"))[0].code).toBe("ENOENT");
});

test("a fault", { meta: { mcpreel: { fault: "tool-error=busy,first=1" } } }, async () => {
  const call = await connect(stdio());
  expect([await call("count"), await call("count")]).toEqual(["busy", "0"]);
  await call.close();
});
