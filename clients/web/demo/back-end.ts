// Calls to the demo's own back end, pyprivface/web_demo.py, which stands for your site's.
import { PrivFaceError } from "@pyprivface/web";

/** A real site puts the digest in its page, and gives these tokens only to its kiosks and admins. */
export interface Setup {
  digest: string;
  faces: string;
  kiosk_token: string;
  admin_token: string;
}

async function post<T>(path: string, body: object): Promise<T> {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`demo/${path}`, request).catch(() => {
    throw new PrivFaceError(
      "network",
      "The demo cannot be reached. Check that it still runs, and try again.",
    );
  });
  const answer = (await response.json()) as T & { message: string };
  if (!response.ok) throw new PrivFaceError("refused", answer.message);
  return answer;
}

export const backEnd = {
  setup: () => post<Setup>("setup", {}),
  ticket: (action: string, name: string) => post<{ id: string; ticket: string }>("ticket", { action, name }),
  result: (id: string) => post<{ status: string }>("result", { id }),
};
