import { expose, proxy } from "../channel.js";
import { Engine } from "./engine.js";

async function load(...parameters: Parameters<typeof Engine.load>) {
  return proxy(await Engine.load(...parameters));
}

export type Load = typeof load;

expose(load);
