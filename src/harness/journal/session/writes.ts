import type { AgentEvent, EventOf } from "../../../contract/AgentEvent.js"
import { clip } from "../../../contract/describe.js"
import { textTokens } from "../../../contract/estimate.js"
import type { ListedWrites } from "../../../contract/HistoryCut.js"
import { unaskedCallsIn } from "../../../contract/hostedCalls.js"
import type { Json } from "../../../contract/Json.js"

const MAX_DETAIL_LENGTH = 500

/** A call that changed something, or may have. Its input and result are JSON text, so neither can break out of a line. */
export interface Write {
  readonly runId: string
  readonly callId: string
  readonly tool: string
  readonly input: string
  readonly uncertain: boolean
  readonly result?: string | undefined
  readonly hidden?: ListedWrites["hidden"]
}

const detail = (value: Json): string => clip(JSON.stringify(value), MAX_DETAIL_LENGTH)

/** A successor takes over the writes that were in doubt. Those with a result stay with the run that made them. */
const isAttempt = (event: AgentEvent): event is EventOf<"tool.started" | "tool.inherited"> =>
  event.kind === "tool.inherited"
    ? event.data.idempotencyKey !== undefined && event.data.result === undefined
    : event.kind === "tool.started" && event.data.effect !== "read"

/** In the order in which they started, a subagent's and a vendor's included. */
export const writesOf = (events: ReadonlyArray<AgentEvent>): Array<Write> => {
  const inputs = new Map<string, Json>()
  const writes = new Map<string, Write>()
  const done = (callId: string, result?: Json): void => {
    const write = writes.get(callId)
    if (write)
      writes.set(callId, { ...write, uncertain: false, result: result === undefined ? result : detail(result) })
  }
  for (const event of events) {
    const { kind, data, runId } = event
    if (kind === "tool.proposed" || kind === "approval.requested" || kind === "approval.edited")
      inputs.set(data.callId, data.input)
    else if (isAttempt(event)) {
      const { callId, tool, input } = event.data
      if (input !== undefined) inputs.set(callId, input)
      writes.set(callId, { runId, callId, tool, input: detail(inputs.get(callId) ?? null), uncertain: true })
    } else if (kind === "tool.completed") {
      if (data.result.status === "completed") done(data.callId, data.result.output)
      else if (data.result.status !== "uncertain") writes.delete(data.callId)
    } else if (kind === "child.ended") {
      // The call itself changed nothing, whereas a child that failed may have.
      if (data.pending.length === 0 && data.result.status !== "uncertain") writes.delete(data.callId)
      for (const [index, { tool, input }] of data.writes.entries()) {
        const callId = `${data.callId}/${index}`
        writes.set(callId, { runId, callId, tool, input: clip(input, MAX_DETAIL_LENGTH), uncertain: false })
      }
    } else if (kind === "model.completed") {
      for (const { id: callId, name: tool, input, result } of unaskedCallsIn(data.output)) {
        if (result.status !== "failed")
          writes.set(callId, { runId, callId, tool, input: detail(input), uncertain: true })
        if (result.status === "completed") done(callId, result.output)
      }
    } else if (kind === "effect.settled") {
      if (data.resolution === "done") done(data.callId)
      else if (data.resolution === "failed") writes.delete(data.callId)
    }
  }
  return [...writes.values()]
}

export const lineOf = ({ tool, input, uncertain, result, hidden }: Write): string => {
  const call = `- ${tool} ${hidden === "input and result" ? "(input not shown)" : input}`
  if (uncertain) return `${call}: unknown whether this took effect, so do not repeat it`
  if (result === undefined) return `${call}: done`
  return `${call}: done, ${hidden ? "result not shown" : `with the result ${result}`}`
}

/** As many as fit, in their order. Uncertain ones have the first claim, and then the newest. */
export const boundWrites = (writes: ReadonlyArray<Write>, maxCount: number, maxTokens: number): Array<Write> => {
  const chosen = new Set<Write>()
  let tokens = 0
  for (const write of writes.toReversed().sort((a, b) => Number(b.uncertain) - Number(a.uncertain))) {
    tokens += textTokens(lineOf(write))
    if (chosen.size + 1 > maxCount || tokens > maxTokens) break
    chosen.add(write)
  }
  return writes.filter((write) => chosen.has(write))
}

/** What a cut records of them. */
export const idsOf = (writes: ReadonlyArray<Write>): Array<ListedWrites> => {
  const listed: Array<ListedWrites & { callIds: Array<string> }> = []
  for (const { runId, callId, hidden } of writes) {
    const last = listed.at(-1)
    if (last?.runId === runId) last.callIds.push(callId)
    else listed.push({ runId, callIds: [callId], hidden })
  }
  return listed
}
