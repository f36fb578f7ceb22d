// Getting a release's files: from the cache or the network, and in both cases checked against the pinned digest.
import { download, type Bytes } from "../download.js";
import { PrivFaceError } from "../errors.js";
import { toHex } from "../text.js";
import type { Meter } from "../progress.js";

const FORMAT = 1;
const MANIFEST = "manifest.json";
const NEEDED = ["capture.profile", "detector.onnx", "encoder.onnx", "thresholds.json"] as const;
export const RELEASE_FILES = NEEDED.length + 1;

export interface ReleaseAddress {
  /** Of the folder, with a closing slash. */
  url: string;
  digest: string;
  headers: Record<string, string>;
}

export interface Release {
  /** Of a signature. */
  dimension: number;
  files: Record<(typeof NEEDED)[number], Bytes>;
  /** The SHA-256 of each file, in hex. */
  digests: Record<(typeof NEEDED)[number], string>;
}

export async function fetchRelease(address: ReleaseAddress, meter: Meter): Promise<Release> {
  // The cache only saves time: a private window may have none, and a full disk may refuse a file.
  const cache = await openCache("pyprivface");
  const placeOf = (digest: string) => new URL(`/${digest}`, location.origin).href;

  async function fetchChecked(name: string, digest: string): Promise<Bytes> {
    const onBytes = meter.add();
    const cached = await readCached(cache, placeOf(digest));
    if (cached && (await sha256(cached)) === digest) {
      onBytes(cached.length, cached.length);
      return cached;
    }
    // Past the HTTP cache, which may hold an earlier release's file under the same name.
    const request: RequestInit = { headers: address.headers, cache: "no-store" };
    const { status, body } = await download(new URL(name, address.url), request, onBytes);
    if (status !== 200) throw notServed(name, status);
    if ((await sha256(body)) !== digest) throw notPinned(name);
    await cache?.put(placeOf(digest), new Response(body)).catch(() => undefined);
    return body;
  }

  const { dimension, digests } = readManifest(await fetchChecked(MANIFEST, address.digest));
  const files = await Promise.all(
    NEEDED.map(async (name) => [name, await fetchChecked(name, digests[name])]),
  );
  const wanted = [address.digest, ...Object.values(digests)].map(placeOf);
  await dropOthers(cache, wanted).catch(() => undefined);
  return { dimension, digests, files: Object.fromEntries(files) as Release["files"] };
}

function readManifest(manifest: Bytes): Omit<Release, "files"> {
  const { format, dimension, files } = JSON.parse(new TextDecoder().decode(manifest)) as {
    format?: number;
    dimension: number;
    files?: Partial<Release["digests"]>;
  };
  if (format !== FORMAT) {
    throw new PrivFaceError("release", `The release has format ${String(format)}. Upgrade @pyprivface/web.`);
  }
  const missing = NEEDED.find((name) => !files?.[name]);
  if (missing) {
    throw new PrivFaceError(
      "release",
      `The release has no ${missing}. Use a full one, not a client-only one.`,
    );
  }
  return { dimension, digests: files as Release["digests"] };
}

async function sha256(bytes: Bytes): Promise<string> {
  return toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
}

async function openCache(name: string): Promise<Cache | undefined> {
  try {
    return await caches.open(name);
  } catch {
    return undefined;
  }
}

async function readCached(cache: Cache | undefined, place: string): Promise<Bytes | undefined> {
  try {
    const found = await cache?.match(place);
    return found && new Uint8Array(await found.arrayBuffer());
  } catch {
    return undefined;
  }
}

async function dropOthers(cache: Cache | undefined, wanted: string[]): Promise<void> {
  for (const request of (await cache?.keys()) ?? []) {
    if (!wanted.includes(request.url)) await cache?.delete(request);
  }
}

function notServed(name: string, status: number): PrivFaceError {
  const answer = `The server answered ${String(status)} for the release's ${name}.`;
  return status >= 500
    ? new PrivFaceError("network", `${answer} Try again in a moment.`)
    : new PrivFaceError(
        "release",
        `${answer} Reload the page. If that does not help, tell the site's owner.`,
      );
}

function notPinned(name: string): PrivFaceError {
  return new PrivFaceError(
    "release",
    `The server's ${name} is not that of the pinned release, so it was not used. Reload the page. If that ` +
      "does not help, tell the site's owner.",
  );
}
