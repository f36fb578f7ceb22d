import { PrivFaceError, unlessCancelled } from "./errors.js";

const FRONT_CAMERA = { facingMode: "user", width: 640, height: 480, frameRate: 30 };

/** Asks for the front camera. If the person answers after the signal has come, it stops again at once. */
export async function openCamera(signal?: AbortSignal): Promise<MediaStream> {
  const asking = ask();
  try {
    return await unlessCancelled(asking, signal);
  } catch (error) {
    asking.then(stopCamera, () => undefined);
    throw error;
  }
}

export function stopCamera(stream: MediaStream): void {
  for (const track of stream.getTracks()) track.stop();
}

async function ask(): Promise<MediaStream> {
  try {
    return await navigator.mediaDevices.getUserMedia({ video: FRONT_CAMERA, audio: false });
  } catch (error) {
    throw explained(error);
  }
}

function explained(error: unknown): PrivFaceError {
  switch (error instanceof Error && error.name) {
    case "NotAllowedError":
    case "SecurityError":
      return new PrivFaceError(
        "camera_denied",
        "This page may not use the camera. Allow it in the browser's site settings and try again.",
      );
    case "NotReadableError":
    case "AbortError":
      return new PrivFaceError(
        "camera_busy",
        "The camera did not start. Close other programs that use it, and try again.",
      );
    default:
      return new PrivFaceError("no_camera", "No camera was found. Connect one and try again.");
  }
}
