/** What an instruction says, as far as patterns can tell. Every pattern here runs in linear time. */

const FOLDER = /(?<![\w./-])\.\.\/([\w-]+)(\/[^\s"'`,;)]*)?/g;
const WORD = /[\p{L}\p{N}_-]+(?:\.[\p{L}\p{N}_-]+){0,8}/gu;
const EXTENSION = /\.[a-z][a-z0-9]{0,9}$/i;
const ABBREVIATION = /^(?:e\.g|i\.e|a\.k\.a|(?:node|next|vue)\.js)$/i;
const BARE_FILE = /^(?:README|CHANGELOG|LICENSE|Makefile|Dockerfile)$/;

/** The NAME of each `../NAME/...`, in lower case. */
export function foldersRead(instruction: string): string[] {
  if (!instruction.includes("../")) return [];
  return [
    ...new Set([...instruction.matchAll(FOLDER)].flatMap(([, name, rest]) => (name && rest ? name.toLowerCase() : []))),
  ];
}

/** The NAME of each `../NAME/` that is taken whole or by a pattern, and not as the way to one file. In lower case. */
export function foldersTaken(instruction: string): string[] {
  return [...instruction.matchAll(FOLDER)].flatMap(([, name, rest = "/"]) =>
    name && /\*|\/[.:]?$/.test(rest) ? name.toLowerCase() : [],
  );
}

/** Words and file names, without their folders, in lower case. */
export function wordsOf(text: string): string[] {
  return text.toLowerCase().match(WORD) ?? [];
}

/** Whether a file is named, other than another agent's artifact, which can only be read. */
export function namesFile(instruction: string): boolean {
  const words = instruction.replace(FOLDER, " ").match(WORD) ?? [];
  return words.some((word) => (EXTENSION.test(word) && !ABBREVIATION.test(word)) || BARE_FILE.test(word));
}

/** The start of a command to the reader. "Explain how the pool spawns workers" is about code, and has none. */
const ORDER = String.raw`(?:^|[.;:!,\n] ?|\b(?:then|and|please|you (?:should|must|will)|(?:job|task|role) is to) )`;
const SOME = String.raw`(?:(?:the|your|all|other|remaining|several|multiple|more|each|an?|\d{1,3}|two|three) ){0,3}`;
/** Bare "workers" are usually threads or processes, so they count only as "the other workers". */
const TEAM = `${SOME}(?:team|teammates|(?:sub-?)?agents?|other workers|specialists)`;
/** "Manage the team page" and "the agent's config" are about something else. */
const END = String.raw`(?= ?(?:$|[.,;:!\n])| (?:to|and|so|on|for|as|in|that|who|until|with)\b|(?:'s|s?') (?:work|efforts)\b)`;
const WORK = `${SOME}(?:work|(?:sub-?)?tasks?|it|this|them|rest|parts?|implementation)`;
const DELEGATION = new RegExp(
  `${ORDER}(${[
    `(?:co-?ordinate|orchestrate|organi[sz]e|manage|supervise|oversee|lead|direct|spawn|recruit)(?: the (?:work|efforts) of| between| among)? ${TEAM}${END}`,
    `(?:delegate|assign|distribute|divide|split|hand out)(?: ${WORK})? (?:to|among|between|across) ${TEAM}${END}`,
    `delegate ${SOME}(?:work|(?:sub-?)?tasks)(?= ?(?:$|[.,;\\n])| (?:and|as needed)\\b)`,
    `(?:decide|tell) (?:which agents?|who|each agent|the other agents) (?:should (?:do|work)|does what|what to do)`,
  ].join("|")})`,
  "i",
);

/** Every match of `DELEGATION` holds one of these. Most plans then never pay for compiling it. */
const HINT = /team|agent|workers|specialists|delegate|who/i;

/** The words, if any, that tell a worker to organise the team. */
export function delegation(instruction: string): string | undefined {
  return HINT.test(instruction) ? DELEGATION.exec(instruction.trim())?.[1] : undefined;
}
