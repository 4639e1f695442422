// A scripted client on the TypeScript SDK 1.x: stdio, Streamable HTTP, HTTP+SSE and WebSocket.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport as sse } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport as stdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as http } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { WebSocketClientTransport as ws } from "@modelcontextprotocol/sdk/client/websocket.js";
import { ServerNotificationSchema, ServerRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { capabilities, handle, info, nextUpdate, options, output, playSteps, transport, withProgress } from "./script.mjs";

const client = new Client(info, { capabilities });
const schemas = [...ServerRequestSchema.options, ...ServerNotificationSchema.options];
handle(client, (method) => schemas.find((schema) => schema.shape.method.value === method));

async function callAsTask({ params }) {
  const statuses = new Set();
  for await (const message of client.experimental.tasks.callToolStream(params, undefined, { task: {} })) {
    if (message.type === "taskStatus") statuses.add(message.task.status);
    if (message.type === "result") return { result: message.result, statuses: [...statuses] };
    if (message.type === "error") throw message.error;
  }
}

async function callWatching({ params, watch: uri }) {
  const updated = nextUpdate();
  await client.subscribeResource({ uri });
  const outcome = { result: await client.callTool(params), updated: await updated };
  await client.unsubscribeResource({ uri });
  return outcome;
}

// The client tells the agreed version only to its transport.
const connection = transport({ stdio, http, sse, ws });
const tellTransport = connection.setProtocolVersion?.bind(connection);
connection.setProtocolVersion = (version) => {
  output.protocol_version = version;
  tellTransport?.(version);
};

await client.connect(connection, options);
await playSteps(client, {
  "tools/call"(step) {
    if (step.task) return callAsTask(step);
    if (step.watch) return callWatching(step);
    return withProgress(step, (params, settings) => client.callTool(params, undefined, settings));
  },
});
