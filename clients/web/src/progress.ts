import type { OnBytes } from "./download.js";

/** In bytes. `total` is 0 until every file's size is known. */
export interface Progress {
  loaded: number;
  total: number;
}

/** The progress of a known number of downloads together. */
export class Meter {
  readonly #files: Progress[] = [];

  constructor(
    private readonly expected: number,
    private readonly report: (progress: Progress) => void,
  ) {}

  add(): OnBytes {
    const file = { loaded: 0, total: 0 };
    this.#files.push(file);
    return (loaded, announced) => {
      file.loaded = loaded;
      file.total = Math.max(loaded, announced); // a compressed answer announces less than it holds
      const known = this.#files.filter(({ total }) => total > 0).length === this.expected;
      this.report({ loaded: this.#sum("loaded"), total: known ? this.#sum("total") : 0 });
    };
  }

  #sum(field: keyof Progress): number {
    return this.#files.reduce((sum, file) => sum + file[field], 0);
  }
}
