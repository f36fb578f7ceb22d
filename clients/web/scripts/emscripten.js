// Finding Emscripten, or installing it with micromamba.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

const VERSION = "3.1.58"; // conda-forge's 4.0.9 comes with a Binaryen too old to optimise for it

/** An environment whose PATH leads to the pinned `em++`. */
export function emscriptenEnvironment() {
  const found = spawnSync("em++", ["-dumpversion"], { encoding: "utf8" });
  if (!found.error && found.stdout.trim() === VERSION) return process.env;
  const prefix = process.env.PYPRIVFACE_EMSCRIPTEN ?? install();
  return { ...process.env, PATH: [join(prefix, "bin"), process.env.PATH].join(delimiter) };
}

function install() {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const prefix = join(cache, "pyprivface", `emscripten-${VERSION}`);
  const marker = join(prefix, ".complete"); // an install that broke off is made again
  if (existsSync(marker)) return prefix;
  if (spawnSync("micromamba", ["--version"]).error) {
    console.error(
      `The core is built with Emscripten ${VERSION}, which was not found. Put its em++ on PATH ` +
        `(emsdk install ${VERSION}), or install micromamba and run this again.`,
    );
    process.exit(1);
  }
  console.log(`Installing Emscripten ${VERSION} from conda-forge in ${prefix} (2 GB, once)`);
  const create = ["create", "-q", "-y", "-p", prefix, "-c", "conda-forge", `emscripten=${VERSION}`];
  execFileSync("micromamba", create, { stdio: "inherit" });
  writeFileSync(marker, "");
  return prefix;
}
