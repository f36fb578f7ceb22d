// From a file or a bitmap to RGBA pixels, as a viewer shows them. Nothing else of a file goes further.
import { PrivFaceError } from "../errors.js";

const MAX_PIXELS = 178_956_970;
const TILE = 2048; // phones refuse a large canvas
const BACKDROP = "rgb(128 128 128)"; // what is transparent must not be captured

let context: OffscreenCanvasRenderingContext2D | null = null;

export async function decode(file: Blob): Promise<ImageBitmap> {
  try {
    // Python ignores colour profiles too, and both must cut the same crop.
    return await createImageBitmap(file, { colorSpaceConversion: "none" });
  } catch {
    throw new PrivFaceError(
      "unreadable_photo",
      "This file is damaged, or no photo that this browser can read. Use JPEG, PNG, WebP or AVIF.",
    );
  }
}

/** Copies the bitmap into the bytes that `room` gives for its size, and closes it. */
export function copyPixels(bitmap: ImageBitmap, room: (width: number, height: number) => Uint8Array): void {
  try {
    const { width, height } = bitmap;
    if (width * height > MAX_PIXELS) {
      throw new PrivFaceError("unreadable_photo", "The photo has over 178 megapixels. Scale it down first.");
    }
    const pixels = room(width, height);
    for (let top = 0; top < height; top += TILE) {
      for (let left = 0; left < width; left += TILE) {
        const tile = readTile(bitmap, left, top);
        const rowBytes = 4 * tile.width;
        for (let row = 0; row < tile.height; row++) {
          pixels.set(
            tile.data.subarray(row * rowBytes, (row + 1) * rowBytes),
            4 * ((top + row) * width + left),
          );
        }
      }
    }
  } finally {
    bitmap.close();
  }
}

/** Leaves no picture in the canvas. */
export function forgetPixels(): void {
  if (context) context.canvas.width = 0;
}

function readTile(bitmap: ImageBitmap, left: number, top: number): ImageData {
  const width = Math.min(TILE, bitmap.width - left);
  const height = Math.min(TILE, bitmap.height - top);
  context ??= new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!context) throw new PrivFaceError("unsupported", "This browser gives no canvas. Use another one.");
  if (context.canvas.width !== width) context.canvas.width = width;
  if (context.canvas.height !== height) context.canvas.height = height;
  context.fillStyle = BACKDROP;
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, -left, -top);
  return context.getImageData(0, 0, width, height);
}
