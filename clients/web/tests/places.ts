import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

export const PACKAGE = resolve(import.meta.dirname, "..");
export const SCRATCH = join(PACKAGE, "build/tests");
export const CAMERA_FILE = join(SCRATCH, "camera.y4m");
export const STATE_FOLDER = join(SCRATCH, "state");
/** As `pyprivface demo` leaves it. It is made once if it is missing. */
export const DEMO_FOLDER = process.env.PYPRIVFACE_DEMO ?? join(PACKAGE, "build/samples");

export const photo = (name: string) => join(DEMO_FOLDER, "faces", `${name}.png`);

/** Undefined stands for Playwright's own. */
export function chromiumPath(): string | undefined {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return (
    process.env.PYPRIVFACE_CHROMIUM ?? folders.map((folder) => join(folder, "chromium")).find(existsSync)
  );
}
