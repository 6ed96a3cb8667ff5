/** What the user can do to a run: answer, cancel, resume. */
import { useState } from "preact/hooks";
import type { OpenQuestion } from "../../index.js";
import { useAction } from "./client.js";
import { Fault, Icon, labelOf } from "./parts.js";
import { link } from "./route.js";
import type { Run } from "./run.js";

export function Question({ run, question }: { run: Run; question: OpenQuestion }) {
  const { send, busy, error } = useAction(run.run_id, "answer");
  const [typed, setTyped] = useState("");
  const answer = (text: string) => send({ id: question.id, answer: text });
  const submit = (event: Event) => {
    event.preventDefault();
    answer(typed);
  };
  return (
    <form class="notice" data-look="needs_user_input" onSubmit={submit}>
      <Icon look="needs_user_input" />
      <div class="said">
        <small>
          <a href={link({ run: run.run_id, op: question.op_id })}>{question.op_id}</a> asks
          {run.status !== "running" && ". Your answer resumes the run."}
        </small>
        <p>{question.question}</p>
      </div>
      <fieldset disabled={busy}>
        {question.options.map((option) => (
          <button key={option} type="button" onClick={() => answer(option)}>
            {option}
          </button>
        ))}
        <span class="typed">
          <input
            aria-label={`Your answer to ${question.op_id}`}
            placeholder={question.options.length > 0 ? "Or type an answer" : "Type an answer"}
            required
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
          <button type="submit" class="primary">
            Answer
          </button>
        </span>
      </fieldset>
      <Fault error={error} />
    </form>
  );
}

/** It asks twice, as steps in flight are paid for and lost. */
export function Cancel({ run }: { run: Run }) {
  const { send, busy, error } = useAction(run.run_id, "cancel");
  const [armed, setArmed] = useState(false);
  const press = () => {
    if (armed) send();
    setArmed(!armed);
  };
  return (
    <>
      <button
        type="button"
        class={armed ? "danger" : ""}
        disabled={busy}
        onClick={press}
        onBlur={() => setArmed(false)}
      >
        {busy ? "Cancelling…" : armed ? "Confirm cancel" : "Cancel run"}
      </button>
      <Fault error={error} />
    </>
  );
}

export function Stopped({ run }: { run: Run }) {
  const { send, busy, error } = useAction(run.run_id, "resume");
  const { max_cost_usd, max_tokens, max_steps, timeout_s } = run.caps;
  const caps = [
    { flag: "max-cost", label: "Max cost, $", value: max_cost_usd },
    { flag: "max-tokens", label: "Max tokens", value: max_tokens },
    { flag: "max-steps", label: "Max steps", value: max_steps },
    { flag: "timeout", label: "Timeout", value: timeout_s && `${timeout_s}s` },
  ].filter(({ value }) => value && run.status === "paused");
  const [raised, setRaised] = useState<Record<string, string>>({});
  const submit = (event: Event) => {
    event.preventDefault();
    send(raised);
  };
  return (
    <form class="notice" data-look={run.status} onSubmit={submit}>
      <Icon look={run.status} />
      <div class="said">
        <small>{labelOf(run.status)}. A resume keeps all finished work.</small>
        <p>{run.reason}</p>
      </div>
      <fieldset disabled={busy}>
        {caps.map(({ flag, label, value }) => (
          <label key={flag}>
            {label}
            <input
              required
              value={raised[flag] ?? value}
              onInput={(event) => setRaised({ ...raised, [flag]: event.currentTarget.value })}
            />
          </label>
        ))}
        <button type="submit" class="primary">
          {busy ? "Resuming…" : "Resume"}
        </button>
      </fieldset>
      <Fault error={error} />
    </form>
  );
}
