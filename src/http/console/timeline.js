import { disclosure, h, quoted } from "./dom.js"
import { clip, count, dollars, inWords } from "./format.js"
import { jsonBlock } from "./json.js"

/** @import { AgentEvent } from "../../index.js" */
/** @typedef {[tone: string, headline: string, detail?: string | undefined]} Line */

/** @param {Array<string | false | undefined>} parts */
const listed = (...parts) => parts.filter(Boolean).join(" · ")

/** @param {string | undefined} actorId */
const by = (actorId) => (actorId === undefined || actorId.startsWith("system:") ? "" : ` by ${actorId}`)

const verdicts = { allow: ["plain", "allows"], deny: ["bad", "denies"], ask: ["warn", "asks about"] }
const resolutions = { done: "took effect", failed: "had no effect", retry: "may run again" }

/**
 * @param {AgentEvent} event
 * @returns {Line}
 */
const lineOf = ({ kind, data }) => {
  switch (kind) {
    case "run.started":
      return ["info", `Started by ${data.request.actorId}`, `provider: ${data.manifest.provider}`]
    case "run.resumed":
      return ["info", `Resumed${by(data.actorId)}`]
    case "run.recovered":
      return ["warn", `Recovered${by(data.actorId)}`, "its owner had stopped"]
    case "run.migrated":
      return [
        "warn",
        `Moved from ${data.from} to ${data.manifest.provider}`,
        listed(...data.dropped.map((d) => d.what))
      ]
    case "history.cut":
      return ["warn", "History shortened", `${count(data.omittedRuns)} earlier runs left out`]
    case "model.started":
      return ["plain", "Model asked", data.model]
    case "model.completed": {
      const tokens = `${count(data.usage.inputTokens)} tokens in, ${count(data.usage.outputTokens)} out`
      const cost = data.costUsd !== undefined && dollars(data.costUsd)
      return ["plain", "Model answered", listed(tokens, cost, data.estimated && "estimated")]
    }
    case "model.failed":
      return ["bad", "Model call failed", data.error.message]
    case "model.deferred":
      return ["warn", "Model will answer later"]
    case "tool.proposed":
      return ["plain", `${data.tool} proposed`, data.native ? "the provider would run it" : undefined]
    case "policy.decided": {
      const [tone = "plain", verb] = verdicts[data.verdict]
      return [tone, `Policy ${verb} ${data.tool}`, data.reason]
    }
    case "approval.requested":
      return ["warn", `Approval requested for ${data.tool}`]
    case "approval.decided":
      return data.verdict === "approve"
        ? ["good", `${data.tool} approved by ${data.actorId}`, data.reason]
        : ["bad", `${data.tool} rejected by ${data.actorId}`, data.reason]
    case "approval.refused":
      return ["bad", `Answer of ${data.actorId} on ${data.tool} refused`, inWords(data.reason)]
    case "approval.voided":
      return ["bad", `Approval of ${data.tool} voided`, inWords(data.cause)]
    case "tool.started":
      return ["plain", `${data.tool} started`]
    case "tool.completed":
      return data.result.status === "completed"
        ? ["good", `${data.tool} completed`]
        : ["bad", `${data.tool} ${data.result.status}`, data.result.reason]
    case "tool.uncertain":
      return ["bad", `${data.tool} may have taken effect`, data.reason]
    case "effect.settled":
      return ["info", `${data.tool} ${resolutions[data.resolution]}, says ${data.actorId ?? "the tool"}`, data.reason]
    case "output.rejected":
      return ["warn", "Output sent back for repair", data.reason]
    case "provider.noted":
      return ["plain", "Provider note"]
    case "cancel.requested":
      return ["warn", `Cancellation requested${by(data.actorId)}`, data.reason]
    case "run.paused":
      return ["warn", "Paused"]
    case "run.completed":
      return ["good", "Succeeded"]
    case "run.failed":
      return ["bad", "Failed", data.error.message]
    case "run.cancelled":
      return ["bad", `Cancelled${by(data.actorId)}`, data.reason]
    case "run.limited":
      return ["bad", "Stopped by its budget", inWords(data.stopReason)]
  }
}

/**
 * The schemas of what the provider recorded in its own terms, on the event and on the parts of an answer.
 * @param {AgentEvent} event
 */
const evidenceOf = (event) => {
  const carriers = [event, ...(event.kind === "model.completed" ? event.data.output : [])]
  return [...new Set(carriers.flatMap(({ extensions = [] }) => extensions.map(({ schema }) => schema)))]
}

/** @param {AgentEvent} event */
export const eventItem = (event) => {
  const [tone, headline, detail] = lineOf(event)
  const at = new Date(event.occurredAt)
  const summary = [
    h("span", { class: "headline" }, quoted(headline)),
    h("time", { datetime: event.occurredAt, title: at.toLocaleString() }, at.toLocaleTimeString("en-GB")),
    h(
      "span",
      { class: "about" },
      detail && quoted(clip(detail, 300)),
      evidenceOf(event).map((schema) => h("code", { class: "evidence", title: "Native evidence" }, schema))
    )
  ]
  return h(
    "li",
    { class: `event ${tone}` },
    disclosure(summary, () => jsonBlock(event))
  )
}
