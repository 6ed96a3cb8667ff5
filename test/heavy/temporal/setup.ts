import { startTemporal } from "./servers.js";

export default async function setup({ provide }) {
  const { address, stop } = await startTemporal();
  provide("temporal", address);
  return stop;
}
