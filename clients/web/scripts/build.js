// Builds the package in dist/. In build/, it leaves the demo page with a copy of it, and the tests' probe.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";

import { build } from "esbuild";

import { bundleWorker } from "./bundle.js";
import { buildCore } from "./core.js";

const BUNDLED = ["comlink", "idb-keyval", "libsodium", "libsodium-wrappers", "onnxruntime-web"];

process.chdir(`${import.meta.dirname}/..`);
await buildCore();
for (const folder of ["dist", "build/demo"]) rmSync(folder, { recursive: true, force: true });

// Old syntax, so that an old browser gets as far as saying that it is too old.
const forPages = /** @type {const} */ ({ bundle: true, format: "esm", target: "es2020" });
const entryPoints = { index: "src/index.ts", element: "src/element/index.ts" };
await build({ ...forPages, entryPoints, splitting: true, chunkNames: "shared", outdir: "dist" });
await bundleWorker("src/worker/index.ts", "dist/worker.js");
cpSync("build/core/core.wasm", "dist/core.wasm");
cpSync("node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm", "dist/runtime.wasm");
cpSync("../../LICENSE", "dist/LICENSE");
writeFileSync("dist/THIRD_PARTY.txt", BUNDLED.map(notice).join("\n\n"));

cpSync("dist", "build/demo/privface", { recursive: true });
for (const name of ["index.html", "style.css"]) cpSync(`demo/${name}`, `build/demo/${name}`);
const alias = {
  "@pyprivface/web": "./privface/index.js",
  "@pyprivface/web/element": "./privface/element.js",
};
await build({
  ...forPages,
  entryPoints: ["demo/main.ts"],
  outdir: "build/demo",
  alias,
  external: Object.values(alias),
  tsconfigRaw: {},
});

await bundleWorker("tests/probe.ts", "build/probe.js");

execFileSync(process.execPath, ["node_modules/@typescript/native/bin/tsc", "-p", "tsconfig.build.json"], {
  stdio: "inherit",
});

/** @param {string} name */
function notice(name) {
  const { version, license } = JSON.parse(readFileSync(`node_modules/${name}/package.json`, "utf8"));
  const file = `node_modules/${name}/LICENSE`;
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  return `== ${name} ${version} (${license})\n\n${text}`;
}
