// Builds csrc/ to build/core/core.js and core.wasm. Only what has changed is compiled again.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";

import { emscriptenEnvironment } from "./emscripten.js";

const CSRC = join(import.meta.dirname, "../../../csrc");
const OUT = join(import.meta.dirname, "../build/core");

// Contraction into FMA would make the noise depend on the target.
const BOTH = ["-O3", "-msimd128", "-fwasm-exceptions", "-ffp-contract=off"];
const COMPILE = [
  ...BOTH,
  "-std=c++17",
  "-Wall",
  "-Wextra",
  "-Werror",
  "-DPRIVFACE_TARGET=baseline",
  `-I${CSRC}`,
];
// Exceptions need only the first two. The others are the variants that conda-forge ships built: the usual
// ones would take minutes to compile.
const LIBRARIES = [
  "c++abi-except",
  "unwind-except",
  "c++-noexcept",
  "c-debug",
  "dlmalloc",
  "compiler_rt",
  "noexit",
];
const LINK = [
  ...BOTH,
  "-nodefaultlibs",
  "-lembind",
  ...LIBRARIES.map((name) => `-l${name}`),
  "-sEXPORT_ES6",
  "-sUSE_ES6_IMPORT_META=0",
  "-sENVIRONMENT=worker",
  "-sINCOMING_MODULE_JS_API=wasmBinary",
  "-sFILESYSTEM=0",
  "-sDYNAMIC_EXECUTION=0", // a page's policy need not allow eval
  "-sALLOW_MEMORY_GROWTH",
  "-sSTACK_SIZE=1MB",
  "-sEXPORTED_FUNCTIONS=___cpp_exception", // the tag by which JavaScript reads an exception
  "-sEXPORTED_RUNTIME_METHODS=stackSave,stackRestore,decrementExceptionRefcount,getCppExceptionThrownObjectFromWebAssemblyException",
];

/** @param {string[]} folders @param {string} ending */
function filesIn(folders, ending) {
  const paths = folders.flatMap((folder) =>
    readdirSync(join(CSRC, folder)).map((name) => join(CSRC, folder, name)),
  );
  return paths.filter((path) => path.endsWith(ending)).sort();
}

/** @param {(string | Buffer)[]} parts */
function digestOf(parts) {
  return parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest("hex");
}

export async function buildCore() {
  const folders = ["wasm", "core", "capture", "cpu", "maths"];
  const headers = digestOf([...COMPILE, ...filesIn(folders, ".h").map((path) => readFileSync(path))]);
  const units = filesIn(folders, ".cpp").map((source) => ({
    source,
    object: join(OUT, `${basename(source)}.${digestOf([headers, readFileSync(source)]).slice(0, 16)}.o`),
  }));
  const link = [...units.map((unit) => unit.object), ...LINK, "-o", join(OUT, "core.js")];
  const stamp = join(OUT, "linked");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digestOf(link)) return;

  const env = emscriptenEnvironment();
  /** @param {string} program @param {string[]} words */
  const run = (program, words) => promisify(execFile)(program, words, { env });
  mkdirSync(OUT, { recursive: true });
  await run("embuilder", ["build", "libembind-rtti", ...LIBRARIES.map((name) => `lib${name}`)]);
  const waiting = units.filter((unit) => !existsSync(unit.object));
  const compileWaiting = async () => {
    for (let unit = waiting.shift(); unit; unit = waiting.shift()) {
      await run("em++", [...COMPILE, "-c", unit.source, "-o", unit.object]);
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, compileWaiting));
  await run("em++", link);
  writeFileSync(stamp, digestOf(link));
}
