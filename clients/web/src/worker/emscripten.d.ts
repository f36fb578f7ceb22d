declare module "#core" {
  export default function instantiate(options: { wasmBinary: Uint8Array }): Promise<unknown>;
}
