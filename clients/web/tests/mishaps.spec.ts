import { expect } from "@playwright/test";

import { ADA, BEN, test } from "./demo-page.js";

test("a camera that is missing, refused or busy gets its own message, and a photo still works", async ({
  demo,
  page,
}) => {
  const messages = {
    NotFoundError: "No camera",
    NotAllowedError: "site settings",
    NotReadableError: "Close other",
  };
  for (const [name, message] of Object.entries(messages)) {
    await page.evaluate((name) => {
      navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException("", name));
    }, name);
    await demo.byCamera("Enrol", "Cleo", ADA.first);
    await demo.says(new RegExp(`${message}.* Or use a photo.$`));
  }
  await demo.upload({ name: "notes.png", mimeType: "image/png", buffer: Buffer.from("no picture") });
  await demo.says("Use JPEG, PNG");
  await demo.byPhoto("Enrol", "Cleo", ADA.first);
  await demo.says("Cleo is enrolled.");
});

test("the person is told what to change, and the camera stops however the try ends", async ({
  demo,
  page,
}) => {
  await demo.byCamera("Enrol", "Dev", ADA.first, BEN.first);
  await expect(demo.status).toContainText("Several faces");
  await expect(page.locator("privface-capture .box")).toBeVisible();
  expect(await demo.cameraStates()).toEqual(["live"]);
  await page.getByRole("button", { name: "Cancel" }).click();
  await demo.says("cancelled");

  await demo.byCamera("Enrol", "Dev");
  await expect(demo.status).toContainText("No face was found");
  await page.evaluate(() => streams.at(-1)?.getTracks()[0]?.stop()); // as if unplugged
  await demo.says("gives no picture");

  await demo.byCamera("Enrol", "Dev");
  await expect(demo.status).toContainText("No face was found");
  await page.locator("privface-capture").evaluate((element) => {
    element.remove();
  });
  expect(await demo.cameraStates()).toEqual(["ended", "ended", "ended"]);
  expect(demo.sent("/v1/enroll")).toEqual([]);
});

test("a lost network or a changed release stops a try, and the next one works", async ({ demo, context }) => {
  await context.route("**/encoder.onnx", (route) => route.abort(), { times: 1 });
  await demo.byPhoto("Enrol", "Eve", ADA.first);
  await demo.says("Check the connection");

  await context.route("**/detector.onnx", (route) => route.fulfill({ body: "another" }), { times: 1 });
  await demo.page.evaluate(() => caches.delete("pyprivface"));
  await demo.byPhoto("Enrol", "Eve", ADA.first);
  await demo.says("detector.onnx is not that of the pinned release");

  await context.route("**/v1/challenge", (route) => route.fulfill({ status: 502, body: "<html>" }), {
    times: 1,
  });
  await demo.byPhoto("Enrol", "Eve", ADA.first);
  await demo.says("not available");

  await demo.byPhoto("Enrol", "Eve", ADA.first);
  await demo.says("Eve is enrolled.");
});

test("an old browser is told so before anything is tried", async ({ demo, page }) => {
  await page.addInitScript(() => {
    WebAssembly.validate = () => false;
  });
  await demo.open();
  await demo.says("too old");
});
