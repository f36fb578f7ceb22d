import { PrivFaceError } from "./errors.js";

export type Bytes = Uint8Array<ArrayBuffer>;

/** A connection that is silent for this long counts as lost. */
const PATIENCE_MS = 30_000;

export interface Answer {
  status: number;
  body: Bytes;
}

/** Told the bytes that have come, and how many the server announced, or 0. */
export type OnBytes = (loaded: number, announced: number) => void;

/** One request, read to its end. Every way in which it can break off becomes a `network` error. */
export async function download(url: URL, request: RequestInit = {}, onBytes?: OnBytes): Promise<Answer> {
  const watchdog = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      watchdog.abort();
    }, PATIENCE_MS);
  };
  try {
    heard();
    const response = await fetch(url, { ...request, signal: watchdog.signal });
    const announced = Number(response.headers.get("Content-Length"));
    const parts: Bytes[] = [];
    let loaded = 0;
    const reader = response.body?.getReader();
    for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
      heard();
      parts.push(part.value);
      loaded += part.value.length;
      onBytes?.(loaded, announced);
    }
    return { status: response.status, body: joined(parts, loaded) };
  } catch {
    throw new PrivFaceError("network", `${url.host} cannot be reached. Check the connection and try again.`);
  } finally {
    clearTimeout(timer);
  }
}

function joined(parts: Bytes[], size: number): Bytes {
  const whole = new Uint8Array(size);
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
