// For tests/clients to compare with Python: the built package, and the insides of its worker.
import type { Bytes } from "../src/download.js";
import type { Choice } from "../src/guidance.js";
import type * as Package from "../src/index.js";
import { wrap } from "../src/personal-key.js";
import { Meter } from "../src/progress.js";
import { fromHex, toHex } from "../src/text.js";
import { loadCore } from "../src/worker/core.js";
import { configureRuntime, Encoder } from "../src/worker/networks.js";
import { decode } from "../src/worker/photo.js";
import { Pipeline } from "../src/worker/pipeline.js";
import { fetchRelease } from "../src/worker/release.js";
import { sealLocked, sealPlain, sodiumReady } from "../src/worker/sealing.js";

const bytesOf = (hex: string) => fromHex(hex) as Bytes;
const hexOf = (array: ArrayBufferView) => toHex(new Uint8Array(array.buffer));
const get = async (url: string) => new Uint8Array(await (await fetch(url)).arrayBuffer());

/** Bytes go in and out as hex. */
async function openProbe(digest: string) {
  const url = new URL("release/", location.href).href;
  const { Capture } = (await import(new URL("dist/index.js", location.href).href)) as typeof Package;
  const capture = await Capture.load({ release: url, digest });
  const take = (file: string) => capture.take(new Blob([bytesOf(file)]));
  const core = await loadCore(await get("dist/core.wasm"));
  configureRuntime(await get("dist/runtime.wasm"));
  await sodiumReady;
  const release = await fetchRelease({ url, digest, headers: {} }, new Meter(0, () => undefined));
  const pipeline = await Pipeline.open(core, release);

  return {
    async sealed(file: string, publicKey: string, challenge: string, secret?: string) {
      const signature = await take(file);
      const to = { publicKey, challenge: bytesOf(challenge) };
      const key = secret && (await wrap(bytesOf(secret)));
      return toHex(await (key ? signature.seal({ ...to, key }) : signature.sealPlain(to)));
    },

    refusal: (file: string) =>
      take(file).then(
        () => null,
        (error: unknown) => (error as Package.PrivFaceError).reason ?? (error as Package.PrivFaceError).code,
      ),

    async look(file: string, face: Choice) {
      const scene = new core.Scene(core.Choice[face], 1);
      const guidance = await pipeline.look(scene, await decode(new Blob([bytesOf(file)])));
      const crop = toHex(scene.takeCrops());
      scene.delete();
      return { ...guidance, crop };
    },

    /** With `entropy` in place of what the browser would give. */
    protect(profile: string, crops: string, entropy?: string) {
      if (entropy) {
        const getRandomValues = (view: Uint8Array) => {
          view.set(bytesOf(entropy));
          Reflect.deleteProperty(crypto, "getRandomValues");
          return view;
        };
        Object.assign(crypto, { getRandomValues });
      }
      return hexOf(new core.Mechanism(bytesOf(profile)).protect(bytesOf(crops)));
    },

    async encode(values: string) {
      const encoder = await Encoder.open(release.files["encoder.onnx"]);
      return hexOf(await encoder.encode(new Int8Array(bytesOf(values).buffer)));
    },

    saysTooLittle: async (crops: string) => !(await pipeline.signature(bytesOf(crops))),

    lock: (secret: string, vector: number[]) => hexOf(core.lock(bytesOf(secret), Float32Array.from(vector))),

    /** Pools the frames, whatever their cosines. */
    seal(frames: number[][], fingerprint: string, publicKey: string, challenge: string, secret?: string) {
      const rules = new core.SignatureRules(frames.flat().length / frames.length, [], [-1], [0]);
      const pooled = rules.pool(Float32Array.from(frames.flat()));
      if (!pooled) throw new Error("These are no unit vectors.");
      const signature = { ...pooled, fingerprint: bytesOf(fingerprint) };
      const to = { publicKey: bytesOf(publicKey), challenge: bytesOf(challenge) };
      return toHex(
        secret ? sealLocked(core, signature, to, bytesOf(secret)) : sealPlain(core, signature, to),
      );
    },
  };
}

Object.assign(globalThis, { openProbe });
