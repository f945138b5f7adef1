import * as Schema from "effect/Schema"
import type { AgentEvent } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { ScoreEvidence } from "../contract/Evaluator.js"
import { toolResultText } from "../contract/Tool.js"
import { describeCall } from "./match.js"
import { outputText, type Turn } from "./Run.js"

/** An event of a run, as a person reads it. */
export const Moment = Schema.Struct({
  ...ScoreEvidence.fields,
  actor: Schema.Literal("user", "model", "call", "policy", "approver", "result", "harness"),
  text: Schema.String
})
export type Moment = typeof Moment.Type

const because = (reason: string | undefined): string => (reason ? `: ${reason}` : "")

const told = ({ kind, data }: AgentEvent): readonly [Moment["actor"], string] | undefined => {
  switch (kind) {
    case "run.started":
      return ["user", data.request.task]
    case "model.completed": {
      const text = data.output
        .map((part) => (part.type === "text" || part.type === "refusal" ? part.text : ""))
        .join("")
      return text === "" ? undefined : ["model", text]
    }
    case "model.failed":
      return ["harness", `The model call failed: ${data.error.message}`]
    case "tool.proposed":
      return ["call", describeCall(data)]
    case "policy.decided":
      return data.verdict === "deny" ? ["policy", `Denied ${data.tool}${because(data.reason)}`] : undefined
    case "approval.requested":
      return ["policy", `Asked about ${data.tool}${because(data.reason)}`]
    case "approval.decided": {
      const verb = data.verdict === "approve" ? "approved" : "rejected"
      return ["approver", `${data.actorId} ${verb} ${data.tool}${because(data.reason)}`]
    }
    case "tool.completed":
      return ["result", `${data.tool}: ${toolResultText(data.result)}`]
    case "tool.uncertain":
      return ["result", `${data.tool} may or may not have taken effect${because(data.reason)}`]
    case "output.rejected":
      return ["harness", `The output was refused${because(data.reason)}`]
    case "run.paused":
      return ["harness", "Paused"]
    case "run.completed":
      return ["harness", `Succeeded: ${outputText(data.output)}`]
    case "run.failed":
      return ["harness", `Failed: ${data.error.message}`]
    case "run.cancelled":
      return ["harness", `Cancelled${because(data.reason)}`]
    case "run.limited":
      return ["harness", `Stopped by the budget: ${data.stopReason}`]
    default:
      return undefined
  }
}

/** The events that tell the story, and any other that is `cited`, each cut to `maxLength`. */
export const timelineOf = (
  turns: ReadonlyArray<Turn>,
  maxLength: number,
  cited: ReadonlyArray<ScoreEvidence> = []
): Array<Moment> =>
  turns.flatMap(({ turn, events }) =>
    events.flatMap((event) => {
      const { sequence } = event
      const isCited = cited.some((each) => each.turn === turn && each.sequence === sequence)
      const moment = told(event) ?? (isCited ? (["harness", event.kind] as const) : undefined)
      return moment ? [{ turn, sequence, actor: moment[0], text: clip(moment[1], maxLength) }] : []
    })
  )
