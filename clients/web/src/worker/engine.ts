// What the page's thread may ask of the worker.
import { download, type Bytes } from "../download.js";
import { PrivFaceError } from "../errors.js";
import type { Choice, Guidance } from "../guidance.js";
import { unwrap, type PersonalKey } from "../personal-key.js";
import { loadCore, type Core, type Scene } from "./core.js";
import { Meter, type Progress } from "../progress.js";
import { configureRuntime } from "./networks.js";
import { decode, forgetPixels } from "./photo.js";
import { Pipeline } from "./pipeline.js";
import { fetchRelease, RELEASE_FILES, type ReleaseAddress } from "./release.js";
import { sealLocked, sealPlain, sodiumReady, type PlainSignature, type Recipient } from "./sealing.js";

/** The addresses of the package's two WebAssembly files, which a bundler may have moved. */
export interface Programs {
  core: string;
  runtime: string;
}

/** Calls from `begin` to `end` must wait for each other, since a network runs one input at a time. */
export class Engine {
  #scene: Scene | undefined;

  private constructor(
    private readonly core: Core,
    private readonly pipeline: Pipeline,
  ) {}

  static async load(programs: Programs, address: ReleaseAddress, report: (progress: Progress) => void) {
    const meter = new Meter(RELEASE_FILES + Object.keys(programs).length, report);
    const [core, runtime, release] = await Promise.all([
      fetchProgram(programs.core, meter).then(loadCore),
      fetchProgram(programs.runtime, meter),
      fetchRelease(address, meter),
      sodiumReady,
    ]);
    configureRuntime(runtime);
    return new Engine(core, await core.explained("release", () => Pipeline.open(core, release)));
  }

  async begin(face: Choice, frames = this.core.USUAL_FRAMES): Promise<void> {
    this.#scene = await this.core.explained(
      "input",
      () => new this.core.Scene(this.core.Choice[face], frames),
    );
  }

  /** `ready` says that the frames so far are enough. A picture without a time is a photo. */
  async look(picture: ImageBitmap | Blob, seconds?: number): Promise<{ guidance: Guidance; ready: boolean }> {
    const scene = this.#begun();
    const bitmap = picture instanceof Blob ? await decode(picture) : picture;
    const guidance = await this.core.explained("release", () => this.pipeline.look(scene, bitmap, seconds));
    return { guidance, ready: scene.ready() };
  }

  /** Of the frames that were kept, which are then dropped. With `advice`, they said too little. */
  async signature(): Promise<{ signature?: PlainSignature; advice?: string }> {
    const crops = this.#begun().takeCrops();
    if (!crops.length) return {};
    const signature = await this.core.explained("release", () => this.pipeline.signature(crops));
    return signature ? { signature } : { advice: this.core.SAYS_TOO_LITTLE_ADVICE };
  }

  end(): void {
    this.#scene?.delete();
    this.#scene = undefined;
    forgetPixels();
  }

  async sealLocked(signature: PlainSignature, to: Recipient, key: PersonalKey): Promise<Uint8Array> {
    const secret = await unwrap(key);
    try {
      return await this.core.explained("input", () => sealLocked(this.core, signature, to, secret));
    } finally {
      secret.fill(0);
    }
  }

  sealPlain(signature: PlainSignature, to: Recipient): Promise<Uint8Array> {
    return this.core.explained("input", () => sealPlain(this.core, signature, to));
  }

  #begun(): Scene {
    if (!this.#scene) throw new Error("no capture has begun");
    return this.#scene;
  }
}

async function fetchProgram(url: string, meter: Meter): Promise<Bytes> {
  const { status, body } = await download(new URL(url), {}, meter.add());
  if (status !== 200 || new TextDecoder().decode(body.subarray(0, 4)) !== "\0asm") {
    throw new PrivFaceError(
      status >= 500 ? "network" : "release",
      `The server did not give ${url}. Reload the page. Its owner must serve all of the package's files.`,
    );
  }
  return body;
}
