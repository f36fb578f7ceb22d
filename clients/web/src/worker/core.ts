// The types of what csrc/wasm binds, and its errors.
import instantiate from "#core";

import type { Bytes } from "../download.js";
import { PrivFaceError, type ErrorCode } from "../errors.js";
import type { Choice, Guidance } from "../guidance.js";

/** A view of the core's memory is good until the next call into the core. */
export interface Scene {
  room(width: number, height: number): Uint8Array;
  startPhoto(): void;
  startFrame(seconds: number): void;
  render(): { width: number; height: number; values: Float32Array } | null;
  see(outputs: Record<string, Float32Array>): void;
  finish(): Guidance;
  ready(): boolean;
  /** (N, 112, 112, 3), the best first. The scene keeps none. */
  takeCrops(): Bytes;
  delete(): void;
}

export interface Mechanism {
  /** (N, 112, 112, 3) -> (N, values), with fresh noise. */
  protect(crops: Bytes): Int8Array;
}

export interface Pooled {
  vector: Float32Array;
  frames: number;
  coherence: number;
}

export interface SignatureRules {
  /** (N, dimension), the best first. Null if all say too little. */
  pool(signatures: Float32Array): Pooled | null;
}

/** Of an envelope. `keyId` and `proof` are empty unless it is locked. */
export interface Contents {
  fingerprint: Uint8Array;
  challenge: Uint8Array;
  vector: Uint8Array;
  frames: number;
  coherence: number;
  keyId: Uint8Array;
  proof: Uint8Array;
}

export interface Core {
  Choice: Record<Choice, object>;
  Scene: new (choice: object, frames: number) => Scene;
  Mechanism: new (profile: Bytes) => Mechanism;
  SignatureRules: new (
    dimension: number,
    refusals: number[],
    cosines: number[],
    rates: number[],
  ) => SignatureRules;
  USUAL_FRAMES: number;
  FINGERPRINT_BYTES: number;
  SAYS_TOO_LITTLE_ADVICE: string;
  withoutShapes(model: Bytes): Bytes;
  requireSelfContained(model: Bytes, name: string): void;
  lock(secret: Uint8Array, vector: Float32Array): Float32Array;
  signingSeed(secret: Uint8Array): Bytes;
  bytesToSign(contents: Contents, matcherKey: Uint8Array): Bytes;
  pack(contents: Contents): Bytes;
  /** Runs `work`, and gives what the core throws in it this code. */
  explained<T>(code: ErrorCode, work: () => T | Promise<T>): Promise<T>;
}

interface Runtime {
  stackSave(): number;
  stackRestore(top: number): void;
  getCppExceptionThrownObjectFromWebAssemblyException(thrown: unknown): number;
  describe(address: number): { message: string; expected: boolean };
  decrementExceptionRefcount(thrown: unknown): void;
}

export async function loadCore(wasmBinary: Bytes): Promise<Core> {
  const core = (await instantiate({ wasmBinary })) as Core & Runtime;
  const emptyStack = core.stackSave();
  core.explained = async (code, work) => {
    try {
      return await work();
    } catch (thrown) {
      if (thrown instanceof Error) throw thrown; // a C++ exception is none
      core.stackRestore(emptyStack);
      const { message, expected } = core.describe(
        core.getCppExceptionThrownObjectFromWebAssemblyException(thrown),
      );
      core.decrementExceptionRefcount(thrown);
      throw expected ? new PrivFaceError(code, message) : new Error(message);
    }
  };
  return core;
}
