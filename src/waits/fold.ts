import type { EventOf } from "../contract/AgentEvent.js"
import type { Pending } from "../contract/RunOutcome.js"
import { type Call, inputOf } from "../lifecycle/State.js"

export type WaitEvent = EventOf<"wait.opened" | "wait.began" | "wait.answered" | "wait.reopened" | "wait.expired">

/** A callback shows that its job ran, so it is taken even while the call is in doubt, or about to be tried again. */
export const takesAnswer = ({ stage, wait }: Call): boolean =>
  stage._tag === "Awaiting" ||
  (wait !== undefined && wait.tokenHashes.length > 0 && !["Answered", "Settled", "Finished"].includes(stage._tag))

/** The call after an event about its wait, or nothing if its stage does not allow the event. */
export const advanceWait = (call: Call, { kind, data, occurredAt, sequence }: WaitEvent): Call | undefined => {
  const { stage, wait } = call
  if (kind === "wait.opened") {
    if (stage._tag !== "Started") return undefined
    const { tokenHash, ...opened } = data
    const tokenHashes = [...(wait?.tokenHashes ?? []), ...(tokenHash ? [tokenHash] : [])]
    const next = opened.kind === "question" ? ({ _tag: "Awaiting" } as const) : stage
    return { ...call, stage: next, wait: { ...opened, since: occurredAt, tokenHashes } }
  }
  if (wait?.pendingId !== data.pendingId) return undefined
  switch (kind) {
    case "wait.began":
      return stage._tag === "Started" ? { ...call, stage: { _tag: "Awaiting" } } : undefined
    case "wait.answered": {
      const reply = { output: data.output, sequence }
      if (stage._tag === "Answered" && wait.outputSchema)
        return { ...call, stage: { ...stage, behind: [...stage.behind, reply] } }
      return takesAnswer(call) ? { ...call, stage: { _tag: "Answered", ...reply, behind: [] } } : undefined
    }
    case "wait.reopened": {
      if (stage._tag !== "Answered") return undefined
      const [next, ...behind] = stage.behind
      return { ...call, stage: next ? { _tag: "Answered", ...next, behind } : { _tag: "Awaiting", fault: data.reason } }
    }
    case "wait.expired":
      return stage._tag === "Awaiting" ? { ...call, wait: { ...wait, tokenHashes: [] } } : undefined
  }
}

export const pendingWait = (call: Call): Array<Pending> => {
  const { callId, tool, stage, wait, summary } = call
  if (stage._tag !== "Awaiting" || wait === undefined) return []
  const { pendingId: id, since, expiresAt } = wait
  const input = inputOf(call)
  const entry = { id, since, callId, tool, input, summary, expiresAt }
  const fault = stage.fault && `The last answer was not taken: ${stage.fault}`
  if (wait.kind === "callback") return [{ kind: "callback", ...entry, reason: fault ?? `${tool} waits for its result` }]
  const { question = "", choices = [] } = wait.asked ?? {}
  return [
    {
      kind: "question",
      ...entry,
      reason: fault ?? question,
      question,
      choices: choices.length > 0 ? choices : undefined
    }
  ]
}
