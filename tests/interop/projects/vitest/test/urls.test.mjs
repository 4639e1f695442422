import { once } from "node:events";
import { createServer } from "node:http";

import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { WebSocketClientTransport } from "@modelcontextprotocol/sdk/client/websocket.js";
import { expect, test } from "vitest";

import { roundTrip, second } from "../client.mjs";

const url = (scheme, path) => new URL(`${scheme}://${process.env.NOTES_HOST}${path}`);

test.each([
  ["http", () => new StreamableHTTPClientTransport(url("http", "/mcp"))],
  ["sse", () => new SSEClientTransport(url("http", "/sse"))],
  ["websocket", () => new WebSocketClientTransport(url("ws", "/mcp"))],
  ["http with the second sdk", () => new second.StreamableHTTPClientTransport(url("http", "/mcp")), second.Client],
  ["sse with the second sdk", () => new second.SSEClientTransport(url("http", "/sse")), second.Client],
])("over %s", async (text, transport, Kind) => expect(await roundTrip(transport(), text, Kind)).toBe(text));

test("a port of its own", async () => {
  const server = createServer((request, response) => response.end(request.url)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const response = await fetch(`http://127.0.0.1:${server.address().port}/own`, { method: "POST", body });
  expect(await response.text()).toBe("/own");
  server.close();
});
