import { readOptions } from "./options.js";
import { takeSamples } from "./rounds.js";
import { Runner } from "./runner.js";
import { startServer } from "./server/client.js";

const options = readOptions(process.argv.slice(2), process.env.INIT_CWD ?? process.cwd());
const server = await startServer();
await takeSamples(new Runner(server, [...options.nodeFlags, options.covey]), options, 500_000);
server.stop();
