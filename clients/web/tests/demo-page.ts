// The demo page as a person uses it, with a record of all that it sends.
import { execFileSync } from "node:child_process";
import { existsSync, copyFileSync } from "node:fs";
import { join } from "node:path";

import { test as base, expect, type Locator, type Page, type Request } from "@playwright/test";

import { CAMERA_FILE, photo, SCRATCH } from "./places.js";

/** People whom the release's thresholds never saw: photos to enrol with, and of a later visit. */
export const ADA = { first: "s25/1", later: "s25/3" };
export const BEN = { first: "s22/1" };

type Action = "Enrol" | "Sign in" | "Join" | "Check in";

declare global {
  /** Every stream that the page was given. */
  var streams: MediaStream[];
}

/** What the camera shows when it next opens. */
export function film(...faces: string[]): void {
  const file = join(SCRATCH, `film ${faces.join().replaceAll("/", "-")}.y4m`);
  if (!existsSync(file))
    execFileSync("python3", [join(import.meta.dirname, "film.py"), file, ...faces.map(photo)]);
  copyFileSync(file, CAMERA_FILE);
}

export class DemoPage {
  readonly requests: Request[] = [];
  readonly status: Locator;
  readonly people: Locator;

  constructor(readonly page: Page) {
    this.status = page.locator("privface-capture").getByRole("status");
    this.people = page.locator("#people li");
    page.context().on("request", (request) => this.requests.push(request));
  }

  async open(): Promise<void> {
    await this.page.goto("/");
    await expect(this.page.locator("privface-capture")).toHaveAttribute("digest");
  }

  async choose(action: Action, name?: string): Promise<void> {
    await this.page.getByRole("radio", { name: action }).check();
    if (name) await this.page.getByRole("textbox", { name: "Name" }).fill(name);
  }

  async byCamera(action: Action, name: string | undefined, ...faces: string[]): Promise<void> {
    film(...faces);
    await this.choose(action, name);
    await this.page.getByRole("button", { name: "Use the camera" }).click();
  }

  async byPhoto(action: Action, name: string | undefined, face: string): Promise<void> {
    await this.choose(action, name);
    await this.upload(photo(face));
  }

  async upload(file: Parameters<Locator["setInputFiles"]>[0]): Promise<void> {
    const chooser = this.page.waitForEvent("filechooser");
    await this.page.getByRole("button", { name: "Use a photo" }).click();
    await (await chooser).setFiles(file);
  }

  /** Waits for the try to end, so that a wrong outcome fails at once. */
  async says(text: string | RegExp): Promise<void> {
    await expect(this.status).not.toBeEmpty();
    await expect(this.page.getByRole("button", { name: "Use the camera" })).toBeVisible();
    expect(await this.status.textContent()).toMatch(text);
  }

  cameraStates(): Promise<string[]> {
    return this.page.evaluate(() =>
      streams.flatMap((stream) => stream.getTracks().map((track) => track.readyState)),
    );
  }

  sent(path: string): Request[] {
    return this.requests.filter((request) => new URL(request.url()).pathname.endsWith(path));
  }
}

function recordStreams(): void {
  if (!isSecureContext) return;
  globalThis.streams = [];
  const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await ask(constraints);
    streams.push(stream);
    return stream;
  };
}

/** Each test ends with an empty gallery, and fails if the page threw anything. */
export const test = base.extend<{ demo: DemoPage }>({
  demo: async ({ page, request }, use) => {
    const thrown: Error[] = [];
    page.on("pageerror", (error) => thrown.push(error));
    await page.addInitScript(recordStreams);
    const demo = new DemoPage(page);
    await demo.open();
    await use(demo);

    const setup = (await (await request.post("/demo/setup")).json()) as { admin_token: string };
    const headers = { Authorization: `Bearer ${setup.admin_token}` };
    const { people } = (await (await request.get("/v1/people", { headers })).json()) as {
      people: { name: string }[];
    };
    for (const { name } of people) await request.post("/v1/people/forget", { headers, data: { name } });
    expect(thrown).toEqual([]);
  },
});
