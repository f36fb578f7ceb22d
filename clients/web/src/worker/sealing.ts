// Locking, signing and sealing a signature. docs/formats.md specifies the bytes.
import sodium from "libsodium-wrappers";

import { PrivFaceError } from "../errors.js";
import type { Contents, Core, Pooled } from "./core.js";

export interface PlainSignature extends Pooled {
  fingerprint: Uint8Array;
}

export interface Recipient {
  /** The matcher's X25519 key. */
  publicKey: Uint8Array;
  challenge: Uint8Array;
}

const NOTHING = new Uint8Array();

export const sodiumReady = sodium.ready;

export function sealPlain(core: Core, signature: PlainSignature, to: Recipient): Uint8Array {
  return sealed(core.pack(contentsOf(signature, to)), to);
}

export function sealLocked(
  core: Core,
  signature: PlainSignature,
  to: Recipient,
  secret: Uint8Array,
): Uint8Array {
  const locked = { ...signature, vector: core.lock(secret, signature.vector) };
  const seed = core.signingSeed(secret);
  const signer = sodium.crypto_sign_seed_keypair(seed);
  try {
    const contents = { ...contentsOf(locked, to), keyId: signer.publicKey };
    const proof = sodium.crypto_sign_detached(core.bytesToSign(contents, to.publicKey), signer.privateKey);
    return sealed(core.pack({ ...contents, proof }), to);
  } finally {
    seed.fill(0);
    signer.privateKey.fill(0);
  }
}

function contentsOf(
  { fingerprint, vector, frames, coherence }: PlainSignature,
  { challenge }: Recipient,
): Contents {
  const bytes = new Uint8Array(vector.buffer, vector.byteOffset, vector.byteLength);
  return { fingerprint, challenge, vector: bytes, frames, coherence, keyId: NOTHING, proof: NOTHING };
}

function sealed(envelope: Uint8Array, to: Recipient): Uint8Array {
  try {
    return sodium.crypto_box_seal(envelope, to.publicKey);
  } catch {
    throw new PrivFaceError("input", "This public key is not a usable one. Copy it again from the matcher.");
  }
}
