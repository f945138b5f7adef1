import type { AgentEvent, DataOf } from "../contract/AgentEvent.js"
import type { StopReason } from "../contract/Budget.js"
import type { Json } from "../contract/Json.js"
import type { ToolResult, VoidCause } from "../contract/Tool.js"
import { count, describeCost, plural } from "./figures.js"

export type Tone = "plain" | "info" | "good" | "warn" | "bad"

/** An event as a person reads it. Only the label is all ours: escape the rest. */
export interface Description {
  /** One word of nine letters at most. */
  readonly label: string
  readonly tone: Tone
  readonly text: string
  /** Particulars for a view with room for them. */
  readonly aside?: string | undefined
  /** The story is whole without it. */
  readonly routine?: boolean | undefined
}

export const withReason = (text: string, reason: string | undefined): string => (reason ? `${text}: ${reason}` : text)

export const outputText = (output: Json): string => (typeof output === "string" ? output : JSON.stringify(output))

const capNames: Readonly<Record<Exclude<StopReason, "quota">, string>> = {
  max_steps: "model calls",
  max_tool_calls: "tool calls",
  max_input_tokens: "input tokens",
  max_output_tokens: "output tokens",
  max_total_tokens: "tokens",
  max_cost: "cost",
  max_duration: "time"
}

export const describeStop = (reason: StopReason): string =>
  reason === "quota" ? "a quota on model cost is spent" : `the budget for ${capNames[reason]} is spent`

export const voidCauses: Readonly<Record<VoidCause, string>> = {
  expired: "it expired",
  tool_changed: "the tool has changed",
  terms_changed: "its terms have changed",
  invalid_edit: "the edit does not fit the tool"
}

const refusalReasons: Readonly<Record<string, string>> = {
  self_approval: "they requested the run",
  missing_role: "they lack the role",
  expired: "it had expired",
  already_decided: "it had been answered",
  run_ended: "the run had ended",
  not_editable: "they changed a field that is not editable",
  not_requester: "the question is for the requester"
}

export const describeRefusal = ({ answer, actorId, reason }: Record<"answer" | "actorId" | "reason", string>): string =>
  `"${answer}" by ${actorId}, since ${refusalReasons[reason] ?? reason}`

/** Attachments are named, and their content is left out. */
export const describeResult = (result: ToolResult): string => {
  if (result.status !== "completed") return `${result.status}: ${result.reason}`
  // They come first, so that cutting a long output short does not hide them.
  const names = (result.attachments ?? []).map(({ type, filename, mediaType }) => `[${type} ${filename ?? mediaType}]`)
  return [...names, JSON.stringify(result.output)].join(" ")
}

const said = (label: string, tone: Tone, text: string, aside?: string): Description => ({ label, tone, text, aside })
const routine = (label: string, text: string): Description => ({ label, tone: "plain", text, routine: true })

const by = (actorId: string | undefined): string => `by ${actorId ?? "the host"}`

const describeResponse = (data: DataOf<"model.completed">): Description => {
  const { output, usage, estimated } = data
  const text = output.map((part) => (part.type === "text" || part.type === "refusal" ? part.text : "")).join("")
  const tokens = `${estimated ? "about " : ""}${count(usage.inputTokens)} tokens in, ${count(usage.outputTokens)} out`
  const aside = [tokens, ...describeCost(data)].join(", ")
  return { ...said("model", "plain", text, aside), routine: text === "" }
}

const describeCut = ({
  omittedRuns,
  reduced,
  cutOffRuns,
  refusedRuns,
  unlistedWrites
}: DataOf<"history.cut">): string => {
  const parts = [
    omittedRuns > 0 && `leaves out ${plural(omittedRuns, "earlier run")}`,
    reduced.length > 0 && `shortens ${plural(reduced.length, "run")}`,
    refusedRuns > 0 && `withholds ${plural(refusedRuns, "run")} after a refusal or a guard's stop`,
    cutOffRuns > 0 && `gives only the text of ${plural(cutOffRuns, "unfinished response")}`,
    unlistedWrites > 0 && `only counts ${plural(unlistedWrites, "earlier write")}`
  ]
  return `the prompt ${parts.filter(Boolean).join(", ") || "holds all earlier runs"}`
}

/** A subagent can succeed with every write refused, and fail after one that took effect. */
const describeChildEnd = ({ tool, status, writes, pending }: DataOf<"child.ended">): Description => {
  const doubts = pending.length > 0 ? `, ${count(pending.length)} unknown` : ""
  const text = `${tool} ended (${status}): ${plural(writes.length, "write")} took effect${doubts}`
  return said("subagent", status === "succeeded" && doubts === "" ? "plain" : "bad", text)
}

export const describeRetry = ({ runId, actorId }: { readonly runId: string; readonly actorId: string }): string =>
  `retried from run ${runId} ${by(actorId)}`

export const describeEvent = ({ kind, data }: AgentEvent): Description => {
  switch (kind) {
    case "run.started": {
      const { request, manifest, continues, queued } = data
      const notes = [
        `${by(request.actorId)}, on ${manifest.provider}`,
        continues && describeRetry(continues),
        queued && "queued"
      ]
      return said("task", "info", request.task, notes.filter(Boolean).join(", "))
    }
    case "run.continued":
      return said(
        "retried",
        "plain",
        `as run ${data.successor} ${by(data.actorId)}, where its uncertain writes now wait`
      )
    case "tool.inherited":
      return said("inherited", "plain", `${data.tool}, ${data.result?.status ?? "still open"} in the run before`)
    case "run.resumed":
      return said("resumed", "plain", by(data.actorId))
    case "run.recovered":
      return said("recovered", "warn", `${by(data.actorId)}${data.forced ? ", by force" : ""}`)
    case "run.migrated": {
      const dropped = data.dropped.map(({ what, count }) => `${count} × ${what}`).join(", ")
      const left = dropped && `, leaving behind ${dropped}`
      return said(
        "migrated",
        "warn",
        `from ${data.from} to ${data.manifest.provider}${data.actorId ? ` ${by(data.actorId)}` : ""}${left}`
      )
    }
    case "history.cut":
      return said("history", "warn", describeCut(data))
    case "model.started":
      return routine("prompt", data.model ?? "")
    case "model.completed":
      return describeResponse(data)
    case "model.failed":
      return said("error", "bad", `the model call failed (${data.error.reason}): ${data.error.message}`)
    case "model.deferred":
      return said("deferred", "warn", "the model's answer will come later")
    case "tool.proposed": {
      const aside = data.native ? "the provider would run it" : undefined
      return said("call", "info", `${data.tool} ${JSON.stringify(data.input)}`, aside)
    }
    case "policy.decided":
      return routine("policy", withReason(`${data.verdict} for ${data.tool}`, data.reason))
    case "approval.requested":
      return said("asks", "warn", `${data.summary ?? data.tool} needs approval: ${data.reason}`)
    case "approval.decided": {
      const text = withReason(`${data.tool} ${by(data.actorId)}`, data.reason)
      return data.verdict === "approve" ? said("approved", "good", text) : said("rejected", "bad", text)
    }
    case "approval.refused":
      return said("refused", "bad", `${data.tool}: ${describeRefusal(data)}`)
    case "approval.voided":
      return said("voided", "warn", `${data.tool}: ${voidCauses[data.cause]}`)
    case "tool.started":
      return { ...routine("running", data.tool), routine: data.effect === "read" }
    case "tool.completed":
      return data.result.status === "completed"
        ? said("result", "good", `${data.tool} ${describeResult(data.result)}`)
        : said(data.result.status, "bad", `${data.tool}: ${data.result.reason}`)
    case "tool.uncertain":
      return said("uncertain", "warn", `${data.tool} may or may not have taken effect: ${data.reason}`)
    case "effect.settled": {
      const text = `${data.tool} as "${data.resolution}" ${by(data.actorId ?? "its own check")}`
      return said("settled", "good", withReason(text, data.reason))
    }
    case "approval.voted":
      return said("vote", "good", withReason(`to approve ${data.tool}, ${by(data.actorId)}`, data.reason))
    case "approval.edited":
      return said("edited", "warn", `${data.tool} ${by(data.actorId)}, to ${JSON.stringify(data.input)}`)
    case "approval.escalated":
      return said("escalated", "warn", `${data.tool} may now also be answered by ${data.roles.join(" or ")}`)
    case "wait.opened":
      return data.asked ? said("question", "warn", data.asked.question) : routine("callback", `opened for ${data.tool}`)
    case "wait.began":
      return said("callback", "warn", `${data.tool} has started, and waits to be called back`)
    case "wait.answered":
      return said("answer", "good", `to ${data.tool} ${by(data.actorId ?? "its callback")}: ${outputText(data.output)}`)
    case "wait.reopened":
      return said("invalid", "bad", `the answer to ${data.tool} was not taken: ${data.reason}`)
    case "wait.expired":
      return said("expired", "warn", `${data.tool} got no answer in time`)
    case "child.reserved":
      return said("delegates", "info", `to ${data.agent}: ${data.task}`, `run ${data.runId}`)
    case "child.started":
      return routine("subagent", `${data.tool} has started`)
    case "child.waiting":
      return routine("subagent", `${data.tool} waits for ${plural(data.pending.length, "answer")}`)
    case "child.ended":
      return describeChildEnd(data)
    case "agent.changed":
      return said("handoff", "info", `from ${data.from} to ${data.to}`)
    case "message.received":
      return said("message", "info", data.text, by(data.actorId))
    case "message.delivered":
      return routine("delivered", `message ${data.messageId} to the model`)
    case "guard.decided":
      return data.verdict === "pass"
        ? routine("guard", `passed the ${data.subject}`)
        : said("guard", "bad", withReason(`stopped the ${data.subject}`, data.reason))
    case "history.compacted":
      return said(
        "summary",
        "plain",
        data.summary,
        `in place of ${data.covers.what === "turns" ? "earlier runs" : "the first steps"}`
      )
    case "output.rejected":
      return said("invalid", "bad", `the answer was sent back: ${data.reason}`)
    case "provider.noted":
      return routine("note", "from the provider")
    case "cancel.requested":
      return said("cancel", "warn", withReason(`requested ${by(data.actorId)}`, data.reason))
    case "run.paused":
      return said("waiting", "warn", "")
    case "run.completed":
      return said("succeeded", "good", outputText(data.output))
    case "run.failed":
      return said("failed", "bad", data.error.message)
    case "run.cancelled":
      return said("cancelled", "warn", withReason(by(data.actorId), data.reason))
    case "run.limited":
      return said("limited", "warn", describeStop(data.stopReason))
  }
}
