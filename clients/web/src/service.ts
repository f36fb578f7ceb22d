// A client of `pyprivface serve`. docs/service.md specifies the calls.
import { Capture, checkedDigest, type LoadOptions } from "./capture.js";
import { download } from "./download.js";
import { PrivFaceError } from "./errors.js";
import { Keyring } from "./keyring.js";
import type { PersonalKey } from "./personal-key.js";
import type { SealOptions, Signature } from "./signature.js";
import { requireSupport } from "./support.js";
import { toBase64 } from "./text.js";

export interface ServiceOptions {
  url: string | URL;
  /** A ticket from your back end, for one person. A kiosk or an admin's console gives its token. */
  token: string;
  /** The matcher's public key in hex. Without it, the service is asked. */
  publicKey?: string;
}

export interface Ticket {
  id: string;
  action: "enroll" | "verify";
  name: string;
  status: "pending" | "refused" | "accepted" | "expired";
}

export interface Person {
  name: string;
  signatures: number;
  expires: string | null;
  /** The ids of their personal keys, in hex. */
  keys: string[];
}

interface Verdict {
  accepted: boolean;
  name?: string;
}

export class Service {
  /** This browser's personal keys for the service. */
  readonly keyring: Keyring;
  readonly #base: URL;
  readonly #headers: Record<string, string>;
  #publicKey: string | undefined;

  constructor({ url, token, publicKey }: ServiceOptions) {
    requireSupport();
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new PrivFaceError("input", "Give a ticket from your back end, or a kiosk's token.");
    }
    const { origin, pathname } = new URL(url, document.baseURI);
    this.#base = new URL(`${pathname.replace(/\/+$/, "")}/v1/`, origin);
    this.#headers = { Authorization: `Bearer ${token.trim()}` };
    this.#publicKey = publicKey;
    this.keyring = new Keyring(this.#base.href);
  }

  /** Loads the service's release, if it is the pinned one. */
  async loadCapture(options: Omit<LoadOptions, "release" | "headers">): Promise<Capture> {
    const release = new URL(`release/${checkedDigest(options.digest)}/`, this.#base);
    return Capture.load({ ...options, release, headers: this.#headers });
  }

  /** What the ticket allows. */
  ticket(): Promise<Ticket> {
    return this.#call("ticket");
  }

  /** Enrols under a new personal key, which this browser keeps. */
  async enroll(name: string, signature: Signature): Promise<void> {
    await this.keyring.enroll(name, (key) =>
      this.#attempt("enroll", async (to) => ({
        name,
        sealed: [toBase64(await signature.seal({ ...to, key }))],
      })),
    );
  }

  /** Whether the service accepts the face. Your back end must ask the service, and not believe the page. */
  signIn(name: string, signature: Signature): Promise<boolean> {
    const sealed = async (to: SealOptions, key: PersonalKey) =>
      toBase64(await signature.seal({ ...to, key }));
    const accepts = async (path: string, fields: Fields) => (await this.#attempt(path, fields)).accepted;
    return this.keyring.signIn(name, {
      verify: (key) => accepts("verify", async (to) => ({ name, sealed: await sealed(to, key) })),
      renew: (key, successor) =>
        accepts("renew", async (to) => ({
          name,
          sealed: await sealed(to, key),
          new: [await sealed(to, successor)],
        })),
    });
  }

  /** For a kiosk: enrols a plain signature, which `checkIn` can find. */
  async enrollAtKiosk(name: string, signature: Signature): Promise<void> {
    await this.#attempt("enroll", async (to) => ({
      name,
      sealed: [toBase64(await signature.sealPlain(to))],
    }));
  }

  /** For a kiosk: sends a plain signature, and gives the member's name, or null for a stranger. */
  async checkIn(signature: Signature): Promise<string | null> {
    const verdict = await this.#attempt("identify", async (to) => ({
      sealed: toBase64(await signature.sealPlain(to)),
    }));
    return verdict.name ?? null;
  }

  /** For an admin: everyone who is enrolled. */
  async people(): Promise<Person[]> {
    const people: Person[] = [];
    for (;;) {
      const page = await this.#call<{ total: number; people: Person[] }>(
        `people?offset=${String(people.length)}`,
      );
      people.push(...page.people);
      if (!page.people.length || people.length >= page.total) return people;
    }
  }

  /** For an admin: erases the person at the service, and any key of theirs in this browser. */
  async forget(name: string): Promise<void> {
    await this.#call("people/forget", { name });
    await this.keyring.forget(name);
  }

  /** A call that is sealed to a fresh challenge. A page that slept meanwhile gets one more. */
  async #attempt(path: string, fields: Fields): Promise<Verdict> {
    const publicKey = (this.#publicKey ??= (await this.#call<{ hex: string }>("key")).hex);
    const once = async () => {
      const { challenge } = await this.#call<{ challenge: string }>("challenge", null);
      return this.#call<Verdict>(path, { challenge, ...(await fields({ publicKey, challenge })) });
    };
    return once().catch((error: unknown) => {
      if (error instanceof PrivFaceError && error.reason === "stale_challenge") return once();
      throw error;
    });
  }

  /** A GET without a body, and otherwise a POST. */
  async #call<T>(path: string, body?: object | null): Promise<T> {
    const request: RequestInit = { method: body === undefined ? "GET" : "POST", headers: this.#headers };
    if (body) {
      request.headers = { ...this.#headers, "Content-Type": "application/json" };
      request.body = JSON.stringify(body);
    }
    const answer = await download(new URL(path, this.#base), request);
    const parsed = parse(answer.body);
    if (answer.status < 300 && parsed) return parsed as T;
    // Only the service's own 4xx shows that the call changed nothing.
    if (answer.status < 500 && parsed?.error)
      throw new PrivFaceError("refused", parsed.message ?? "", parsed.error);
    throw new PrivFaceError(
      "network",
      `The service is not available (status ${String(answer.status)}). Try again in a moment.`,
    );
  }
}

/** A call's fields, apart from the challenge. */
type Fields = (to: SealOptions) => Promise<object>;

function parse(body: Uint8Array): { error?: string; message?: string } | null {
  try {
    return JSON.parse(new TextDecoder().decode(body)) as object | null;
  } catch {
    return null;
  }
}
