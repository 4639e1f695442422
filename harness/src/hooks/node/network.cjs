// Asks the run about each request that may be MCP. The client goes on seeing the URL that it asked for.
"use strict";

const channel = require("./channel.cjs");

const SDK = /node_modules[\\/](@modelcontextprotocol|@ai-sdk[\\/]mcp)|(SSE|Sse)\w*Transport/;

function patchFetch() {
  const real = globalThis.fetch;
  if (!real) return;
  globalThis.fetch = async function fetch(input, init) {
    const request = input instanceof Request ? input : undefined;
    const url = String(request?.url ?? input);
    const method = (init?.method ?? request?.method ?? "GET").toUpperCase();
    const headers = new Headers(init?.headers ?? request?.headers);
    const is_sdk = method === "GET" && channel.isCalledFrom(SDK);
    const isJson = headers.get("content-type")?.includes("json");
    const body = init?.body ?? (request?.body && isJson ? await request.clone().text() : undefined);
    const message = typeof body === "string" && body.includes('"jsonrpc"') ? body : undefined;
    if (url.includes("/.well-known/oauth-")) channel.tell("signs_in");
    const mayBeMcp = message || headers.has("mcp-session-id") || headers.get("accept")?.includes("text/event-stream");
    const own_env = headers.has("mcp-session-id") ? {} : process.env;
    const other = mayBeMcp && channel.ask("dial", { url, method, message, is_sdk, own_env }).url;
    if (!other) return real(input, init);
    headers.delete("origin");
    const response = await real(other, { method, headers, body, signal: init?.signal ?? request?.signal });
    return Object.defineProperty(response, "url", { value: url });
  };
}

/** Gives the global WebSocket as it is now. Touching Node's own loads its HTTP client, which would double each start. */
function takeWebSocket() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  const isInHttp = major > 22 || (major === 22 && minor >= 5);
  const isNodesOwn = Object.keys(require.cache).every((file) => file.startsWith(channel.root));
  if (isInHttp && isNodesOwn && "WebSocket" in globalThis && delete globalThis.WebSocket) return () => require("http").WebSocket;
  const original = Object.getOwnPropertyDescriptor(globalThis, "WebSocket");
  return () => (original?.get ? original.get.call(globalThis) : original?.value);
}

/** Also wraps the class that a test puts there, as it must before Node 22. */
function patchWebSocket() {
  const original = takeWebSocket();
  const wrap = (Real) =>
    typeof Real !== "function"
      ? Real
      : new Proxy(Real, {
          construct(_, [url, protocols, ...rest], target) {
            const other = [protocols].flat().includes("mcp") && channel.ask("dial", { url: String(url), method: "WS", is_sdk: true, own_env: process.env }).url;
            const socket = Reflect.construct(Real, [other || url, protocols, ...rest], target);
            return other ? Object.defineProperty(socket, "url", { value: String(url) }) : socket;
          },
        });
  const set = (Real) => {
    const value = wrap(Real);
    Object.defineProperty(globalThis, "WebSocket", { configurable: true, get: () => value, set });
    return value;
  };
  Object.defineProperty(globalThis, "WebSocket", { configurable: true, get: () => set(original()), set });
}

module.exports = function patchNetwork() {
  patchFetch();
  patchWebSocket();
};
