// Importing this defines <privface-capture>. docs/browser.md lists its attributes and events.
import type { Capture } from "../capture.js";
import { PrivFaceError, unlessCancelled } from "../errors.js";
import { Service } from "../service.js";
import { requireSupport } from "../support.js";
import { describe, describeFailure, kioskErrand, personalErrand, type Result } from "./errand.js";
import { View } from "./view.js";

export type { Result };

const TAG = "privface-capture";

export class CaptureElement extends HTMLElement {
  static readonly observedAttributes = ["camera-only"];

  /** Takes the place of the `ticket` attribute, and is called for each try, so that no ticket grows old. */
  declare getTicket?: () => Promise<string>;

  readonly #view = new View(this.attachShadow({ mode: "open" }));
  #loaded: { digest: string; capture: Capture } | undefined;
  #running: AbortController | undefined;

  constructor() {
    super();
    const { camera, photo, cancel, file } = this.#view;
    camera.addEventListener("click", () => void this.start());
    photo.addEventListener("click", () => {
      file.click();
    });
    file.addEventListener("change", () => {
      const chosen = file.files?.[0];
      file.value = ""; // so that the same photo can be chosen again
      if (chosen) void this.start(chosen);
    });
    cancel.addEventListener("click", () => {
      this.cancel();
    });
  }

  connectedCallback(): void {
    try {
      requireSupport();
    } catch (error) {
      this.#fail(error);
    }
  }

  disconnectedCallback(): void {
    this.cancel();
    this.#unload();
  }

  attributeChangedCallback(): void {
    this.#showButtons();
  }

  /** As the buttons do: from the camera, or from this photo. The outcome comes as an event. */
  async start(photo?: Blob): Promise<void> {
    if (this.#running) return;
    const { signal } = (this.#running = new AbortController());
    this.#showButtons();
    const outcome = await this.#run(photo, signal).catch((error: unknown) => PrivFaceError.from(error));
    this.#running = undefined;
    this.#showButtons();
    if (outcome instanceof PrivFaceError) {
      this.#fail(outcome);
    } else {
      this.#view.say(describe(outcome));
      this.#emit("privface-result", outcome);
    }
  }

  /** Stops the camera. A signature that is already on its way is not called back. */
  cancel(): void {
    this.#running?.abort();
  }

  /** Cancels, and clears the message. */
  reset(): void {
    this.cancel();
    this.#view.say("");
  }

  async #run(photo: Blob | undefined, signal: AbortSignal): Promise<Result> {
    requireSupport();
    this.#view.say("Getting ready.");
    const { service, errand } = await unlessCancelled(this.#prepare(), signal);
    const capture = await this.#capture(service, signal);
    this.#view.say(photo ? "Looking at the photo." : "Starting the camera.");
    const signature = await capture.take(photo ?? "camera", {
      signal,
      preview: this.#view.video,
      onGuidance: (guidance) => {
        if (!photo) this.#view.showGuidance(guidance);
      },
    });
    this.#view.say("Asking the service.");
    return errand(signature);
  }

  async #prepare() {
    const kioskToken = this.getAttribute("kiosk-token");
    const service = new Service({
      url: this.getAttribute("service") ?? "/",
      token: kioskToken ?? (await this.getTicket?.()) ?? this.getAttribute("ticket") ?? "",
      publicKey: this.getAttribute("public-key") ?? undefined,
    });
    const errand = kioskToken
      ? kioskErrand(service, this.getAttribute("enroll"))
      : await personalErrand(service);
    return { service, errand };
  }

  async #capture(service: Service, signal: AbortSignal): Promise<Capture> {
    const digest = this.getAttribute("digest") ?? "";
    if (this.#loaded?.digest !== digest) {
      this.#unload();
      const onProgress = this.#view.showProgress.bind(this.#view);
      this.#loaded = { digest, capture: await service.loadCapture({ digest, signal, onProgress }) };
    }
    return this.#loaded.capture;
  }

  #unload(): void {
    this.#loaded?.capture.close();
    this.#loaded = undefined;
  }

  #fail(thrown: unknown): void {
    const error = PrivFaceError.from(thrown);
    if (error.code === "internal") this.#unload(); // the next try gets a fresh worker
    const photoHelps = error.code.includes("camera") && !this.hasAttribute("camera-only");
    this.#view.say(describeFailure(error) + (photoHelps ? " Or use a photo." : ""));
    this.#emit("privface-error", error);
  }

  #showButtons(): void {
    this.#view.setButtons({ busy: this.#running !== undefined, photos: !this.hasAttribute("camera-only") });
  }

  #emit(type: string, detail: Result | PrivFaceError): void {
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  }
}

declare global {
  interface HTMLElementTagNameMap {
    [TAG]: CaptureElement;
  }
  interface GlobalEventHandlersEventMap {
    "privface-result": CustomEvent<Result>;
    "privface-error": CustomEvent<PrivFaceError>;
  }
}

if (!customElements.get(TAG)) customElements.define(TAG, CaptureElement);
