// The reference server `server-everything`, kept on loopback: `everything.mjs [http|sse]`.
// By itself it binds every interface, and does not say which port it was given.

import { Server } from "node:net";

const transport = process.argv[2] ?? "stdio";
const { listen } = Server.prototype;
Server.prototype.listen = function () {
  const path = transport === "sse" ? "/sse" : "/mcp";
  return listen.call(this, 0, "127.0.0.1", () => process.stdout.write(`http://127.0.0.1:${this.address().port}${path}\n`));
};
console.log = () => {};

const entry = { stdio: "stdio", http: "streamableHttp", sse: "sse" }[transport];
await import(`@modelcontextprotocol/server-everything/dist/transports/${entry}.js`);
