import { describeRefusal, describeResult, describeStop, voidCauses, withReason } from "../../display/events.js"
import { count, plural } from "../../display/figures.js"
import type { AuditRecord } from "../../index.js"
import { showOrigins } from "./pending.js"
import type { Screen } from "./Screen.js"
import { describeHead, describeUsage, moment } from "./wording.js"

type Call = AuditRecord["calls"][number]

const byAt = (actorId: string, at: string): string => `by ${actorId} at ${moment(at)}`

const showApproval = (out: Screen, { votes = [], edit, answer, voided }: Call["approvals"][number]): void => {
  const said = (label: string, { actorId, at, reason, note }: NonNullable<typeof votes>[number]): void => {
    out.exactRow(label, withReason(byAt(actorId, at), reason))
    if (note) out.exactRow("note", note)
  }
  // The last vote is the answer.
  for (const vote of answer?.verdict === "approve" ? votes.slice(0, -1) : votes) said("vote", vote)
  if (edit) {
    said("edited", edit)
    out.exactRow("to", JSON.stringify(edit.input))
  }
  if (answer) said(answer.verdict === "approve" ? "approved" : "rejected", answer)
  if (voided) out.exactRow("voided", voidCauses[voided])
  if (!answer && !voided && !edit) out.exactRow("approval", votes.length > 0 ? "too few votes" : "not answered")
}

const showChild = (out: Screen, { agent, runId, status, usage, writes = [] }: NonNullable<Call["child"]>): void => {
  out.exactRow(
    "subagent",
    [`${agent}, in run ${runId}`, status ?? "not ended", ...(usage ? [describeUsage(usage)] : [])].join(", ")
  )
  for (const { tool, input, summary } of writes) out.exactRow("wrote", summary ?? `${tool} ${input}`)
}

const showCall = (out: Screen, call: Call, index: number): void => {
  out.line()
  out.line(`Call ${index + 1}`, "bold")
  out.exactRow("tool", `${call.tool} (${call.effect ?? "unknown tool"}${call.native ? ", run by the provider" : ""})`)
  if (call.summary) out.exactRow("summary", call.summary)
  if (call.proposed !== undefined) out.exactRow("proposed", JSON.stringify(call.proposed))
  out.exactRow("arguments", JSON.stringify(call.input))
  for (const { verdict, rule, reason, at } of call.decisions) {
    out.exactRow("policy", withReason(`${verdict}, ${byAt(`rule ${rule}`, at)}`, reason))
  }
  showOrigins(out, call.decisions.findLast(({ origins }) => origins)?.origins)
  for (const approval of call.approvals) showApproval(out, approval)
  for (const refusal of call.refusals) out.exactRow("refused", `${describeRefusal(refusal)}, at ${moment(refusal.at)}`)
  out.exactRow("started", call.attempts.map(moment).join(", ") || "never")
  for (const { amount, max, quota, key, window, exceeds } of call.takes ?? []) {
    const took = `${count(amount)} of ${count(max)} in ${quota}, for ${key || "the tenant"}, ${window}`
    out.exactRow("quota", exceeds ? `${took}, approved to exceed it` : took)
  }
  for (const { output, actorId = "a callback", at, refused } of call.answers ?? []) {
    out.exactRow(
      "answer",
      withReason(`${JSON.stringify(output)} ${byAt(actorId, at)}`, refused && `not taken: ${refused}`)
    )
  }
  if (call.child) showChild(out, call.child)
  for (const { resolution, actorId = "its own check", at, reason } of call.settlements) {
    out.exactRow("settled", withReason(`as "${resolution}" ${byAt(actorId, at)}`, reason))
  }
  if (call.result) out.exactRow("result", describeResult(call.result))
}

export const showRecord = (out: Screen, record: AuditRecord): void => {
  const { actorId, roles } = record.requester
  out.line(`Run ${record.runId} of tenant ${record.tenantId}`, "bold")
  out.exactRow("agent", record.agent)
  if (record.parent) out.exactRow("parent", `run ${record.parent.runId}`)
  out.exactRow("requested", `${byAt(actorId, record.startedAt)}${roles.length > 0 ? `, as ${roles.join(", ")}` : ""}`)
  if (record.sessionId) out.exactRow("session", record.sessionId)
  out.exactRow("labels", ...Object.entries(record.metadata ?? {}).map(([key, value]) => `${key}=${value}`))
  out.row("task", record.task)
  for (const { text, at, deliveredAt } of record.messages ?? []) {
    out.exactRow("message", `at ${moment(at)}${deliveredAt ? "" : ", not delivered"}: ${text}`)
  }
  for (const [index, call] of record.calls.entries()) showCall(out, call, index)

  out.line()
  out.line("Outcome", "bold")
  for (const { action, actorId = "the host", at, detail } of record.interventions) {
    out.exactRow(action === "answered_model_call" ? "answered" : action, withReason(byAt(actorId, at), detail))
  }
  for (const { from, to, at } of record.handoffs ?? [])
    out.exactRow("handoff", `from ${from} to ${to} at ${moment(at)}`)
  for (const { subject, verdict, guard, reason, at } of record.guards ?? []) {
    const done = `${guard ? `${guard} ` : ""}${verdict === "pass" ? "passed" : "stopped"} the ${subject} at ${moment(at)}`
    out.exactRow("guard", withReason(done, reason))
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
