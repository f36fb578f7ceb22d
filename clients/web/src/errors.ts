/** Why something failed, as a word for programs. docs/browser.md gives the way on from each. */
export type ErrorCode =
  | "unsupported"
  | "no_camera"
  | "camera_denied"
  | "camera_busy"
  | "network"
  | "release"
  | "unreadable_photo"
  | "poor_photo"
  | "lost_key"
  | "storage"
  | "refused"
  | "input"
  | "cancelled"
  | "internal";

/** Every expected failure. Its message gives the cause and the remedy, and can be shown as it is. */
export class PrivFaceError extends Error {
  override readonly name = "PrivFaceError";

  /** `reason` narrows the code: a face's problem for `poor_photo`, and the service's word for `refused`. */
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly reason?: string,
  ) {
    super(message);
  }

  static from(error: unknown): PrivFaceError {
    if (error instanceof PrivFaceError) return error;
    const cause = error instanceof Error ? error.message : String(error);
    return new PrivFaceError("internal", `Something went wrong (${cause}). Reload the page and try again.`);
  }
}

export function cancelled(): PrivFaceError {
  return new PrivFaceError("cancelled", "This was cancelled. Start again when you are ready.");
}

/** `work`, unless the signal comes first. */
export function unlessCancelled<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stop = () => {
      reject(signal.reason instanceof PrivFaceError ? signal.reason : cancelled());
    };
    if (signal.aborted) stop();
    signal.addEventListener("abort", stop);
    work.then(resolve, reject).finally(() => {
      signal.removeEventListener("abort", stop);
    });
  });
}
