// A personal key at rest: its secret, encrypted by a key that the browser never gives out.
import type { Bytes } from "./download.js";
import { PrivFaceError } from "./errors.js";

const SECRET_BYTES = 32;
const NONCE_BYTES = 12;

/** For one person at one service. IndexedDB can store it, and a `Keyring` does. */
export interface PersonalKey {
  readonly wrapper: CryptoKey;
  readonly nonce: Bytes;
  readonly wrapped: ArrayBuffer;
}

export function generatePersonalKey(): Promise<PersonalKey> {
  return wrap(crypto.getRandomValues(new Uint8Array(SECRET_BYTES)));
}

/** Wipes the secret. */
export async function wrap(secret: Bytes): Promise<PersonalKey> {
  const extractable = false;
  const wrapper = await crypto.subtle.generateKey({ name: "AES-GCM", length: 256 }, extractable, [
    "encrypt",
    "decrypt",
  ]);
  const nonce = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const wrapped = await crypto.subtle.encrypt({ name: "AES-GCM", iv: nonce }, wrapper, secret);
  secret.fill(0);
  return { wrapper, nonce, wrapped };
}

/** The caller wipes the secret. */
export async function unwrap(key: PersonalKey): Promise<Bytes> {
  try {
    return new Uint8Array(
      await crypto.subtle.decrypt({ name: "AES-GCM", iv: key.nonce }, key.wrapper, key.wrapped),
    );
  } catch {
    throw lostKey();
  }
}

export function lostKey(): PrivFaceError {
  return new PrivFaceError(
    "lost_key",
    "This browser holds no key for this name: it was enrolled elsewhere, or the site's data was cleared. " +
      "Use the device that enrolled it, or sign in another way and enrol again.",
  );
}
