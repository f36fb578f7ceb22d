import { build } from "esbuild";

/**
 * One file with all that a worker needs, and nothing for a user's bundler to resolve.
 * @param {string} entry
 * @param {string} outfile
 */
export async function bundleWorker(entry, outfile) {
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    minify: true,
    format: "iife",
    target: "es2022",
    define: { "import.meta.url": "self.location.href" },
    alias: { "#core": "./build/core/core.js" },
    external: ["crypto"], // libsodium's way under Node
    logLevel: "error",
  });
}
