// The page's side of a capture. All work on pixels happens in the worker.
import { proxy, wrap, type Remote } from "./channel.js";
import { PrivFaceError, unlessCancelled } from "./errors.js";
import type { Choice } from "./guidance.js";
import { Signature } from "./signature.js";
import { requireSupport } from "./support.js";
import { Take, type Source, type TakeOptions } from "./take.js";
import type { Engine } from "./worker/engine.js";
import type { Load } from "./worker/index.js";
import type { Progress } from "./progress.js";

const CHOICES: readonly Choice[] = ["only", "largest", "central"];
const TIMEOUT_SECONDS = 30;

export interface LoadOptions {
  /** The address of the release's folder. */
  release: string | URL;
  /** As export printed it. No other release loads. */
  digest: string;
  /** Sent with each request for the release's files. */
  headers?: Record<string, string>;
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

/** A release, loaded in a worker. Keep one for the life of the page. */
export class Capture {
  readonly #engine: Remote<Engine>;
  readonly #life: AbortController;
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(engine: Remote<Engine>, life: AbortController) {
    this.#engine = engine;
    this.#life = life;
  }

  static async load({ release, digest, headers = {}, onProgress, signal }: LoadOptions): Promise<Capture> {
    requireSupport();
    const folder = new URL(release, document.baseURI);
    if (!folder.pathname.endsWith("/")) folder.pathname += "/";
    const address = { url: folder.href, digest: checkedDigest(digest), headers };
    // Bundlers know these three expressions, and move the files.
    const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
    const programs = {
      core: new URL("./core.wasm", import.meta.url).href,
      runtime: new URL("./runtime.wasm", import.meta.url).href,
    };
    const life = new AbortController();
    life.signal.addEventListener("abort", () => {
      worker.terminate();
    });
    worker.addEventListener("error", (event) => {
      const threw = event instanceof ErrorEvent; // otherwise its script did not arrive
      life.abort(threw ? PrivFaceError.from(event.message) : notStarted());
    });
    try {
      const report = proxy((progress: Progress) => {
        onProgress?.(progress);
      });
      const loading = unlessCancelled(wrap<Load>(worker)(programs, address, report), life.signal);
      return new Capture(await unlessCancelled(loading, signal), life);
    } catch (error) {
      life.abort();
      throw error;
    }
  }

  /** The signature of the face in a photo, or of the best frames of a video. Calls wait for each other. */
  take(source: Source, options: TakeOptions = {}): Promise<Signature> {
    const taking = this.#turn.then(() => this.#take(source, options));
    this.#turn = taking.catch(() => undefined);
    return unlessCancelled(taking, options.signal);
  }

  /** Frees the worker. A capture that is under way is cancelled, and its camera stops. */
  close(): void {
    this.#life.abort(new PrivFaceError("cancelled", "This Capture is closed. Load another."));
  }

  async #take(source: Source, options: TakeOptions): Promise<Signature> {
    const { face = "only", frames, timeout = TIMEOUT_SECONDS } = options;
    if (!CHOICES.includes(face) || !Number.isInteger(frames ?? 1) || !(timeout > 0)) {
      throw new PrivFaceError(
        "input",
        `Give a face of ${CHOICES.join(", ")}, a whole number of frames, and a timeout of more than 0 seconds.`,
      );
    }
    const take = new Take(this.#engine, this.#life.signal, { ...options, timeout });
    try {
      await this.#ask(this.#engine.begin(face, frames));
      return new Signature(await take.from(source), {
        sealLocked: (...parameters) => this.#ask(this.#engine.sealLocked(...parameters)),
        sealPlain: (...parameters) => this.#ask(this.#engine.sealPlain(...parameters)),
      });
    } finally {
      await this.#ask(this.#engine.end()).catch(() => undefined);
    }
  }

  /** A worker that is gone answers nothing. */
  #ask<T>(call: Promise<T>): Promise<T> {
    return unlessCancelled(call, this.#life.signal);
  }
}

/** @internal */
export function checkedDigest(digest: unknown): string {
  const digits = typeof digest === "string" ? digest.trim().toLowerCase() : "";
  if (!/^[0-9a-f]{64}$/.test(digits)) {
    throw new PrivFaceError("input", "Give the release's digest: the 64 hex digits that export printed.");
  }
  return digits;
}

function notStarted(): PrivFaceError {
  return new PrivFaceError("network", "Face capture could not start. Check the connection and try again.");
}
