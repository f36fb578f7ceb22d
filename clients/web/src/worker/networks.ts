// The two networks, in ONNX Runtime.
import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";

import type { Bytes } from "../download.js";
import { PrivFaceError } from "../errors.js";
import type { Scene } from "./core.js";

export function configureRuntime(wasmBinary: Bytes): void {
  env.wasm.wasmBinary = wasmBinary;
  env.wasm.numThreads = 1; // more need a page that is isolated from other origins
  env.logLevel = "error";
}

async function openSession(model: Bytes, name: string): Promise<InferenceSession> {
  try {
    return await InferenceSession.create(model, { logSeverityLevel: 3 });
  } catch (error) {
    throw new PrivFaceError(
      "release",
      `The release's ${name} does not run in this browser (${String(error)}). Export it in fp32 or int8.`,
    );
  }
}

export class Detector {
  private constructor(private readonly session: InferenceSession) {}

  /** `model` must declare no shapes. */
  static async open(model: Bytes): Promise<Detector> {
    return new Detector(await openSession(model, "detector"));
  }

  /** Answers all that the scene asks about its photo or frame. */
  async answer(scene: Scene): Promise<void> {
    for (let picture = scene.render(); picture; picture = scene.render()) {
      const input = new Tensor("float32", picture.values, [1, 3, picture.height, picture.width]);
      const outputs = Object.entries(await this.session.run({ input }));
      scene.see(Object.fromEntries(outputs.map(([name, tensor]) => [name, tensor.data as Float32Array])));
    }
  }
}

export class Encoder {
  private constructor(
    private readonly session: InferenceSession,
    private readonly packetShape: number[],
  ) {}

  static async open(model: Bytes): Promise<Encoder> {
    const session = await openSession(model, "encoder");
    const { shape } = session.inputMetadata[0] as InferenceSession.TensorValueMetadata;
    return new Encoder(session, shape.slice(1).map(Number));
  }

  /** (N, values) -> (N, dimension). */
  async encode(values: Int8Array): Promise<Float32Array> {
    const faces = this.packetShape.reduce((rest, side) => rest / side, values.length);
    const packet = new Tensor("int8", values, [faces, ...this.packetShape]);
    const { signature } = await this.session.run({ packet });
    return signature?.data as Float32Array;
  }
}
