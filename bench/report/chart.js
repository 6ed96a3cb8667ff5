/** Draws the figures that covey is compared on, as bars from zero. */
import { format } from "./figures.js";
import { NAMES } from "./table.js";

const PANELS = ["graphs stretch", "slots stretch", "one seconds", "wide-1k cpu", "wide-10k cpu", "wide-10k memory"];
const COLUMNS = 2;
const MARGIN = 24;
const PANEL = { width: 420, height: 160, label: 130, bar: 200, line: 23 };

const STYLE = `
  svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .page { fill: #fff } .title { font-weight: 600 } .note { fill: #59636e } .bar { fill: #afb8c1 } .covey { fill: #0969da }
  @media (prefers-color-scheme: dark) {
    svg { fill: #e6edf3 } .page { fill: #0d1117 } .note { fill: #9198a1 } .bar { fill: #59636e } .covey { fill: #4493f8 }
  }`;

export function chartOf({ figures }) {
  const find = (key) => figures.find(({ row, figure }) => `${row} ${figure}` === key);
  const width = 2 * MARGIN + COLUMNS * PANEL.width;
  const height = 2 * MARGIN + Math.ceil(PANELS.length / COLUMNS) * PANEL.height;
  const panels = PANELS.map((key, at) => {
    const [x, y] = [MARGIN + (at % COLUMNS) * PANEL.width, MARGIN + Math.floor(at / COLUMNS) * PANEL.height];
    const learned = key === "slots stretch" ? find("slots learned").medians.covey : undefined;
    return `<g transform="translate(${x} ${y})">\n${panel(find(key), learned).join("\n")}\n</g>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>Covey beside LangGraph, Mastra and a bare fetch</title>
<style>${STYLE}
</style>
<rect class="page" width="${width}" height="${height}" rx="8"/>
${panels.join("\n")}
<text class="note" x="${MARGIN}" y="${height - MARGIN}">Medians. Shorter is better.</text>
</svg>
`;
}

function panel({ title, unit, medians }, learned) {
  const bars = Object.keys(NAMES)
    .filter((name) => name in medians)
    .map((name) => [NAMES[name], medians[name]]);
  if (learned) bars.splice(1, 0, ["covey, second run", learned]);
  const longest = Math.max(...bars.map(([, value]) => value));
  const drawn = bars.flatMap(([name, value], at) => {
    const y = 24 + at * PANEL.line;
    const length = Math.round((PANEL.bar * value) / longest);
    const kind = name.startsWith("covey") ? "covey" : "bar";
    return [
      `<text y="${y + 13}">${name}</text>`,
      `<rect class="${kind}" x="${PANEL.label}" y="${y}" width="${length}" height="17" rx="2"/>`,
      `<text x="${PANEL.label + length + 6}" y="${y + 13}">${format(unit, value)}</text>`,
    ];
  });
  return [`<text class="title" y="12">${title}</text>`, ...drawn];
}
