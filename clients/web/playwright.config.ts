import { defineConfig } from "@playwright/test";

import { CAMERA_FILE, chromiumPath } from "./tests/places.js";

const MINUTE = 60_000;

export default defineConfig({
  testDir: "tests",
  outputDir: "build/test-results",
  globalSetup: "./tests/start-demo.ts",
  workers: 1, // the tests share one camera and one gallery
  timeout: 5 * MINUTE,
  expect: { timeout: 2 * MINUTE },
  reporter: "list",
  use: {
    permissions: ["camera"],
    launchOptions: {
      executablePath: chromiumPath(),
      args: [
        "--disable-quic",
        "--use-fake-device-for-media-stream",
        `--use-file-for-fake-video-capture=${CAMERA_FILE}`,
      ],
    },
  },
});
