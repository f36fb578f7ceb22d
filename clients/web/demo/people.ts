// The admin's list.
import { PrivFaceError, type Person, type Service } from "@pyprivface/web";

import { byId, make, note } from "./dom.js";

export async function showPeople(admin: Service, news = ""): Promise<void> {
  try {
    const people = await admin.people();
    byId("people").replaceChildren(...people.map((person) => row(admin, person)));
    byId("people-status").textContent = news || (people.length ? "" : "Nobody is enrolled yet.");
  } catch (error) {
    byId("people-status").textContent = PrivFaceError.from(error).message;
  }
}

function row(admin: Service, { name, keys }: Person): HTMLElement {
  const button = make("button", "Forget");
  button.setAttribute("aria-label", `Forget ${name}`);
  button.addEventListener("click", () => void forget(admin, name));
  return make("li", make("span", make("bdi", name), note(keys.length ? "personal key" : "kiosk")), button);
}

async function forget(admin: Service, name: string): Promise<void> {
  const news = await admin.forget(name).then(
    () => `${name} is forgotten.`,
    (error: unknown) => PrivFaceError.from(error).message,
  );
  byId("people-title").focus(); // the button is about to go
  await showPeople(admin, news);
}
