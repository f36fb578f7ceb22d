// Runs the demo's own command, and with it the real service, for as long as the tests last.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { createInterface } from "node:readline";

import { DEMO_FOLDER, PACKAGE, SCRATCH, STATE_FOLDER } from "./places.js";

export default async function startDemo() {
  rmSync(SCRATCH, { recursive: true, force: true });
  mkdirSync(SCRATCH, { recursive: true });
  const options = [
    "--port",
    "0",
    "--out",
    DEMO_FOLDER,
    "--keep",
    STATE_FOLDER,
    "--page",
    `${PACKAGE}/build/demo`,
  ];
  const demo = spawn("python3", ["-m", "pyprivface", "demo-web", ...options], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  for await (const line of createInterface(demo.stdout)) {
    const url = /http:\S+/.exec(line)?.[0];
    if (!url) continue;
    process.env.PLAYWRIGHT_TEST_BASE_URL = url;
    return async () => {
      if (demo.kill("SIGINT")) await once(demo, "exit");
    };
  }
  throw new Error("The demo did not start. These tests need pyprivface with its 'demo' extra in python3.");
}
