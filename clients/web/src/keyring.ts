// The personal keys that this browser holds for one service, and their renewal.
import { createStore, del, get, set, type UseStore } from "idb-keyval";

import { PrivFaceError } from "./errors.js";
import { generatePersonalKey, lostKey, unwrap, type PersonalKey } from "./personal-key.js";

/** Captures under one key. About ten thousand begin to show the shape of a person's scatter. */
const RENEW_AFTER = 100;

/**
 * `offered` is a new key that the service may or may not have taken. It is stored before it is sent, and
 * stays until an answer settles which key works, so that no lost answer can lock the person out.
 */
interface Entry {
  current?: PersonalKey;
  offered?: PersonalKey;
  captures: number;
}

/** Each resolves to whether the service accepted the face. */
export interface SignInCalls {
  verify(key: PersonalKey): Promise<boolean>;
  renew(key: PersonalKey, successor: PersonalKey): Promise<boolean>;
}

export class Keyring {
  readonly #service: string;
  #store: UseStore | undefined;

  /** `service` is any text that names it, such as its address. No key serves two. */
  constructor(service: string) {
    this.#service = service;
  }

  /** Throws `lost_key` unless a sign-in has a key to try, so that nobody is photographed in vain. */
  async require(name: string): Promise<void> {
    await this.#usable(name);
  }

  /** `send` enrols under the new key. An earlier key is replaced only once it has succeeded. */
  enroll<T>(name: string, send: (key: PersonalKey) => Promise<T>): Promise<T> {
    return this.#inTurn(name, async () => {
      const before = await this.#read(name);
      const offered = before.offered ?? (await generatePersonalKey());
      await this.#write(name, { ...before, offered });
      const answer = await send(offered).catch(async (error: unknown) => {
        if (error instanceof PrivFaceError && error.code === "refused") await this.#write(name, before);
        throw error;
      });
      await this.#write(name, { current: offered, captures: 1 });
      askToPersist();
      return answer;
    });
  }

  /** Signs in, and renews the key with the same capture when that is due. */
  signIn(name: string, calls: SignInCalls): Promise<boolean> {
    return this.#inTurn(name, async () => {
      const before = await this.#usable(name);
      const counted = { ...before, captures: before.captures + 1 };
      await this.#write(name, counted);
      const { current, offered } = before;
      if (offered && (await calls.verify(offered))) return this.#settle(name, offered);
      if (!current) return false;
      if (!offered && before.captures < RENEW_AFTER) return calls.verify(current);

      const successor = offered ?? (await generatePersonalKey());
      await this.#write(name, { ...counted, offered: successor });
      if (await calls.renew(current, successor)) return this.#settle(name, successor);
      await this.#write(name, counted);
      return false;
    });
  }

  /** Erases this browser's keys for the name. The service's signatures are of no use without them. */
  forget(name: string): Promise<void> {
    return this.#inTurn(name, () => this.#stored((store) => del(this.#place(name), store)));
  }

  async #settle(name: string, key: PersonalKey): Promise<true> {
    await this.#write(name, { current: key, captures: 1 });
    return true;
  }

  async #usable(name: string): Promise<Entry> {
    const entry = await this.#read(name);
    if (!entry.current && !entry.offered) throw lostKey();
    return entry;
  }

  async #read(name: string): Promise<Entry> {
    const entry = await this.#stored((store) => get<Entry>(this.#place(name), store));
    return {
      current: await ifIntact(entry?.current),
      offered: await ifIntact(entry?.offered),
      captures: entry?.captures ?? 0,
    };
  }

  #write(name: string, entry: Entry): Promise<void> {
    const place = this.#place(name);
    return this.#stored((store) =>
      (entry.current ?? entry.offered) ? set(place, entry, store) : del(place, store),
    );
  }

  async #stored<T>(use: (store: UseStore) => Promise<T>): Promise<T> {
    try {
      return await use((this.#store ??= createStore("pyprivface", "personal keys")));
    } catch {
      this.#store = undefined;
      throw new PrivFaceError(
        "storage",
        "This browser does not let the page keep a key. Allow it to store site data, and try again.",
      );
    }
  }

  /** Two tabs must not renew one key at once. */
  async #inTurn<T>(name: string, work: () => Promise<T>): Promise<T> {
    return await navigator.locks.request(`pyprivface ${this.#place(name)}`, work);
  }

  #place(name: string): string {
    return JSON.stringify([this.#service, name.normalize("NFC").trim()]);
  }
}

async function ifIntact(key: PersonalKey | undefined): Promise<PersonalKey | undefined> {
  try {
    if (key) (await unwrap(key)).fill(0);
    return key;
  } catch {
    return undefined;
  }
}

/** Or the browser may clear the key when the disk runs low. It is free to say no. */
function askToPersist(): void {
  if (Reflect.has(navigator, "storage")) navigator.storage.persist().catch(() => undefined);
}
