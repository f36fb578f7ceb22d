// node encode.mjs RELEASE VALUES: prints the signature of one packet's raw int8 values.
// In a browser, fetch the two files instead; the rest is the same.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const [release, file] = process.argv.slice(2);
const values = Int8Array.from(readFileSync(file));

const session = await ort.InferenceSession.create(readFileSync(`${release}/encoder.onnx`));
const shape = [1, ...session.inputMetadata[0].shape.slice(1)];
const { signature } = await session.run({ packet: new ort.Tensor("int8", values, shape) });
console.log(JSON.stringify(Array.from(signature.data)));
