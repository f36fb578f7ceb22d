// The packed tarball in a fresh project, with nothing in its configuration but the way to the service.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { expect } from "@playwright/test";
import { build, createServer, preview, type InlineConfig } from "vite";

import { ADA, test } from "./demo-page.js";
import { PACKAGE, photo } from "./places.js";

const FILES = {
  "package.json": '{ "private": true, "type": "module" }',
  "index.html":
    '<!doctype html><privface-capture></privface-capture><script type="module" src="main.ts"></script>',
  "main.ts": `
    import "@pyprivface/web/element";
    import { requireSupport } from "@pyprivface/web";

    requireSupport();
    const element = document.querySelector("privface-capture")!;
    for (const [name, value] of new URLSearchParams(location.search)) element.setAttribute(name, value);
    element.addEventListener("privface-result", (event) => (document.title = event.detail.action));
  `,
};

let root: string;

test.beforeAll(() => {
  root = mkdtempSync(join(tmpdir(), "pyprivface-vite-"));
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(root, name), text);
  const run = (program: string, ...words: string[]) =>
    execFileSync(program, words, { cwd: root, encoding: "utf8" });
  const tarball = run("npm", "pack", "--silent", "--ignore-scripts", PACKAGE).trim();
  run("npm", "install", "--silent", "--offline", `./${tarball}`);
  const strictly = ["--noEmit", "--strict", "--module", "preserve", "--target", "es2022"];
  run(process.execPath, join(PACKAGE, "node_modules/@typescript/native/bin/tsc"), ...strictly, "main.ts");
});

test.afterAll(() => {
  rmSync(root, { recursive: true });
});

const SERVERS = {
  "development server": async (config: InlineConfig) => (await createServer(config)).listen(),
  build: async (config: InlineConfig) => {
    await build(config);
    return preview(config);
  },
};

for (const [kind, start] of Object.entries(SERVERS)) {
  test(`the tag enrols in Vite's ${kind}`, async ({ demo, page, request, baseURL }) => {
    const place = { host: "127.0.0.1", port: 0, proxy: { "/v1": { target: baseURL } } };
    const server = await start({ root, logLevel: "warn", server: place, preview: place });
    try {
      const { digest } = (await (await request.post("/demo/setup")).json()) as { digest: string };
      const issued = await request.post("/demo/ticket", { data: { action: "enroll", name: kind } });
      const { ticket } = (await issued.json()) as { ticket: string };
      await page.goto(
        `${server.resolvedUrls?.local[0] ?? ""}?${String(new URLSearchParams({ digest, ticket }))}`,
      );
      await demo.upload(photo(ADA.first));
      await demo.says(`${kind} is enrolled.`);
      await expect(page).toHaveTitle("enroll");
    } finally {
      await page.goto("about:blank");
      await server.close();
    }
  });
}
