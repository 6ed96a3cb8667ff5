import { faultSuite } from "./fault-suite.js";

// The narrowest windows, and a few more. `npm run test:faults` tries hundreds.
faultSuite({
  seed: 1,
  count: 2,
  named: [
    "after transcripts/scout.jsonl brief count #1",
    "after transcripts/lead/w2.jsonl reply lead.w2 #1",
    "amid journal.jsonl op.returned _plan-2 #1",
    "during lead turn 3",
  ],
});
