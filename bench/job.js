// What every contestant is asked to do.
export const MODEL = "gpt-4o-mini"
export const API_KEY = "dummy"
export const INSTRUCTIONS = "Look things up until you can answer."
export const TASK = "Find the order."
export const DESCRIPTION = "Look up one record"
export const HELPER = "helper"
export const WORD = "word "

/** With `children`, a run has two steps: the first delegates the task to that many helpers at once. */
export const defaultJob = { steps: 10, deltas: 20, tools: 1, turns: 1, children: 0, runs: 1, concurrency: 1 }

export const toolNames = (job) => Array.from({ length: job.tools }, (_, n) => `lookup_${n}`)

/** A 200-byte result that differs at each step. */
export const resultFor = (id) => `record ${id} `.padEnd(200, "x")

export const baseUrlOf = (port, job) =>
  `http://127.0.0.1:${port}/${Buffer.from(JSON.stringify(job)).toString("base64url")}/v1`

/** Everything that one turn streams. */
export const expectedText = (job, turn) => `${WORD.repeat(job.deltas * job.steps)}turn ${turn + 1}`
