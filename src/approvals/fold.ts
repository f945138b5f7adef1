import type { DataOf, EventOf } from "../contract/AgentEvent.js"
import type { ToolResult } from "../contract/Tool.js"
import type { Call } from "../lifecycle/State.js"
import { voteOn } from "./votes.js"

export type ApprovalEvent = EventOf<
  "approval.requested" | "approval.voted" | "approval.edited" | "approval.decided" | "approval.voided"
>

const voided = (call: Call, { cause }: DataOf<"approval.voided">): Call | undefined => {
  const { stage, approval, votes, editedBy } = call
  if (stage._tag !== "Waiting" && stage._tag !== "Proposed" && stage._tag !== "Cleared") return undefined
  if (cause === "expired")
    return { ...call, approval: undefined, stage: { _tag: "Refused", reason: "nobody approved it before it expired" } }
  return {
    ...call,
    approval: undefined,
    stage: { _tag: "Asking" },
    // Where only the terms have changed, a yes that meets the new ones still counts.
    votes: cause === "terms_changed" ? votes : undefined,
    editedBy: cause === "invalid_edit" ? approval?.beforeEdit?.editedBy : editedBy
  }
}

/** The call after an event about its approval, or nothing if its stage does not allow the event. */
export const advanceApproval = (call: Call, { kind, data, occurredAt }: ApprovalEvent): Call | undefined => {
  const { stage, approval, votes = [] } = call
  if (kind === "approval.requested") {
    if (stage._tag !== "Asking") return undefined
    const asked = { ...data, since: occurredAt }
    return { ...call, stage: { _tag: "Waiting" }, approval: asked, summary: data.summary, normalInput: undefined }
  }
  if (approval?.pendingId !== data.pendingId) return undefined
  if (kind === "approval.voided") return voided(call, data)
  if (stage._tag !== "Waiting") return undefined
  const { actorId, roles, reason } = data
  const vote = voteOn(approval, data, occurredAt)
  if (kind === "approval.voted") return { ...call, votes: [...votes, vote] }
  const approved = { ...approval, approver: { actorId, roles } }
  if (kind === "approval.edited") {
    const beforeEdit = { input: approval.input, editedBy: call.editedBy }
    const edited = { ...approved, input: data.input, beforeEdit }
    return {
      ...call,
      stage: { _tag: "Proposed" },
      approval: edited,
      votes: [vote],
      editedBy: actorId,
      summary: undefined
    }
  }
  if (data.verdict === "approve")
    return { ...call, stage: { _tag: "Proposed" }, approval: approved, votes: [...votes, vote] }
  return { ...call, stage: { _tag: "Refused", reason: `rejected by ${actorId}${reason ? `: ${reason}` : ""}` } }
}

/** Another attempt may pay again, so asking for one is its only vote, and has to meet all that policy demands. */
export const votesAfterRetry = (
  { approval }: Call,
  { data: { actorId = "", roles }, occurredAt }: EventOf<"effect.settled">
): Call["votes"] => approval && [voteOn(approval, { actorId, roles }, occurredAt)]

/** A result as the model gets it, which has to know where another input ran than it asked for. */
export const asTold = ({ result, edited }: Pick<DataOf<"tool.completed">, "result" | "edited">): ToolResult => {
  if (edited === undefined) return result
  const notice = "An approver changed the input of this call"
  return result.status === "completed"
    ? { ...result, output: { notice, input: edited, output: result.output } }
    : { ...result, reason: `${result.reason} (${notice} to ${JSON.stringify(edited)})` }
}
