import { disclosure, h, quoted } from "./dom.js"
import { jsonBlock } from "./json.js"

/** @import { AgentEvent } from "../../index.js" */
/** @import { DescribedEvent } from "../eventStream.js" */

/**
 * The schemas of what the provider recorded in its own terms, on the event and on the parts of an answer.
 * @param {AgentEvent} event
 */
const evidenceOf = (event) => {
  const carriers = [event, ...(event.kind === "model.completed" ? event.data.output : [])]
  return [...new Set(carriers.flatMap(({ extensions = [] }) => extensions.map(({ schema }) => schema)))]
}

/**
 * Leaves out the content of the event's own attachments. What only looks like one, in an argument, stays.
 * @param {AgentEvent} event
 */
const withoutContent = ({ kind, data }) => {
  const result = kind === "tool.completed" && data.result.status === "completed" ? data.result : undefined
  const attachments = (kind === "run.started" ? data.request : result)?.attachments ?? []
  return (/** @type {string} */ _, /** @type {any} */ value) =>
    attachments.includes(value) && (value.data !== undefined || value.url.startsWith("data:"))
      ? { ...value, url: undefined, data: "(not shown)" }
      : value
}

/** @param {DescribedEvent} described */
export const eventItem = ({ description: { label, tone, text, aside }, ...event }) => {
  const at = new Date(event.occurredAt)
  const summary = [
    h("span", { class: "headline" }, label.charAt(0).toUpperCase() + label.slice(1)),
    h("time", { datetime: event.occurredAt, title: at.toLocaleString() }, at.toLocaleTimeString("en-GB")),
    h(
      "span",
      { class: "about" },
      text && quoted(text),
      aside && quoted(`(${aside})`),
      evidenceOf(event).map((schema) => h("code", { class: "evidence", title: "Native evidence" }, schema))
    )
  ]
  return h(
    "li",
    { class: `event ${tone}` },
    disclosure(summary, () => jsonBlock(event, withoutContent(event)))
  )
}
