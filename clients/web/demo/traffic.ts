// Shows each call as `fetch` gets it, so that the list cannot leave anything out.
import { byId, make, note } from "./dom.js";

const LOCKED = "a locked signature: the service can neither draw nor link the face";
const PLAIN = "a plain signature: the service can link the person, and draw a look-alike";

export function showTraffic(kioskToken: () => string | undefined): void {
  const send = window.fetch.bind(window);
  window.fetch = async (input, options) => {
    const request = new Request(input, options);
    const fromKiosk = request.headers.get("Authorization") === `Bearer ${kioskToken() ?? ""}`;
    const body = await request.clone().text();
    byId("traffic").prepend(entry(request, body, fromKiosk ? PLAIN : LOCKED));
    return send(input, options);
  };
}

function entry(request: Request, body: string, sealedKind: string): HTMLElement {
  const { pathname, search } = new URL(request.url);
  const call = make("code", `${request.method} ${pathname}${search}`);
  if (!body) return make("li", call, " ", note("no body"));
  const fields = JSON.parse(body) as object;
  const size = `${new Blob([body]).size.toLocaleString("en")} bytes`;
  const holdsSignature = "sealed" in fields;
  const summary = make("summary", call, note(holdsSignature ? `${size}, with ${sealedKind}` : size));
  const details = make("details", summary, make("pre", JSON.stringify(fields, null, 2)));
  return make("li", details);
}
