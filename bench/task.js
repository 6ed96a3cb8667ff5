/** The words of an op. Every contender sends the same ones, and the server knows an op and its inputs by them. */

export const instructionFor = (id) => `Carry out task ${id}.`;
export const resultOf = (id) => `The result of task ${id} is ready.`;
export const promptFor = (id, inputs) => [...inputs, instructionFor(id)].join("\n");

export const opIn = (request) => /Carry out task ([\w-]+)\./.exec(request)?.[1];
export const inputsIn = (request) => Array.from(request.matchAll(/result of task ([\w-]+) is ready/g), ([, id]) => id);
