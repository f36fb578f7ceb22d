// Both ends of the worker's channel import this, so that an error crosses it with its code.
import { transferHandlers, type TransferHandler } from "comlink";

import { PrivFaceError } from "./errors.js";

type Failure = Pick<PrivFaceError, "code" | "message" | "reason">;

const standard = transferHandlers.get("throw") as TransferHandler<{ value: unknown }, unknown>;

const withCodes: TransferHandler<{ value: unknown }, Failure> = {
  canHandle: (value) => standard.canHandle(value),
  serialize({ value }) {
    const { code, message, reason } = PrivFaceError.from(value);
    return [{ code, message, reason }, []];
  },
  deserialize({ code, message, reason }) {
    throw new PrivFaceError(code, message, reason);
  },
};
transferHandlers.set("throw", withCodes);

export { expose, proxy, releaseProxy, transfer, wrap, type Remote } from "comlink";
