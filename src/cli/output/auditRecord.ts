import { describeRefusal, describeResult, describeStop, voidCauses, withReason } from "../../display/events.js"
import { plural } from "../../display/figures.js"
import type { AuditRecord } from "../../index.js"
import type { Screen } from "./Screen.js"
import { describeHead, describeUsage, moment } from "./wording.js"

type Call = AuditRecord["calls"][number]

const byAt = (actorId: string, at: string): string => `by ${actorId} at ${moment(at)}`

const showCall = (out: Screen, call: Call, index: number): void => {
  out.line()
  out.line(`Call ${index + 1}`, "bold")
  out.exactRow("tool", `${call.tool} (${call.effect ?? "unknown tool"}${call.native ? ", run by the provider" : ""})`)
  out.exactRow("arguments", JSON.stringify(call.input))
  for (const { verdict, rule, reason, at } of call.decisions) {
    out.exactRow("policy", withReason(`${verdict}, ${byAt(`rule ${rule}`, at)}`, reason))
  }
  for (const { answer, voided } of call.approvals) {
    const label = answer?.verdict === "approve" ? "approved" : "rejected"
    if (answer) out.exactRow(label, withReason(byAt(answer.actorId, answer.at), answer.reason))
    if (voided) out.exactRow("voided", voidCauses[voided])
    if (!answer && !voided) out.exactRow("approval", "not answered")
  }
  for (const refusal of call.refusals) out.exactRow("refused", `${describeRefusal(refusal)}, at ${moment(refusal.at)}`)
  out.exactRow("started", call.attempts.map(moment).join(", ") || "never")
  for (const { resolution, actorId = "its own check", at, reason } of call.settlements) {
    out.exactRow("settled", withReason(`as "${resolution}" ${byAt(actorId, at)}`, reason))
  }
  if (call.result) out.exactRow("result", describeResult(call.result))
}

export const showRecord = (out: Screen, record: AuditRecord): void => {
  const { actorId, roles } = record.requester
  out.line(`Run ${record.runId} of tenant ${record.tenantId}`, "bold")
  out.exactRow("agent", record.agent)
  out.exactRow("requested", `${byAt(actorId, record.startedAt)}${roles.length > 0 ? `, as ${roles.join(", ")}` : ""}`)
  if (record.sessionId) out.exactRow("session", record.sessionId)
  out.exactRow("labels", ...Object.entries(record.metadata ?? {}).map(([key, value]) => `${key}=${value}`))
  out.row("task", record.task)
  for (const [index, call] of record.calls.entries()) showCall(out, call, index)

  out.line()
  out.line("Outcome", "bold")
  for (const { action, actorId = "the host", at, detail } of record.interventions) {
    out.exactRow(action === "answered_model_call" ? "answered" : action, withReason(byAt(actorId, at), detail))
  }
  out.exactRow("status", `${record.status}, as of ${moment(record.updatedAt)}`)
  if (record.output !== undefined) out.exactRow("output", JSON.stringify(record.output))
  if (record.error) out.exactRow("error", `${record.error._tag}: ${record.error.message}`)
  if (record.stopReason) out.exactRow("reason", describeStop(record.stopReason))
  for (const { provider, model, steps } of record.models) {
    out.exactRow("model", `${model ? `${model} on ` : ""}${provider}, ${plural(steps, "call")}`)
  }
  out.exactRow("usage", describeUsage(record.usage))
  out.exactRow("head", describeHead(record.head))
}
