// Pictures from the page, as bitmaps that can move to the worker.
import { PrivFaceError, unlessCancelled } from "./errors.js";

/** A hidden video presents no frames, though it has them. */
const POLL_MS = 100;

export async function bitmapOf(image: ImageBitmapSource): Promise<ImageBitmap> {
  try {
    if (image instanceof HTMLImageElement) await image.decode();
    return await createImageBitmap(image, { colorSpaceConversion: "none" });
  } catch {
    throw new PrivFaceError(
      "unreadable_photo",
      "This picture is empty or did not load. Load it, and try again.",
    );
  }
}

/** Plays the stream in `video`, until the result is called. */
export function show(stream: MediaStream, video: HTMLVideoElement): () => void {
  Object.assign(video, { muted: true, playsInline: true, autoplay: true, srcObject: stream });
  video.play().catch(() => undefined); // without frames, the capture runs out of time and says so
  return () => {
    if (video.srcObject === stream) video.srcObject = null;
  };
}

export function hasStopped(video: HTMLVideoElement): boolean {
  const source = video.srcObject;
  const streamEnded =
    source instanceof MediaStream && !source.getVideoTracks().some((track) => track.readyState === "live");
  return streamEnded || video.ended || video.error !== null;
}

/**
 * The newest frame, whenever the reader is ready for one, until `deadline` on the clock of `performance.now`.
 * A video that is paused or has ended gives its last.
 */
export async function* framesOf(
  video: HTMLVideoElement,
  deadline: number,
  signal: AbortSignal,
): AsyncGenerator<ImageBitmap> {
  let last: number | undefined;
  while (performance.now() < deadline) {
    // Asked for first, so that a frame which comes while the reader works is not waited for.
    const next = nextFrame(video);
    const showing = video.readyState >= video.HAVE_CURRENT_DATA && video.videoWidth > 0;
    const aboutToPlay = video.autoplay && !video.played.length;
    const over = hasStopped(video) || (showing && video.paused && !aboutToPlay);
    if (showing && video.currentTime !== last) {
      last = video.currentTime;
      yield await bitmapOf(video);
    }
    if (over) return;
    await unlessCancelled(next, signal);
  }
}

function nextFrame(video: HTMLVideoElement): Promise<void> {
  return new Promise((resolve) => {
    const announces = Reflect.has(video, "requestVideoFrameCallback");
    const done = () => {
      clearTimeout(timer);
      if (announces) video.cancelVideoFrameCallback(request);
      resolve();
    };
    const timer = setTimeout(done, announces ? POLL_MS : 1000 / 30);
    const request = announces ? video.requestVideoFrameCallback(done) : 0;
  });
}
