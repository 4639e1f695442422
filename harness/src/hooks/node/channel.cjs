// Asks the run one question on each connection, and waits for the answer.
"use strict";

const { closeSync, openSync, readSync, writeSync } = require("fs");
const { basename, join } = require("path");

const root = join(__dirname, "..", "..");
const address = process.platform === "win32" ? `\\\\.\\pipe\\${basename(root)}` : join(root, "socket");

/** The process has outlived its run. */
class Ended extends Error {}

const state = {
  /** The track of this thread. */
  track: process.env.MCPREEL_TRACK ?? "",
  /** Gives the track of a test that runs beside others, if the caller is in one. */
  ownTrack: () => undefined,
  /** Lets a runner that tells nothing be asked where it is. */
  beforeAsking: () => {},
};

function origin() {
  state.beforeAsking();
  return { track: state.ownTrack() ?? state.track, named: process.env.MCPREEL_TEST ?? "" };
}

/** Starts a track of this thread's own, which its children inherit. */
function startTrack() {
  process.env.MCPREEL_TRACK = state.track = `${process.pid}-${require("crypto").randomBytes(4).toString("hex")}`;
}

function open() {
  if (process.platform === "win32") {
    const fd = openSync(address, "r+");
    return { fd, close: () => closeSync(fd) };
  }
  // Node has no blocking sockets, but a local one is connected at once, and its descriptor can be made to block.
  const socket = require("net").connect(address).on("error", () => {});
  socket._handle.setBlocking(true);
  return { fd: socket._handle.fd, close: () => socket.destroy() };
}

function exchange(line) {
  const { fd, close } = open();
  try {
    for (let sent = 0; sent < line.length; ) sent += writeSync(fd, line, sent);
    const parts = [];
    while (parts.at(-1)?.at(-1) !== 10) {
      const part = Buffer.allocUnsafe(4096);
      const count = readSync(fd, part);
      if (count === 0) break;
      parts.push(part.subarray(0, count));
    }
    return JSON.parse(Buffer.concat(parts).toString());
  } finally {
    close();
  }
}

function ask(op, fields = {}) {
  const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
  const line = JSON.stringify({ hook: { op, origin: fields.origin ?? origin(), ...fields } }, wellFormed);
  let answer;
  try {
    answer = exchange(Buffer.from(`${line}\n`));
  } catch (cause) {
    throw new Ended("mcpreel: the run that started this process has ended, or cannot be reached", { cause });
  }
  if ("error" in answer) throw new Error(`mcpreel: ${answer.error}`);
  return answer;
}

/** For what does not matter once the run has ended. */
function tell(op, fields) {
  try {
    return ask(op, fields);
  } catch (error) {
    if (error instanceof Ended) return {};
    throw error;
  }
}

/** Fails the run. */
function fail(why) {
  process.stderr.write(`mcpreel: a hook failed: ${why}\n`);
  tell("failed", { why });
}

/** A connection that is one of the pipes of an adopted server. */
function pipe(number, name) {
  const socket = require("net").connect(address).on("error", () => {});
  socket.write(`${JSON.stringify({ pipe: [number, name] })}\n`);
  return socket;
}

function isCalledFrom(pattern) {
  const { stackTraceLimit, prepareStackTrace } = Error;
  Object.assign(Error, { stackTraceLimit: 20, prepareStackTrace: undefined });
  const { stack } = new Error();
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return pattern.test(stack);
}

module.exports = { ask, fail, isCalledFrom, origin, pipe, root, startTrack, state, tell };
