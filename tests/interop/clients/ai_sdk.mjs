// The AI SDK's client: `ai_sdk.mjs TOOL ARGUMENTS (URL | COMMAND…)`. Prints the tools' names and the call's result.

import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport as Stdio } from "@ai-sdk/mcp/mcp-stdio";

const [tool, input, command, ...args] = process.argv.slice(2);
const remote = { type: command.endsWith("/sse") ? "sse" : "http", url: command };
const client = await createMCPClient({ transport: command.startsWith("http") ? remote : new Stdio({ command, args }) });
const tools = await client.tools();
const result = await tools[tool].execute(JSON.parse(input), { toolCallId: "1", messages: [] });
await client.close();
console.log(JSON.stringify({ tools: Object.keys(tools), result }));
