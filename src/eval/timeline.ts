import * as Schema from "effect/Schema"
import type { EventKind } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { describeEvent, withReason } from "../display/events.js"
import { ScoreEvidence } from "./EvalCase.js"
import type { Turn } from "./Run.js"

/** An event of a run, as a person reads it. */
export const Moment = Schema.Struct({
  ...ScoreEvidence.fields,
  actor: Schema.Literal("user", "model", "call", "policy", "approver", "result", "harness"),
  text: Schema.String
})
export type Moment = typeof Moment.Type

const actors: Readonly<Partial<Record<EventKind, Moment["actor"]>>> = {
  "run.started": "user",
  "model.completed": "model",
  "tool.proposed": "call",
  "policy.decided": "policy",
  "approval.requested": "policy",
  "message.received": "user",
  "approval.voted": "approver",
  "approval.edited": "approver",
  "approval.decided": "approver",
  "approval.refused": "approver",
  "tool.completed": "result",
  "tool.uncertain": "result"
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
      const { label, text, routine } = describeEvent(event)
      if (routine && !isCited) return []
      const actor = actors[event.kind] ?? "harness"
      const told = actor === "user" || label === actor ? text : withReason(label, text)
      return [{ turn, sequence, actor, text: clip(told, maxLength) }]
    })
  )
