import { expect } from "@playwright/test";

import { ADA, BEN, film, test } from "./demo-page.js";
import { cosine, DIMENSION, envelopesIn, LOCKED, PLAIN, POOLED, type Envelope } from "./envelopes.js";

const LOCKED_PAYLOAD_BYTES = 8 + 4 * DIMENSION + 32 + 64;

test("a person enrols by camera, signs in after a reload and is forgotten, and no face leaves", async ({
  demo,
  page,
  baseURL,
}) => {
  const sockets: string[] = [];
  page.on("websocket", (socket) => sockets.push(socket.url()));

  await demo.byCamera("Enrol", "Ada", ADA.first);
  await demo.says("Ada is enrolled.");
  await expect(demo.people).toHaveText([/Ada.*personal key/]);
  expect(await demo.cameraStates()).toEqual(["ended"]);

  await demo.open();
  await demo.byCamera("Sign in", "Ada", ADA.later);
  await demo.says("Signed in as Ada.");
  await expect(page.locator("#confirmation")).toContainText("accepted");

  await demo.byCamera("Sign in", "Ada", BEN.first);
  await demo.says("not recognised");
  await expect(page.locator("#confirmation")).toContainText("refused");
  expect(await demo.cameraStates()).toEqual(["ended", "ended"]);

  const shown = await page.locator("#traffic pre").allTextContents();
  for (const request of demo.sent("/v1/verify")) {
    expect(shown).toContain(JSON.stringify(request.postDataJSON(), null, 2));
  }

  await page.getByRole("button", { name: "Forget Ada" }).click();
  await expect(page.locator("#people-status")).toHaveText("Ada is forgotten.");
  await expect(demo.people).toHaveCount(0);
  await demo.byCamera("Sign in", "Ada", ADA.later);
  await demo.says("holds no key");

  // The record holds the worker's requests too, and shows that the reload found the release in the cache.
  expect(demo.sent("/encoder.onnx")).toHaveLength(1);
  expect(sockets).toEqual([]);
  for (const request of demo.requests) {
    expect(request.url().startsWith(baseURL ?? "none")).toBe(true);
    expect(request.url().length).toBeLessThan(150);
    expect(JSON.stringify(await request.allHeaders()).length).toBeLessThan(1200);
    const { sealed, ...others } = (request.postDataJSON() ?? {}) as Record<string, unknown>;
    expect(["action", "name", "id", "challenge"]).toEqual(expect.arrayContaining(Object.keys(others)));
    expect(JSON.stringify(others).length).toBeLessThan(200);
    if (!sealed) continue;
    const locked = { kind: LOCKED, payloadBytes: LOCKED_PAYLOAD_BYTES, challenge: others.challenge };
    expect(envelopesIn(request)).toMatchObject([locked]);
  }
  expect(demo.requests.flatMap(envelopesIn)).toHaveLength(3);
});

test("a kiosk finds a member, and what it sends is unlike that person's locked signature", async ({
  demo,
}) => {
  await demo.byPhoto("Join", "Ada", ADA.first);
  await demo.says("Ada is enrolled.");
  await demo.byCamera("Check in", undefined, ADA.later);
  await demo.says("Welcome, Ada.");
  await demo.byPhoto("Check in", undefined, BEN.first);
  await demo.says("not recognised");
  await demo.byPhoto("Enrol", "Ada at home", ADA.first);
  await demo.says("is enrolled.");

  const [joined, visit, , locked] = demo.requests.flatMap(envelopesIn) as [
    Envelope,
    Envelope,
    Envelope,
    Envelope,
  ];
  expect([joined.kind, locked.kind]).toEqual([PLAIN, LOCKED]);
  expect(visit.kind).toBe(visit.frames > 1 ? POOLED : PLAIN);
  expect(cosine(joined, visit)).toBeGreaterThan(0.8);
  expect(Math.abs(cosine(joined, locked))).toBeLessThan(0.5); // over five standard deviations of chance
});

test("it works by keyboard at a phone's width, and a name stays text", async ({ demo, page }) => {
  const name = `<img src=x>${"Ada".repeat(30)}`;
  await page.setViewportSize({ width: 320, height: 640 });
  film(ADA.first);
  for (const key of ["Tab", "Tab"]) await page.keyboard.press(key);
  await page.keyboard.type(name);
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await demo.says(`${name} is enrolled.`);
  await expect(page.getByRole("button", { name: "Use the camera" })).toBeFocused();
  await expect(demo.people).toContainText([name]);
  await expect(page.locator("img")).toHaveCount(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);

  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await expect(demo.people).toHaveCount(0);
});

test("the demo answers only under a loopback name", async ({ request }) => {
  expect((await request.post("/demo/setup", { headers: { Host: "shop.example" } })).status()).toBe(400);
});
