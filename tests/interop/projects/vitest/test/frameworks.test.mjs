import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport as Stdio } from "@ai-sdk/mcp/mcp-stdio";
import { expect, test } from "vitest";

import { NOTES } from "../client.mjs";

test.each([
  ["stdio", () => new Stdio({ command: "python3", args: [NOTES] })],
  ["http", () => ({ type: "http", url: `http://${process.env.NOTES_HOST}/mcp` })],
  ["sse", () => ({ type: "sse", url: `http://${process.env.NOTES_HOST}/sse` })],
])("the AI SDK over %s", async (text, transport) => {
  const client = await createMCPClient({ transport: transport() });
  const tools = await client.tools();
  const call = async (name, input) => (await tools[name].execute(input, { toolCallId: "1", messages: [] })).content[0].text;
  expect(await call("get", { id: await call("add", { text }) })).toBe(text);
  await client.close();
});
