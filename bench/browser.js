// The page of browser.py.
import { Capture, Keyring } from "./dist/index.js";
import * as faceapi from "./node_modules/@vladmandic/face-api/dist/face-api.esm.js";

const WARM_UP_ROUNDS = 5;
const MOST_FRAMES = 16; // so that a visit lasts as long as it can: a second

let capture, sealing;

async function load(digest, publicKey) {
  capture = await Capture.load({ release: "release", digest });
  const key = await new Keyring("bench").enroll("Ada", async (made) => made);
  sealing = { publicKey, challenge: "hi", key };

  // The page is not isolated, so the peer has one thread too.
  faceapi.tf.setWasmPaths("node_modules/@tensorflow/tfjs-backend-wasm/dist/");
  await faceapi.tf.setBackend("wasm");
  if (faceapi.tf.getBackend() !== "wasm" || !faceapi.tf.env().get("WASM_HAS_SIMD_SUPPORT")) {
    throw new Error("The peer is not on WebAssembly with SIMD.");
  }
  const nets = ["ssdMobilenetv1", "tinyFaceDetector", "faceLandmark68Net", "faceRecognitionNet"];
  for (const net of nets) await faceapi.nets[net].load("node_modules/@vladmandic/face-api/model");
}

async function withCamera(use) {
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } });
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true });
  document.body.append(video);
  await video.play();
  try {
    return await use(video);
  } finally {
    stream.getTracks()[0].stop();
    video.remove();
  }
}

/** Frames a second, from the first guidance of each visit to its last. Encoding lies between visits. */
function guidance(seconds) {
  return withCamera(async (video) => {
    const total = { guided: 0, camera: 0, seconds: 0 };
    while (total.seconds < seconds) {
      const moments = [];
      const onGuidance = () =>
        moments.push({ at: performance.now(), frames: video.getVideoPlaybackQuality().totalVideoFrames });
      await capture.take(video, { onGuidance, frames: MOST_FRAMES, timeout: seconds }).catch((error) => {
        if (error.code !== "poor_photo") throw error;
      });
      total.guided += moments.length - 1;
      total.camera += moments.at(-1).frames - moments[0].frames;
      total.seconds += (moments.at(-1).at - moments[0].at) / 1000;
    }
    return { guided: total.guided / total.seconds, camera: total.camera / total.seconds };
  });
}

async function describe(canvas, detector, mirror) {
  const found = await faceapi.detectSingleFace(canvas, detector).withFaceLandmarks().withFaceDescriptor();
  if (!found) throw new Error("The peer found no face.");
  if (mirror) {
    const [face] = await faceapi.extractFaces(canvas, [found.landmarks.align(null, { useDlibAlignment: true })]);
    const context = face.getContext("2d");
    context.scale(-1, 1);
    context.drawImage(face, -face.width, 0);
    await faceapi.computeFaceDescriptor(face);
  }
}

/** Milliseconds of each contender, which take turns on one frame that neither has followed. */
async function frame(rounds, mirror) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
  await withCamera((video) => canvas.getContext("2d", { willReadFrequently: true }).drawImage(video, 0, 0));
  const contenders = {
    "pyprivface, to a locked and sealed signature": async () => (await capture.take(canvas)).seal(sealing),
    "face-api, with its default detector (SSD)": () => describe(canvas, undefined, mirror),
    "face-api, with its tiny detector": () => describe(canvas, new faceapi.TinyFaceDetectorOptions(), mirror),
  };
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    for (const [name, run] of Object.entries(contenders)) {
      const start = performance.now();
      await run();
      if (round >= 0) times[name].push(performance.now() - start);
    }
  }
  return times;
}

globalThis.bench = { load, guidance, frame };
