// Installs mcpreel's hooks, and puts its stand-ins back at the front of PATH, where `npm run` has put more.
// Node loads this at its start, since `mcpreel run` names it in NODE_OPTIONS.
"use strict";

const { delimiter, dirname, join } = require("path");

const standIns = join(__dirname, "..", "bin");
const others = (process.env.PATH || "").split(delimiter).filter((folder) => folder && folder !== standIns);
process.env.PATH = [standIns, ...others].join(delimiter);
// A real interpreter has started, so no stand-in is going round in circles.
delete process.env.MCPREEL_TRIED;
if (process.env.MCPREEL_RUN === dirname(__dirname)) require("./node/index.cjs");
