import { expect, type Page, type Route } from "@playwright/test";

import type { PersonalKey } from "../src/index.js";
import { ADA, BEN, test } from "./demo-page.js";
import { envelopesIn } from "./envelopes.js";

/** Overwrites these fields of the only stored entry, and tells what a script can get from it. */
function storedEntry(page: Page, changes: object = {}) {
  return page.evaluate(async (changes) => {
    const result = <T>(request: IDBRequest<T>) =>
      new Promise<T>((resolve) => {
        request.onsuccess = () => {
          resolve(request.result);
        };
      });
    const database = await result(indexedDB.open("pyprivface"));
    const store = database.transaction("personal keys", "readwrite").objectStore("personal keys");
    const cursor = await result(store.openCursor());
    if (!cursor) throw new Error("No key is stored.");
    const entry = { ...cursor.value, ...changes } as { current: PersonalKey; offered?: PersonalKey };
    await result(cursor.update(entry));
    const exported = await crypto.subtle.exportKey("raw", entry.current.wrapper).then(Boolean, () => false);
    return { exported, offered: Boolean(entry.offered) };
  }, changes);
}

async function loseAnswer(route: Route): Promise<void> {
  await route.fetch();
  await route.abort();
}

let name: string;

// Through an enrolment whose answer never arrives.
test.beforeEach(async ({ demo }, { line }) => {
  name = `Fay ${String(line)}`;
  await demo.page.route("**/v1/enroll", loseAnswer, { times: 1 });
  await demo.byPhoto("Enrol", name, ADA.first);
  await demo.says("Check the connection");
  await demo.byPhoto("Sign in", name, ADA.later);
  await demo.says("Signed in");
});

test("a key cannot be exported, outlasts a refused enrolment, and is missed if damaged", async ({
  demo,
  page,
}) => {
  await demo.byPhoto("Enrol", name, BEN.first);
  await demo.says(/taken|enrolled already|refused/);
  expect(await storedEntry(page)).toEqual({ exported: false, offered: false });
  await demo.byPhoto("Sign in", name, ADA.later);
  await demo.says("Signed in");

  await storedEntry(page, { current: { wrapped: [] } });
  await demo.byCamera("Sign in", name, ADA.later);
  await demo.says(/holds no key.*enrol again/);
  expect(await demo.cameraStates()).toEqual([]);
});

test("a much used key is renewed, but not by a stranger, and no lost message locks anyone out", async ({
  demo,
  page,
}) => {
  const signIn = async (face: string, outcome: string) => {
    await demo.byPhoto("Sign in", name, face);
    await demo.says(outcome);
  };
  const keyInUse = async () => {
    await signIn(ADA.later, "Signed in");
    return demo.sent("/v1/verify").flatMap(envelopesIn).at(-1)?.keyId;
  };
  const first = await keyInUse();

  await storedEntry(page, { captures: 100 });
  await signIn(BEN.first, "not recognised");
  await page.route("**/v1/renew", (route) => route.abort(), { times: 1 });
  await signIn(ADA.later, "Check the connection");
  await signIn(ADA.later, "Signed in");
  const second = await keyInUse();

  await storedEntry(page, { captures: 100 });
  await page.route("**/v1/renew", loseAnswer, { times: 1 });
  await signIn(ADA.later, "Check the connection");
  const third = await keyInUse();

  expect(new Set([first, second, third]).size).toBe(3);
  expect(await storedEntry(page)).toMatchObject({ offered: false });
});
