// What <privface-capture> shows. It decides nothing.
import type { Guidance } from "../guidance.js";
import type { Progress } from "../progress.js";

const STYLE = `
  :host { display: block; max-width: 30rem; }
  :host([hidden]), [hidden] { display: none !important; }
  .stage { position: relative; overflow: hidden; border-radius: 0.5rem; background: #222; transform: scaleX(-1); }
  video { display: block; width: 100%; }
  .box { position: absolute; box-sizing: border-box; border: 3px dashed #fbbf24; border-radius: 0.75rem; }
  .box.good { border: 3px solid #4ade80; }
  progress { width: 100%; }
  p { margin: 0.75rem 0; min-height: 1.5em; overflow-wrap: anywhere; }
  p:has(~ .stage:not([hidden])) { min-height: 3lh; } /* or the picture jumps with the advice */
  .buttons { display: flex; flex-wrap: wrap; gap: 0.5rem; }
  button { font: inherit; min-height: 2.75rem; padding: 0 1rem; cursor: pointer; }
`;

/** A screen reader cannot keep up with advice that changes with every frame. */
const ADVICE_MS = 700;

function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  part: string,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), { className: part }, properties);
  element.setAttribute("part", part);
  return element;
}

export class View {
  readonly video = make("video", "video");
  readonly camera = make("button", "button camera", { textContent: "Use the camera" });
  readonly photo = make("button", "button photo", { textContent: "Use a photo" });
  readonly cancel = make("button", "button cancel", { textContent: "Cancel", hidden: true });
  readonly file = make("input", "file", { type: "file", accept: "image/*", hidden: true });
  readonly #stage = make("div", "stage", { hidden: true });
  readonly #box = make("div", "box", { hidden: true });
  readonly #progress = make("progress", "progress", { hidden: true });
  readonly #status = make("p", "status");
  #advisedAt = -Infinity;
  #lastPressed: HTMLElement = this.camera;

  constructor(private readonly root: ShadowRoot) {
    const buttons = make("div", "buttons");
    buttons.append(this.camera, this.photo, this.cancel, this.file);
    this.#stage.append(this.video, this.#box);
    this.#stage.setAttribute("aria-hidden", "true");
    this.#progress.setAttribute("aria-label", "Loading");
    this.#status.setAttribute("role", "status");
    root.append(buttons, this.#status, this.#progress, this.#stage);
    applyStyle(root);
  }

  /** Swaps the buttons, and keeps the keyboard's focus among them. */
  setButtons({ busy, photos }: { busy: boolean; photos: boolean }): void {
    const focused = this.root.activeElement;
    if (focused === this.camera || focused === this.photo) this.#lastPressed = focused as HTMLElement;
    this.camera.hidden = busy;
    this.photo.hidden = busy || !photos;
    this.cancel.hidden = !busy;
    if (focused) (busy ? this.cancel : this.#lastPressed).focus();
  }

  say(text: string): void {
    this.#status.textContent = text;
    this.#progress.hidden = this.#stage.hidden = this.#box.hidden = true;
    this.#advisedAt = -Infinity;
  }

  showProgress({ loaded, total }: Progress): void {
    this.#progress.hidden = false;
    if (total) this.#progress.value = loaded / total;
    else this.#progress.removeAttribute("value");
  }

  showGuidance({ face, width, height, problem, advice }: Guidance): void {
    if (this.#stage.hidden) {
      this.#stage.hidden = false;
      this.#stage.scrollIntoView({ block: "nearest" });
    }
    this.#box.hidden = !face;
    if (face) {
      const percent = (share: number) => `${String(100 * share)}%`;
      this.#box.classList.toggle("good", !problem);
      Object.assign(this.#box.style, {
        left: percent(face.box.x / width),
        top: percent(face.box.y / height),
        width: percent(face.box.width / width),
        height: percent(face.box.height / height),
      });
    }
    const text = advice ?? "Hold still.";
    if (text !== this.#status.textContent && performance.now() - this.#advisedAt > ADVICE_MS) {
      this.#status.textContent = text;
      this.#advisedAt = performance.now();
    }
  }
}

/** An adopted sheet needs no leave from the page's policy. An old browser has none, and only shows a message. */
function applyStyle(root: ShadowRoot): void {
  if (Reflect.has(root, "adoptedStyleSheets")) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
  }
}
