import "@pyprivface/web/element";

import { PrivFaceError, Service } from "@pyprivface/web";
import type { CaptureElement } from "@pyprivface/web/element";

import { backEnd, type Setup } from "./back-end.js";
import { byId } from "./dom.js";
import { showPeople } from "./people.js";
import { showTraffic } from "./traffic.js";

const ABOUT = {
  enroll: "This browser makes a key and keeps it. The service gets your signature only locked by that key.",
  verify:
    "It takes both your face and this browser's key. The service learns only how alike your captures are.",
  "kiosk-enroll":
    "A kiosk searches everyone, so it uses no personal key. Join under a name that is not taken.",
  identify: "No name is needed. The kiosk finds those who joined there, and nobody with a personal key.",
};
type Action = keyof typeof ABOUT;

const form = byId("form") as HTMLFormElement;
const name = byId("name") as HTMLInputElement;
const capture = document.querySelector("privface-capture") as CaptureElement;
let setup: Setup | undefined;
let ticketId: string | undefined;

const chosenAction = () => new FormData(form).get("action") as Action;

function setAttribute(attribute: string, value: string | undefined): void {
  if (value === undefined) capture.removeAttribute(attribute);
  else capture.setAttribute(attribute, value);
}

function followForm(): void {
  const action = chosenAction();
  const atKiosk = action === "kiosk-enroll" || action === "identify";
  byId("about").textContent = ABOUT[action];
  byId("name-row").hidden = name.disabled = action === "identify";
  byId("confirmation").textContent = "";
  setAttribute("kiosk-token", atKiosk ? setup?.kiosk_token : undefined);
  setAttribute("enroll", action === "kiosk-enroll" ? name.value.trim() : undefined);
  ticketId = undefined;
}

/** What a real back end does before it starts a session. */
async function confirm(): Promise<void> {
  if (!ticketId) return;
  byId("confirmation").textContent = await backEnd.result(ticketId).then(
    ({ status }) => `The site's back end asked the service, which says: ${status}.`,
    (error: unknown) => PrivFaceError.from(error).message,
  );
}

capture.getTicket = async () => {
  byId("confirmation").textContent = "";
  const { id, ticket } = await backEnd.ticket(chosenAction(), name.value.trim());
  ticketId = id;
  return ticket;
};
form.addEventListener("input", () => {
  capture.reset();
  followForm();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  void capture.start();
});
// On the way down to the element's buttons, so that a missing name stops them.
capture.addEventListener(
  "click",
  (event) => {
    if (!form.reportValidity()) event.stopPropagation();
  },
  { capture: true },
);

async function start(): Promise<void> {
  setup = await backEnd.setup();
  byId("faces").textContent = setup.faces;
  capture.setAttribute("digest", setup.digest);
  followForm();
  const admin = new Service({ url: "/", token: setup.admin_token });
  capture.addEventListener("privface-result", () => void Promise.all([confirm(), showPeople(admin)]));
  await showPeople(admin);
}

showTraffic(() => setup?.kiosk_token);
followForm();
start().catch((error: unknown) => {
  byId("people-status").textContent = PrivFaceError.from(error).message;
});
