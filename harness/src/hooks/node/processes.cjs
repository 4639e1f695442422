// Asks the run about each child process whose stdin and stdout this one holds.
"use strict";

const childProcess = require("child_process");
const { join, resolve } = require("path");

const channel = require("./channel.cjs");
const { asAsked } = require("./windows.cjs");

const isPipe = (stdio, index) => ["pipe", "overlapped"].includes((Array.isArray(stdio) ? stdio[index] : stdio) ?? "pipe");

const firstLine = (data) => {
  const [line] = Buffer.from(data).toString().split("\n", 1);
  return line.includes('"jsonrpc"') ? line : undefined;
};

function describe(command, cwd, env) {
  return { command, cwd: resolve(String(cwd ?? ".")), env, own_env: { ...process.env }, origin: channel.origin() };
}

/** Tests often pass on an old copy of their environment, or one with NODE_OPTIONS of their own. */
function withHooks(env) {
  if (env.MCPREEL_RUN !== channel.root) return env;
  const preload = join(channel.root, "hooks", "preload.cjs");
  const options = env.NODE_OPTIONS ?? "";
  const quoted = JSON.stringify(preload);
  const NODE_OPTIONS = options.includes(quoted) ? options : `${options} --require ${quoted}`.trim();
  return { ...env, NODE_OPTIONS, MCPREEL_TRACK: channel.origin().track };
}

/** Calls `see` with each chunk that is written to a stream, before it is. */
function onWrite(stream, see) {
  for (const name of ["write", "end"]) {
    const real = stream[name];
    stream[name] = function (data, ...rest) {
      if (typeof data === "string" || ArrayBuffer.isView(data)) see(data);
      return real.call(this, data, ...rest);
    };
  }
}

/** Tests that run at once may share a connection, so each says which messages are its own. */
function claimMessages(child, opener) {
  onWrite(child.stdin, (data) => {
    const origin = channel.origin();
    if (origin.track === opener.track && origin.named === opener.named) return;
    for (const message of Buffer.from(data).toString().split("\n").filter(Boolean)) channel.tell("claim", { message });
  });
}

/** Leads a running child's streams through the run. */
function adopt({ stdin, stdout }, number) {
  const [fromClient, toClient, fromServer, toServer] = ["FromClient", "ToClient", "FromServer", "ToServer"].map((name) =>
    channel.pipe(number, name),
  );
  const real = { write: stdin._write.bind(stdin), final: stdin._final.bind(stdin), push: stdout.push.bind(stdout) };
  stdin._writev = null;
  stdin._write = (data, encoding, done) => fromClient.write(data, encoding, () => done());
  stdin.on("close", () => fromClient.end());
  const toChild = new (require("stream").Writable)({
    write: (data, encoding, done) => (stdin.destroyed ? done() : real.write(data, encoding, () => done())),
    final: (done) => (stdin.destroyed ? done() : real.final(() => done())),
  });
  const isWritten = new Promise((resolve) => toServer.pipe(toChild).on("close", resolve));
  // Node closes the pipe when the stream has finished, so that must wait for what is on its way.
  stdin._final = (done) => fromClient.end(() => isWritten.then(() => done()));
  stdout.push = (data) => (data === null ? fromServer.end() : fromServer.write(data), true);
  stdout.on("close", () => fromServer.end());
  toClient.on("data", real.push).on("close", () => real.push(null));
}

/** A program that nothing marks as a server is one if the first thing written to it is MCP. */
function watch(child, start) {
  let banner = "";
  let hasWritten = false;
  if (child.stderr) {
    const push = child.stderr.push;
    child.stderr.push = function (data, ...rest) {
      if (data && !hasWritten && banner.length < 8192) banner += data;
      return push.call(this, data, ...rest);
    };
  }
  onWrite(child.stdin, (data) => {
    if (hasWritten) return;
    hasWritten = true;
    const message = firstLine(data);
    const { pipes } = message ? channel.ask("spawn", { ...start, message, banner }) : {};
    if (pipes === undefined) return;
    adopt(child, pipes);
    claimMessages(child, start.origin);
  });
}

function patchSpawn() {
  const { spawn } = childProcess.ChildProcess.prototype;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const pairs = (options.envPairs ?? []).map((pair) => [pair.split("=", 1)[0], pair.slice(pair.indexOf("=") + 1)]);
    const env = withHooks(Object.fromEntries(pairs));
    if (options.envPairs) options.envPairs = Object.entries(env).map((pair) => pair.join("="));
    if (!isPipe(options.stdio, 0) || !isPipe(options.stdio, 1)) return spawn.call(this, options);
    const start = describe(asAsked([options.file, ...options.args.slice(1)]), options.cwd, env);
    const is_sdk = channel.isCalledFrom(/Stdio\w*Transport\.start/);
    const { serve, watch: isUnknown } = channel[is_sdk ? "ask" : "tell"]("spawn", { ...start, is_sdk, watches: true });
    const outcome = spawn.call(this, serve ? { ...options, file: serve[0], args: serve, windowsVerbatimArguments: false } : options);
    if (serve && this.stdin) claimMessages(this, start.origin);
    else if (isUnknown && this.stdin && this.stdout) watch(this, start);
    return outcome;
  };
}

/** The functions that wait for their child. Its input is known before it starts. */
function patchSync(name, start) {
  const real = childProcess[name];
  childProcess[name] = function (file, ...rest) {
    const args = Array.isArray(rest[0]) ? rest[0] : [];
    const given = rest.find((it) => it && typeof it === "object" && !Array.isArray(it)) ?? {};
    const options = { ...given, env: withHooks(given.env ?? process.env) };
    const message = options.input && firstLine(options.input);
    if (message) {
      const isShell = options.shell || name === "execSync";
      const command = isShell ? ["/bin/sh", "-c", [file, ...args].join(" ")] : [file, ...args.map(String)];
      const env = Object.fromEntries(Object.entries(options.env).map(([key, value]) => [key, String(value)]));
      const { serve } = channel.ask("spawn", { ...describe(command, options.cwd, env), message });
      if (serve) return start(serve[0], serve.slice(1), { ...options, shell: false });
    }
    return name === "execSync" ? real(file, options) : real(file, args, options);
  };
}

module.exports = function patchProcesses() {
  const { execFileSync, spawnSync } = childProcess;
  patchSpawn();
  patchSync("spawnSync", spawnSync);
  patchSync("execFileSync", execFileSync);
  patchSync("execSync", execFileSync);
};
