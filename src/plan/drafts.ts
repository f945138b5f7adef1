import type { Draft } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import type { EffectClass, ToolResult } from "../contract/Tool.js"
import { type Identity, pendingIdOf } from "../lifecycle/ids.js"
import { type Call, inputOf, isInDoubt, type State } from "../lifecycle/State.js"
import { LAST_INSTANT } from "../lifecycle/time.js"
import type { Role, Setup } from "./types.js"

type Named = Pick<Call, "callId" | "tool">

/** Nothing stands for never. */
export const timeAfter = (now: number, millis = Number.POSITIVE_INFINITY): string | undefined =>
  now + millis < LAST_INSTANT ? new Date(now + millis).toISOString() : undefined

export const roleOf = ({ tools }: Pick<Setup, "tools">, call: Call): Role | undefined =>
  call.native ? undefined : tools.get(call.tool)?.role

/** Where a tool's class has changed since the call was recorded, the stricter one counts. */
export const effectOf = ({ tools }: Pick<Setup, "tools">, call: Call): EffectClass => {
  const current = call.native ? undefined : tools.get(call.tool)?.spec.effect
  if (call.effect === "write" || current === "write") return "write"
  return call.effect === "idempotent" || current === "idempotent" ? "idempotent" : "read"
}

export const completion = (call: Named | Call, result: ToolResult): Draft => {
  const { callId, tool } = call
  const edited = "editedBy" in call && call.editedBy !== undefined ? inputOf(call) : undefined
  return { kind: "tool.completed", data: { callId, tool, result, edited } }
}

/** Where an earlier attempt may have taken effect, "failed" or "denied" could be untrue. */
export const finish = (state: State, call: Named, result: ToolResult): Draft =>
  result.status !== "completed" && isInDoubt(state, call.callId)
    ? completion(call, {
        status: "uncertain",
        reason: `an earlier attempt has no known end, and then: ${result.reason}`
      })
    : completion(call, result)

/** `sequence` is the place that the first of the drafts will have. */
export const markUncertain = (
  identity: Identity,
  sequence: number,
  calls: ReadonlyArray<Named>,
  reason: string
): Array<Draft> =>
  calls.map(({ callId, tool }, index) => ({
    kind: "tool.uncertain",
    data: {
      callId,
      tool,
      pendingId: pendingIdOf(identity, sequence + index, "uncertain", callId),
      reason: clip(reason)
    }
  }))

/** What the tool's `reconcile` has found to be done. */
export const confirm = (call: Call, pendingId: string, result: ToolResult): Array<Draft> => [
  { kind: "effect.settled", data: { callId: call.callId, tool: call.tool, pendingId, resolution: "done" } },
  completion(call, result)
]
