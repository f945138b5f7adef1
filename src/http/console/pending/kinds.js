import { toolGist } from "../ui/fields.js"

/** @import { Pending } from "../../../index.js" */
/** @import { Tone } from "../../../display/events.js" */

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {string} answer
 * @property {string} [consequence]
 * @property {string} [style]
 * @property {string} [needsReason] What to say when no reason is given.
 */

/** @type {Record<Pending["kind"], { label: string, heading: string, tone: Tone, choices: Array<Choice> }>} */
export const kinds = {
  approval: {
    label: "Approval",
    heading: "Approval needed",
    tone: "warn",
    choices: [
      { label: "Approve", answer: "approve", style: "primary" },
      { label: "Reject", answer: "reject", style: "danger", needsReason: "Say why you reject it, in either field." }
    ]
  },
  uncertain_effect: {
    label: "Uncertain",
    heading: "Did this take effect?",
    tone: "bad",
    choices: [
      { label: "It took effect", answer: "done", consequence: "Records it as done. Nothing is sent again." },
      {
        label: "It did not",
        answer: "failed",
        consequence: "Records it as not done. Nothing is sent again, and the agent is told your reason."
      },
      {
        label: "Run it again",
        answer: "retry",
        consequence: "Sends it again, with the same key. If it did take effect, it may happen twice.",
        style: "danger",
        needsReason: "Say how you know that it had no effect."
      }
    ]
  },
  question: { label: "Question", heading: "The agent has a question", tone: "info", choices: [] },
  callback: { label: "Callback", heading: "Waiting for another system", tone: "info", choices: [] },
  deferred_model: {
    label: "Deferred",
    heading: "Waiting for the model's answer",
    tone: "info",
    choices: [
      { label: "Ask again", answer: "retry", consequence: "Makes a new model call, which is charged too." },
      {
        label: "Give up",
        answer: "failed",
        consequence: "The run fails.",
        style: "danger",
        needsReason: "Say why you give up."
      }
    ]
  }
}

/**
 * What is asked, in a line. The task may name another amount, so it is never the title.
 * @param {Pending} entry
 */
export const titleOf = (entry) => {
  if (entry.kind === "deferred_model") return "Model call"
  return entry.kind === "question" ? entry.question : (entry.summary ?? toolGist(entry.tool, entry.input))
}
