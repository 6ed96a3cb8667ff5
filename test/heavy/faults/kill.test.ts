import { faultSuite } from "../../durability/fault-suite.js";

const { FAULT_SEED = 1, FAULT_POINTS = 200 } = process.env;

faultSuite({ seed: Number(FAULT_SEED), count: Number(FAULT_POINTS) });
