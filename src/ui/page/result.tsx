import type { RunResult } from "../../index.js";
import { address, useLoaded } from "./client.js";
import { Markdown } from "./markdown.js";
import { CheckCard, Empty, Loaded, VerdictCard } from "./parts.js";
import type { Run } from "./run.js";

/** The deliverable, under each critic's last verdict and the final check. */
export function Result({ run }: { run: Run }) {
  const url = address(`/api/runs/${run.run_id}/result`);
  const loaded = useLoaded<Pick<RunResult, "result" | "check">>(url, run.status, run.status === "running");
  const judged = [...run.ops.values()].filter(({ verdict }) => verdict);
  const critics = [...new Map(judged.map((op) => [op.agent_id, op])).values()];
  return (
    <div class="sheet">
      <article>
        <Loaded from={loaded}>
          {({ result, check }) => (
            <>
              {critics.map(({ id, verdict }) => verdict && <VerdictCard key={id} verdict={verdict} by={id} />)}
              {check && <CheckCard {...check} />}
              {!result && <Empty>Nothing has been delivered yet.</Empty>}
              {result && (run.dry_run ? <pre>{result}</pre> : <Markdown text={result} />)}
            </>
          )}
        </Loaded>
      </article>
    </div>
  );
}
