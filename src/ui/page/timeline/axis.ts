/** The timeline's axis. A run may wait overnight for an answer, so long stretches in which no op worked are cut short. */
import type { Span } from "../../../index.js";
import { holdsSlot } from "../run.js";

interface Period {
  from: number;
  to: number;
}

export interface Axis {
  /** Where a time lies, from 0 to 1. */
  place(time: number): number;
  /** `ms` is since the first op started. */
  ticks: { place: number; ms: number }[];
  cuts: Period[];
}

/** The most that one idle stretch is given, as a share of the time worked. */
const IDLE_SHARE = 0.15;
const LEAST_CUT_MS = 2000;
const STEPS_S = [
  0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600,
];

/** The periods during which some op held a slot, in order. */
function busyPeriods(spans: Span[], now: number): Period[] {
  const periods: Period[] = [];
  for (const { from, to = Math.max(from, now) } of spans.filter(holdsSlot).sort((a, b) => a.from - b.from)) {
    const last = periods.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else periods.push({ from, to });
  }
  return periods;
}

export function axisOf(spans: Span[], now: number, mostTicks: number): Axis {
  const busy = busyPeriods(spans, now);
  const start = busy[0]?.from ?? now;
  const end = spans.reduce((last, { to = now }) => Math.max(last, to), start + 1);
  const kept = Math.max(1, IDLE_SHARE * busy.reduce((sum, { from, to }) => sum + to - from, 0));
  const cuts = busy
    .map(({ to }, index) => ({ from: to, to: busy[index + 1]?.from ?? end }))
    .filter(({ from, to }) => to - from > Math.max(2 * kept, LEAST_CUT_MS));

  const shown = (time: number) =>
    cuts.reduce((ms, { from, to }) => {
      const passed = Math.min(1, Math.max(0, (time - from) / (to - from)));
      return ms - passed * (to - from - kept);
    }, time - start);
  const length = shown(end);
  const place = (time: number) => Math.max(0, shown(time) / length);

  const step = 1000 * (STEPS_S.find((seconds) => seconds * 1000 * mostTicks >= length) ?? 86_400);
  const ticks: Axis["ticks"] = [];
  for (const [index, from] of [start, ...cuts.map(({ to }) => to)].entries()) {
    const to = cuts[index]?.from ?? end;
    for (let ms = Math.ceil((from - start) / step) * step; start + ms < to; ms += step) {
      const crowded = place(start + ms) - (ticks.at(-1)?.place ?? -1) < 0.9 / mostTicks;
      if (!crowded) ticks.push({ place: place(start + ms), ms });
    }
  }
  return { place, ticks, cuts };
}
