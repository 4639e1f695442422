// Makes the npm packages: one for each binary that is given, and `mcpreel`, which depends on those.
//
//   node bindings/node/pack.mjs OUT target/release/mcpreel
//   node bindings/node/pack.mjs OUT linux-x64=PATH darwin-arm64=PATH win32-x64=PATH

import { execSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const here = fileURLToPath(new URL(".", import.meta.url));
const root = join(here, "../..");
const [out, ...binaries] = process.argv.slice(2);
if (binaries.length === 0) {
  console.error("usage: node pack.mjs OUT [OS-CPU=]BINARY...");
  process.exit(2);
}

const [, version] = /^version = "(.+)"/m.exec(fs.readFileSync(join(root, "Cargo.toml"), "utf8"));
const { devDependencies: _, ...manifest } = JSON.parse(fs.readFileSync(join(here, "package.json"), "utf8"));

/** Packs the folder that `fill` fills. */
function pack(manifest, fill) {
  const folder = fs.mkdtempSync(join(tmpdir(), "mcpreel-pack-"));
  try {
    fs.writeFileSync(join(folder, "package.json"), JSON.stringify({ ...manifest, version }, null, 2));
    for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) fs.copyFileSync(join(root, name), join(folder, name));
    fill(folder);
    const env = { ...process.env, npm_config_pack_destination: resolve(out) };
    execSync("npm pack --loglevel error", { cwd: folder, env, stdio: "inherit" });
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

fs.mkdirSync(out, { recursive: true });
const optionalDependencies = {};
for (const argument of binaries) {
  const [, os = process.platform, cpu = process.arch, binary] = /^(?:(\w+)-(\w+)=)?(.*)$/s.exec(argument);
  const name = `mcpreel-${os}-${cpu}`;
  const description = `The mcpreel binary for ${os} on ${cpu}`;
  pack({ name, description, license: manifest.license, os: [os], cpu: [cpu], preferUnplugged: true }, (folder) => {
    const copy = join(folder, os === "win32" ? "mcpreel.exe" : "mcpreel");
    fs.copyFileSync(binary, copy);
    fs.chmodSync(copy, 0o755);
  });
  optionalDependencies[name] = version;
}
pack({ ...manifest, optionalDependencies }, (folder) => {
  fs.copyFileSync(join(root, "docs/node.md"), join(folder, "README.md"));
  execSync(`npx --no -- tsc --outDir "${join(folder, "dist")}"`, { cwd: here, stdio: "inherit" });
});
