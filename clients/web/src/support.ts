import { PrivFaceError } from "./errors.js";

// The smallest module with a SIMD instruction: (func (result v128) (i8x16.popcnt (i8x16.splat (i32.const 0)))).
const SIMD_MODULE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 10, 1, 8, 0, 65, 0, 253, 15, 253, 98,
  11,
];
const FEATURES = ["WebAssembly", "Worker", "OffscreenCanvas", "createImageBitmap"];

/** Throws `unsupported` unless this browser can capture, so that a page can offer another way at once. */
export function requireSupport(): void {
  if (!globalThis.isSecureContext) {
    throw new PrivFaceError(
      "unsupported",
      "Face capture needs a secure page. Open this one by an https:// address, or on localhost.",
    );
  }
  const usable =
    FEATURES.every((name) => Reflect.get(globalThis, name)) &&
    Reflect.has(WebAssembly, "Tag") &&
    WebAssembly.validate(Uint8Array.from(SIMD_MODULE));
  if (!usable) {
    throw new PrivFaceError(
      "unsupported",
      "This browser is too old for face capture, or has WebAssembly turned off. Update it, or use a recent " +
        "Chrome, Edge, Firefox or Safari.",
    );
  }
}
