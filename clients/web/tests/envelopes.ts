// Opens what the page sent with the matcher's secret key, by docs/formats.md alone.
import { readFileSync } from "node:fs";
import { join } from "node:path";

import type { Request } from "@playwright/test";
import sodium from "libsodium-wrappers";

import { STATE_FOLDER } from "./places.js";

export const PLAIN = 2;
export const POOLED = 3;
export const LOCKED = 4;
export const DIMENSION = 128;

const HEADER_BYTES = 28;

export interface Envelope {
  kind: number;
  challenge: string;
  payloadBytes: number;
  frames: number;
  vector: number[];
  keyId: string;
}

await sodium.ready;

/** Of every sealed field in the request's body. */
export function envelopesIn(request: Request): Envelope[] {
  const body = (request.postDataJSON() ?? {}) as Record<string, string | string[] | undefined>;
  return [body.sealed ?? [], body.new ?? []].flat().map(open);
}

function open(base64: string): Envelope {
  const line = readFileSync(join(STATE_FOLDER, "keys/matcher.key"), "utf8");
  const secret = Buffer.from(line.slice(line.indexOf(":") + 1), "hex").subarray(0, 32);
  const sealed = Buffer.from(base64, "base64");
  const bytes = Buffer.from(
    sodium.crypto_box_seal_open(sealed, sodium.crypto_scalarmult_base(secret), secret),
  );
  const kind = bytes.readUInt8(6);
  const payload = bytes.subarray(HEADER_BYTES + bytes.readUInt8(7));
  const vectorAt = kind === PLAIN ? 0 : 8;
  return {
    kind,
    challenge: bytes.subarray(HEADER_BYTES, -payload.length).toString(),
    payloadBytes: payload.length,
    frames: kind === PLAIN ? 1 : payload.readUInt32LE(),
    vector: Array.from({ length: DIMENSION }, (_, index) => payload.readFloatLE(vectorAt + 4 * index)),
    keyId: payload.subarray(vectorAt + 4 * DIMENSION, -64).toString("hex"),
  };
}

export function cosine(first: Envelope, second: Envelope): number {
  return first.vector.reduce((sum, value, index) => sum + value * (second.vector[index] ?? NaN), 0);
}
