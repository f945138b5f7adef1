import { h } from "preact"
import { useMemo } from "preact/hooks"
import { gist, toolGist } from "../ui/fields.js"
import { capitalised } from "../ui/format.js"
import { jsonBlock } from "../ui/json.js"
import { disclosure, quoted } from "../ui/parts.js"
import { statuses } from "../ui/status.js"
import { clockTime, dayOf } from "../ui/time.js"

/** @import { AgentEvent, RunSummary } from "../../../index.js" */
/** @import { DescribedEvent } from "../../eventStream.js" */

/**
 * These are named as the state that they lead to is.
 * @type {Partial<Record<AgentEvent["kind"], RunSummary["status"]>>}
 */
const leadsTo = { "run.paused": "waiting_for_approval", "run.completed": "succeeded", "run.limited": "limited" }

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
  return (/** @type {string} */ _, /** @type {unknown} */ value) => {
    const own = attachments.find((attachment) => attachment === value)
    const isInline = own && (own.data !== undefined || own.url?.startsWith("data:"))
    return isInline ? { ...own, url: undefined, data: "(not shown)" } : value
  }
}

/**
 * Where the server's description would give JSON, the same as labelled fields.
 * @param {AgentEvent} event
 */
const inFields = ({ kind, data }) => {
  if (kind === "tool.proposed") return toolGist(data.tool, data.input)
  if (kind === "run.completed") return gist(data.output)
  if (kind !== "tool.completed" || data.result.status !== "completed" || data.result.attachments) return undefined
  return toolGist(data.tool, data.result.output)
}

/** @param {DescribedEvent} described */
const eventItem = ({ description, ...event }) => {
  const { aside } = description
  const text = inFields(event) ?? description.text
  const status = leadsTo[event.kind]
  const [label, tone] = status ? statuses[status] : [capitalised(description.label), description.tone]
  const summary = [
    h("span", { class: "headline" }, label),
    clockTime(event.occurredAt),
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

/** @param {{ event: DescribedEvent, before: DescribedEvent | undefined }} props */
const Entry = ({ event, before }) =>
  useMemo(() => {
    const day = dayOf(event.occurredAt)
    return [day !== (before && dayOf(before.occurredAt)) && h("li", { class: "day" }, day), eventItem(event)]
  }, [event])

/** @param {ReadonlyArray<DescribedEvent>} events */
export const timeline = (events) =>
  h(
    "ol",
    { class: "timeline" },
    events.map((event, index) => h(Entry, { event, before: events[index - 1] }))
  )
