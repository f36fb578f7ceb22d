// From pixels to a plain signature, for one release. csrc/ decides; this runs the networks when asked.
import type { Bytes } from "../download.js";
import { PrivFaceError } from "../errors.js";
import { fromHex } from "../text.js";
import type { Guidance } from "../guidance.js";
import type { Core, Mechanism, Scene, SignatureRules } from "./core.js";
import { Detector, Encoder } from "./networks.js";
import { copyPixels } from "./photo.js";
import type { Release } from "./release.js";
import type { PlainSignature } from "./sealing.js";

const THRESHOLDS_VERSION = 2;

interface Thresholds {
  version: number;
  scores: number[];
  rates: number[];
  locked_scores?: number[];
  locked_rates?: number[];
  refusals?: number[][];
}

export class Pipeline {
  private constructor(
    private readonly mechanism: Mechanism,
    private readonly rules: SignatureRules,
    private readonly fingerprint: Uint8Array,
    private readonly detector: Detector,
    private readonly encoder: Encoder,
  ) {}

  static async open(core: Core, { files, digests, dimension }: Release): Promise<Pipeline> {
    for (const name of ["detector.onnx", "encoder.onnx"] as const)
      core.requireSelfContained(files[name], name);
    return new Pipeline(
      new core.Mechanism(files["capture.profile"]),
      rulesOf(core, files["thresholds.json"], dimension),
      fromHex(digests["encoder.onnx"]).slice(0, core.FINGERPRINT_BYTES),
      await Detector.open(core.withoutShapes(files["detector.onnx"])),
      await Encoder.open(files["encoder.onnx"]),
    );
  }

  /** Looks at a video's frame, which has a time, or at a photo. The scene keeps the crop if it is good. */
  async look(scene: Scene, bitmap: ImageBitmap, seconds?: number): Promise<Guidance> {
    copyPixels(bitmap, (width, height) => scene.room(width, height));
    if (seconds === undefined) scene.startPhoto();
    else scene.startFrame(seconds);
    await this.detector.answer(scene);
    return scene.finish();
  }

  /** Protects, encodes and pools. Null if the signatures say too little about anyone. */
  async signature(crops: Bytes): Promise<PlainSignature | null> {
    const pooled = this.rules.pool(await this.encoder.encode(this.mechanism.protect(crops)));
    return pooled && { ...pooled, fingerprint: this.fingerprint };
  }
}

function rulesOf(core: Core, file: Bytes, dimension: number): SignatureRules {
  const thresholds = JSON.parse(new TextDecoder().decode(file)) as Thresholds;
  if (!(thresholds.version <= THRESHOLDS_VERSION)) {
    throw new PrivFaceError(
      "release",
      "The release's thresholds are of a newer format. Upgrade @pyprivface/web.",
    );
  }
  const { scores, rates, locked_scores = scores, locked_rates = rates, refusals = [] } = thresholds;
  return new core.SignatureRules(dimension, refusals.flat(), locked_scores, locked_rates);
}
