// One capture: feeding a source's pictures to the worker until it has a signature.
import { openCamera, stopCamera } from "./camera.js";
import { transfer, type Remote } from "./channel.js";
import { cancelled, PrivFaceError, unlessCancelled } from "./errors.js";
import { bitmapOf, framesOf, hasStopped, show } from "./frames.js";
import type { Choice, Guidance } from "./guidance.js";
import type { Engine } from "./worker/engine.js";
import type { PlainSignature } from "./worker/sealing.js";

/** `"camera"` opens the front camera, and stops it afterwards. A stream or video of yours stays yours to stop. */
export type Source =
  | "camera"
  | MediaStream
  | HTMLVideoElement
  | Blob
  | HTMLImageElement
  | HTMLCanvasElement
  | OffscreenCanvas
  | ImageBitmap
  | ImageData;

export interface TakeOptions {
  /** Called for every frame that is looked at. */
  onGuidance?: (guidance: Guidance) => void;
  /** Shows the camera or the stream meanwhile. */
  preview?: HTMLVideoElement;
  face?: Choice;
  /** How many of a video's frames to pool: 1 to 16, and 3 unless given. */
  frames?: number;
  /** Seconds to wait for a good face in a video: 30 unless given. It may be Infinity. */
  timeout?: number;
  signal?: AbortSignal;
}

/** @internal */
export class Take {
  /** Ends the wait for the camera and for frames. Calls to the worker are left to finish. */
  readonly #stop = new AbortController();
  #latest: Guidance | undefined;
  #latestRefused: Guidance | undefined;

  constructor(
    private readonly engine: Remote<Engine>,
    private readonly life: AbortSignal,
    private readonly options: TakeOptions & { timeout: number },
  ) {}

  async from(source: Source): Promise<PlainSignature> {
    for (const signal of [this.life, this.options.signal]) this.#heed(signal);
    try {
      if (this.#stop.signal.aborted) throw cancelled();
      if (source === "camera") return await this.#fromCamera();
      if (source instanceof MediaStream) return await this.#fromStream(source);
      if (source instanceof HTMLVideoElement) return await this.#fromVideo(source);
      if (typeof source !== "object") {
        throw new PrivFaceError("input", 'Give "camera", a stream, a video element, an image or a file.');
      }
      await this.#look(source instanceof Blob ? source : await bitmapOf(source));
      return (await this.#signature()) ?? this.#refuse();
    } finally {
      this.#stop.abort();
    }
  }

  #heed(signal: AbortSignal | undefined): void {
    const stop = () => {
      this.#stop.abort();
    };
    if (signal?.aborted) stop();
    signal?.addEventListener("abort", stop, { signal: this.#stop.signal });
  }

  async #fromCamera(): Promise<PlainSignature> {
    const stream = await openCamera(this.#stop.signal);
    const stop = () => {
      stopCamera(stream);
    };
    if (this.#stop.signal.aborted) stop();
    this.#stop.signal.addEventListener("abort", stop);
    return this.#fromStream(stream);
  }

  async #fromStream(stream: MediaStream): Promise<PlainSignature> {
    const video = this.options.preview ?? document.createElement("video");
    const hide = show(stream, video);
    try {
      return await this.#fromVideo(video);
    } finally {
      hide();
    }
  }

  async #fromVideo(video: HTMLVideoElement): Promise<PlainSignature> {
    const deadline = performance.now() + 1000 * this.options.timeout;
    for await (const frame of framesOf(video, deadline, this.#stop.signal)) {
      const ready = await this.#look(frame, performance.now() / 1000);
      const signature = ready && (await this.#signature());
      if (signature) return signature;
    }
    const signature = await this.#signature();
    if (signature) return signature;
    if (!this.#latest || (video.srcObject && hasStopped(video))) {
      throw new PrivFaceError("no_camera", "The camera or video gives no picture. Check it and try again.");
    }
    return this.#refuse();
  }

  /** Whether the worker has had enough frames. */
  async #look(picture: ImageBitmap | Blob, seconds?: number): Promise<boolean> {
    const moved = picture instanceof Blob ? picture : transfer(picture, [picture]);
    const looking = unlessCancelled(this.engine.look(moved, seconds), this.life);
    const { guidance, ready } = await looking.catch((error: unknown) => {
      if (!(error instanceof DOMException && error.name === "DataCloneError")) throw error;
      throw new PrivFaceError(
        "unreadable_photo",
        "This picture is another site's. Load it with the crossorigin attribute, or from this site.",
      );
    });
    this.#report(guidance);
    return ready;
  }

  async #signature(): Promise<PlainSignature | undefined> {
    const { signature, advice } = await unlessCancelled(this.engine.signature(), this.life);
    if (advice && this.#latest) this.#report({ ...this.#latest, problem: "poor_signature", advice });
    return signature;
  }

  #report(guidance: Guidance): void {
    this.#latest = guidance;
    if (guidance.problem) this.#latestRefused = guidance;
    if (!this.#stop.signal.aborted) this.options.onGuidance?.(guidance);
  }

  #refuse(): never {
    const refused = this.#latestRefused;
    throw new PrivFaceError("poor_photo", refused?.advice ?? "", refused?.problem ?? undefined);
  }
}
