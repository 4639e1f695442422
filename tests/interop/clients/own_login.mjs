// A client on the TypeScript SDK 1.x that signs in to `servers/vault.py` by itself. It is at `$VAULT`.

import assert from "node:assert/strict";

import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const kept = {};
// Nothing listens there: the code is read from the redirect.
const redirectUrl = "http://127.0.0.1/callback";
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], grant_types: ["authorization_code", "refresh_token"] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  async redirectToAuthorization(url) {
    const response = await fetch(url, { redirect: "manual" });
    kept.code = new URL(response.headers.get("location")).searchParams.get("code");
  },
};

async function connect() {
  const transport = new StreamableHTTPClientTransport(new URL(process.env.VAULT), { authProvider });
  const client = new Client({ name: "tests", version: "1" });
  try {
    await client.connect(transport);
    return client;
  } catch (error) {
    if (!(error instanceof UnauthorizedError) || kept.tokens) throw error;
    await transport.finishAuth(kept.code);
    return connect();
  }
}

const client = await connect();
const call = async (name, given = {}) => (await client.callTool({ name, arguments: given })).content[0].text;
for (const tool of ["whoami", "outlast", "whoami"]) await call(tool);
assert.equal(await call("balance", { account: "ada" }), "ada has 12 coins");
await client.close();
