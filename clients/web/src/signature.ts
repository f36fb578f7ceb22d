import { PrivFaceError } from "./errors.js";
import type { PersonalKey } from "./personal-key.js";
import { fromHex } from "./text.js";
import type { PlainSignature, Recipient } from "./worker/sealing.js";

const PUBLIC_KEY_BYTES = 32;

export interface SealOptions {
  /** The matcher's: its 32 bytes, or those in hex. */
  publicKey: Uint8Array | string;
  /** From the matcher, for this one attempt. Text stands for its UTF-8 bytes. */
  challenge: Uint8Array | string;
}

/** @internal */
export interface Sealer {
  sealLocked(signature: PlainSignature, to: Recipient, key: PersonalKey): Promise<Uint8Array>;
  sealPlain(signature: PlainSignature, to: Recipient): Promise<Uint8Array>;
}

/** What a capture gives. Its values can be had only sealed. */
export class Signature {
  readonly #plain: PlainSignature;
  readonly #sealer: Sealer;

  /** @internal */
  constructor(plain: PlainSignature, sealer: Sealer) {
    this.#plain = plain;
    this.#sealer = sealer;
  }

  /** How many frames it is the mean of. */
  get frames(): number {
    return this.#plain.frames;
  }

  /** Locked and signed by the personal key, and encrypted to the matcher, who can neither draw nor link the face. */
  async seal(options: SealOptions & { key: PersonalKey }): Promise<Uint8Array> {
    if (!((options.key as Partial<PersonalKey> | undefined)?.wrapper instanceof CryptoKey)) {
      throw new PrivFaceError(
        "input",
        "Sealing needs a personal key, from a Keyring. A kiosk uses sealPlain.",
      );
    }
    return this.#sealer.sealLocked(this.#plain, recipient(options), options.key);
  }

  /** For a kiosk, whose matcher searches everyone. That matcher can link the person, and draw a look-alike. */
  async sealPlain(options: SealOptions): Promise<Uint8Array> {
    return this.#sealer.sealPlain(this.#plain, recipient(options));
  }
}

function recipient({ publicKey, challenge }: SealOptions): Recipient {
  const key =
    typeof publicKey === "string" && /^[0-9a-f]{64}$/i.test(publicKey) ? fromHex(publicKey) : publicKey;
  if (!(key instanceof Uint8Array) || key.length !== PUBLIC_KEY_BYTES) {
    throw new PrivFaceError(
      "input",
      "A public key is 32 bytes or 64 hex digits: bytes(key.public).hex() in Python.",
    );
  }
  const bytes = typeof challenge === "string" ? new TextEncoder().encode(challenge) : challenge;
  if (!(bytes instanceof Uint8Array)) {
    throw new PrivFaceError("input", "A challenge is text or a Uint8Array. Ask the matcher for one.");
  }
  return { publicKey: key, challenge: bytes };
}
