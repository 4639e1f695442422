// Meets many servers at once, in one process: `many.mjs 1|2`, for the TypeScript SDK of that version.
// Reads `{timeout, servers: {NAME: URL or command}}`, and prints what each has answered, or null.

import { json } from "node:stream/consumers";

const isOld = process.argv[2] === "1";
const paths = isOld
  ? ["index", "sse", "stdio", "streamableHttp", "websocket"].map((name) => `sdk/client/${name}.js`)
  : ["client", "client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(paths.map((path) => import(`@modelcontextprotocol/${path}`)))));
const { timeout, servers } = await json(process.stdin);
const options = { timeout: timeout * 1000 };

function transport(server) {
  if (Array.isArray(server)) return new sdk.StdioClientTransport({ command: server[0], args: server.slice(1) });
  if (server.startsWith("ws")) return new sdk.WebSocketClientTransport(new URL(server));
  return new (server.endsWith("/sse") ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport)(new URL(server));
}

async function echo(client, text) {
  try {
    const params = { name: "echo", arguments: { text } };
    return (await (isOld ? client.callTool(params, undefined, options) : client.callTool(params, options))).content[0].text;
  } catch (error) {
    if (error.code === -32602) return error.message;
    throw error;
  }
}

async function meet([name, server]) {
  const client = new sdk.Client({ name: "many", version: "1" });
  try {
    await client.connect(transport(server), options);
    const { tools } = await client.listTools(undefined, options);
    return [name, [tools[0].name, await echo(client, "one"), await echo(client, "twö")]];
  } catch (error) {
    console.error(`${name}: ${String(error).slice(0, 300)}`);
    return [name, null];
  } finally {
    await client.close();
  }
}

const answers = Object.fromEntries(await Promise.all(Object.entries(servers).map(meet)));
process.stdout.write(JSON.stringify(answers), () => process.exit(0));
