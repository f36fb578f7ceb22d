// The package without the element, in the demo's page.
import { readFileSync, statSync } from "node:fs";

import { expect, type Page } from "@playwright/test";

import type * as Package from "../src/index.js";
import { ADA, film, test } from "./demo-page.js";
import { PACKAGE, photo } from "./places.js";

function load(page: Page) {
  return page.evaluateHandle(
    async ({ module, png }) => {
      const { Service, PrivFaceError } = (await import(module)) as typeof Package;
      const answer = await fetch("demo/setup", { method: "POST" });
      const { digest, kiosk_token } = (await answer.json()) as { digest: string; kiosk_token: string };
      const kiosk = new Service({ url: "/", token: kiosk_token });
      const progress: Package.Progress[] = [];
      const capture = await kiosk.loadCapture({ digest, onProgress: (step) => progress.push(step) });
      const file = new File([Uint8Array.from(png)], "ada.png");
      const failure = (work: Promise<unknown>) =>
        work.then(
          () => "none",
          (error: unknown) =>
            error instanceof PrivFaceError ? `${error.code}: ${error.message}` : String(error),
        );
      return { kiosk, capture, digest, progress, file, failure };
    },
    { module: "/privface/index.js", png: [...readFileSync(photo(ADA.first))] },
  );
}

test("our WebAssembly is under 300 KB", () => {
  expect(statSync(`${PACKAGE}/dist/core.wasm`).size).toBeLessThan(300_000);
});

test("every kind of source gives the same person, and a stream of the caller's stays on", async ({
  demo,
}) => {
  film(ADA.later);
  const loaded = await load(demo.page);
  const found = await loaded.evaluate(async ({ kiosk, capture, file }) => {
    await kiosk.enrollAtKiosk("Ada", await capture.take(file));
    const bitmap = await createImageBitmap(file);
    const canvas = Object.assign(document.createElement("canvas"), {
      width: bitmap.width,
      height: bitmap.height,
    });
    canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
    const image = Object.assign(new Image(), { src: canvas.toDataURL() });
    const stream = await navigator.mediaDevices.getUserMedia({ video: true });
    const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true });
    await video.play();
    const signatures = await Promise.all(
      [bitmap, canvas, image, stream, video].map((source) => capture.take(source)),
    );
    video.pause();
    signatures.push(await capture.take(video));
    const names = [];
    for (const signature of signatures) names.push(await kiosk.checkIn(signature));
    return {
      names,
      active: stream.active,
      bitmapIsOpen: bitmap.width > 0,
      shown: JSON.stringify(signatures[0]),
    };
  });
  expect(found).toEqual({ names: Array(6).fill("Ada"), active: true, bitmapIsOpen: true, shown: "{}" });

  const progress = await loaded.evaluate(({ progress }) => progress);
  const counts = progress.map(({ loaded }) => loaded);
  expect(counts).toEqual(counts.toSorted((a, b) => a - b));
  expect(progress.at(-1)?.total).toBe(counts.at(-1));
});

test("bad input gets its cause, and leaves the capture usable", async ({ demo }) => {
  film();
  const loaded = await load(demo.page);
  const failures = await loaded.evaluate(async ({ kiosk, capture, file, failure }) => {
    const signature = await capture.take(file);
    const to = { publicKey: "09".padEnd(64, "0"), challenge: "hi" };
    return [
      await failure(kiosk.loadCapture({ digest: "latest" })),
      await failure(capture.take("ada.png" as never)),
      await failure(capture.take(file, { frames: 17 })),
      await failure(capture.take(new ImageData(1, 1))),
      await failure(capture.take(new Image())),
      await failure(capture.take(new MediaStream())),
      await failure(capture.take(document.createElement("video"), { timeout: 0.1 })),
      await failure(capture.take("camera", { signal: AbortSignal.abort() })),
      await failure(signature.seal(to as never)),
      await failure(signature.sealPlain({ ...to, publicKey: new Uint8Array(32) })),
      await failure(signature.sealPlain({ ...to, challenge: "x".repeat(256) })),
      await failure(signature.sealPlain(to)),
      await failure(capture.take(file)),
      (capture.close(), await failure(capture.take(file))),
    ];
  });
  const expected = [
    /^input: .*64 hex digits/,
    /^input: .*a file/,
    /^input: .*1 to 16 frames/,
    /^poor_photo: No face/,
    /^unreadable_photo: /,
    /^no_camera: /,
    /^no_camera: /,
    /^cancelled: /,
    /^input: .*personal key/,
    /^input: .*not a usable one/,
    /^input: .*challenge/,
    /^none$/,
    /^none$/,
    /^cancelled: .*closed/,
  ];
  expect(failures).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  expect(await demo.cameraStates()).toEqual([]);
});

test("a damaged cache is mended from the network", async ({ demo, page }) => {
  await load(page);
  await page.evaluate(async () => {
    const cache = await caches.open("pyprivface");
    for (const request of await cache.keys()) await cache.put(request, new Response("damaged"));
  });
  const loaded = await load(page);
  expect(await loaded.evaluate(async ({ capture, file }) => (await capture.take(file)).frames)).toBe(1);
  expect(demo.sent("/encoder.onnx")).toHaveLength(2);
});
