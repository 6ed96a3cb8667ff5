import { useEffect } from "preact/hooks";
import type { RunList } from "../../index.js";
import { useStream } from "./client.js";
import { compact, date, dollars, duration, tokensOf } from "./format.js";
import { Badge, Empty, Fault } from "./parts.js";
import { link } from "./route.js";

const latest = (_: RunList | undefined, list: RunList) => list;

export function RunsPage() {
  const { value: list, error } = useStream("/api/runs", latest);
  useEffect(() => {
    document.title = "Runs · covey";
  }, []);
  return (
    <main class="runs">
      <h1>Runs</h1>
      <Fault error={error} />
      {list?.runs.length === 0 && (
        <Empty>
          This project has no runs yet. Start one, and it will appear here:
          <code>covey flow "Review src/ and report the real defects"</code>
        </Empty>
      )}
      <ul>
        {list?.runs.map((run) => (
          <li key={run.run_id}>
            <Row run={run} />
          </li>
        ))}
      </ul>
      {list?.warnings.map((warning) => (
        <Fault key={warning} error={warning} />
      ))}
    </main>
  );
}

function Row({ run }: { run: RunList["runs"][number] }) {
  const asks = run.status === "running" && run.open_questions > 0;
  return (
    <a href={link({ run: run.run_id })}>
      <Badge look={asks ? "needs_user_input" : run.status} />
      <span class="what">
        <strong>{run.goal}</strong>
        <small>
          {run.command} · {date(run.started_at)} · <code>{run.run_id}</code>
        </small>
      </span>
      <span class="figures">
        <span>{duration(run.duration_ms)}</span>
        <span>{compact(tokensOf(run.usage))} tokens</span>
        <span>{run.usage.cost_usd === null ? "no price" : dollars(run.usage.cost_usd)}</span>
      </span>
    </a>
  );
}
