// What a ticket or a kiosk's token lets the element do.
import { PrivFaceError } from "../errors.js";
import type { Service } from "../service.js";
import type { Signature } from "../signature.js";

/** The `detail` of a `privface-result` event. */
export interface Result {
  action: "enroll" | "verify" | "identify";
  accepted: boolean;
  /** Null for a stranger at a kiosk. */
  name: string | null;
}

const STALE_PAGE = "This page has been used or has expired. Reload it.";

export type Errand = (signature: Signature) => Promise<Result>;

/** Fails before the camera opens if the errand cannot succeed. */
export async function personalErrand(service: Service): Promise<Errand> {
  const { action, name, status } = await service.ticket();
  if (status === "accepted") throw new PrivFaceError("refused", STALE_PAGE, "ticket_used");
  if (action === "verify") {
    await service.keyring.require(name);
    return async (signature) => ({ action, name, accepted: await service.signIn(name, signature) });
  }
  return async (signature) => {
    await service.enroll(name, signature);
    return { action, name, accepted: true };
  };
}

export function kioskErrand(service: Service, newcomer: string | null): Errand {
  return async (signature) => {
    if (newcomer !== null) {
      await service.enrollAtKiosk(newcomer, signature);
      return { action: "enroll", name: newcomer, accepted: true };
    }
    const name = await service.checkIn(signature);
    return { action: "identify", name, accepted: name !== null };
  };
}

export function describe({ action, accepted, name }: Result): string {
  if (!accepted || name === null)
    return "The face was not recognised. Face the camera in good light, and try again.";
  return { enroll: `${name} is enrolled.`, verify: `Signed in as ${name}.`, identify: `Welcome, ${name}.` }[
    action
  ];
}

/** The service explains a bad ticket to programmers. */
export function describeFailure({ reason, message }: PrivFaceError): string {
  return reason === "unauthorized" || reason === "ticket_used" ? STALE_PAGE : message;
}
