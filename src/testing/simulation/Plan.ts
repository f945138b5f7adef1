import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { AgentEvent, type EventKind } from "../../contract/AgentEvent.js"
import { Exact, RetryRequest } from "../../contract/Commands.js"
import { describeParseError } from "../../contract/describe.js"
import { Count } from "../../contract/Identity.js"
import { isJson, isJsonObject, Json, JsonObject } from "../../contract/Json.js"
import { RunRequest } from "../../contract/RunRequest.js"
import type { ScriptedCall, Turn } from "../Script.js"

const Ordinal = Schema.Int.pipe(Schema.positive())
const flag = Schema.optional(Schema.Boolean)

const StoreBoundary = Schema.Literal("before_append", "after_append", "before_load")

/** A moment at which a process touches the world. */
export const Boundary = Schema.Literal(...StoreBoundary.literals, "model_call", "before_effect", "after_effect")
export type Boundary = typeof Boundary.Type

const Kind = Schema.Literal(...AgentEvent.members.map(({ fields }): EventKind => fields.kind.literals[0]))

/** In a subagent's run: the number of each call that leads there, from the root down. */
const under = Schema.optional(Schema.Array(Ordinal))

const place = {
  under,
  /** Counts the calls that the model proposes, from 1. At `model_call`, it means once that call has been proposed. */
  call: Schema.optional(Ordinal),
  /** Counts the calls to the model, from 1. */
  step: Schema.optional(Ordinal),
  /** An event that the append holds. */
  event: Schema.optional(Kind),
  /** Which of the moments that fit. The first by default. */
  nth: Schema.optional(Ordinal)
}

const lasts = Schema.optional(Count)

const faultKinds = {
  crash: Exact({ crash: Boundary, ...place }),
  freeze: Exact({ freeze: Boundary, ...place }),
  interrupt: Exact({ interrupt: Boundary, ...place }),
  cancel: Exact({ cancel: Boundary, ...place }),
  message: Exact({ message: Boundary, text: Schema.optional(Schema.NonEmptyString), ...place }),
  fail: Exact({ fail: StoreBoundary, /** Milliseconds for which the store stays out of reach. */ lasts, ...place }),
  defect: Exact({ defect: StoreBoundary, ...place }),
  outage: Exact({
    outage: Schema.Literal("model_call"),
    /** Milliseconds for which the model stays down. */ lasts,
    ...place
  })
}

export type FaultKind = keyof typeof faultKinds

export const kindOf = (fault: Fault): FaultKind => Object.keys(faultKinds).find((kind) => kind in fault) as FaultKind

/** A value is held to the one kind that it names, since a union would say why it is none of the others too. */
const oneKindOf = <Kinds extends Record<string, Schema.Schema.AnyNoContext>>(kinds: Kinds) =>
  Schema.Union(...(Object.values(kinds) as Array<Kinds[keyof Kinds]>)).annotations({
    message: ({ actual }) => {
      const named = Object.entries(kinds).find(([name]) => Predicate.hasProperty(actual, name))
      const checked = named && Schema.validateEither(named[1])(actual)
      const message =
        checked?._tag === "Left" ? describeParseError(checked.left) : `Expected one of ${Object.keys(kinds).join(", ")}`
      return { message, override: true }
    }
  })

/** It strikes once. One whose moment never comes does nothing. */
export const Fault = oneKindOf(faultKinds)
export type Fault = typeof Fault.Type

const when = { under, call: Ordinal, /** Milliseconds from the question. */ after: Schema.optional(Count) }

/** It serves one question about its call. With none left, people approve, answer, and tell the truth about a write. */
export const Answer = oneKindOf({
  verdict: Exact({
    ...when,
    verdict: Schema.Literal("approve", "reject"),
    /** One person's try, after which the next answer serves the same ask. Without it, enough people say so. */
    by: Schema.optional(Schema.Literal("approver", "requester", "outsider", "escalation")),
    /** Fields that the first to approve puts in the place of the input's. */
    edit: Schema.optional(JsonObject)
  }),
  resolution: Exact({ ...when, resolution: Schema.Literal("done", "failed", "retry") }),
  reply: Exact({
    ...when,
    /** To a question, or as a callback. */
    reply: Schema.Literal("once", "twice", "early"),
    /** One that fits by default. */
    output: Schema.optional(Json),
    /** What the second of two says. The same by default. */
    second: Schema.optional(Json)
  })
})
export type Answer = typeof Answer.Type

/** A person goes on from a run that has failed or was limited. */
export const Retry = Exact({
  /** Milliseconds for which the run lies there first. */
  after: Schema.optional(Count),
  /** How many people ask at once. */
  processes: Schema.optional(Ordinal),
  budget: RetryRequest.fields.budget
})
export type Retry = typeof Retry.Type

/** How the run is started, resumed, recovered or retried once. */
export const Round = Exact({
  /** Milliseconds for which the run lies there first. */
  after: Schema.optional(Count),
  /** How many processes race for it. */
  processes: Schema.optional(Ordinal),
  /** They follow it as a Stream. */
  stream: flag,
  /** They recover it without waiting for its lease. */
  force: flag,
  /** A pause is resumed with one answer missing, and an abandoned run is answered before it is recovered. */
  outOfTurn: flag,
  /** Someone cancels it first. */
  cancel: flag,
  /** Milliseconds after which the next round begins, even if this one is still going. */
  lasts: Schema.optional(Count)
})
export type Round = typeof Round.Type

/** Someone subscribes to the runs' events. Deliveries count from 1. */
export const Subscriber = Exact({
  kinds: Schema.optional(Schema.NonEmptyArray(Kind)),
  /** The deliveries that it answers with an error. */
  fails: Schema.optional(Schema.Array(Ordinal)),
  /** The deliveries just after which the sender is killed. */
  crashes: Schema.optional(Schema.Array(Ordinal))
})
export type Subscriber = typeof Subscriber.Type

/** Has the model try out the tool's rule, and move a number to the nearest place where the answer changes. */
export const Edge = Exact({
  path: Schema.Array(Schema.String),
  /** Takes the first number above that place, and not the last below it. */
  past: flag,
  within: Schema.optional(Schema.Tuple(Schema.Finite, Schema.Finite))
})
export type Edge = typeof Edge.Type

export interface PlannedCall extends ScriptedCall {
  readonly edge?: Edge | undefined
  /** What the model does in the run of the subagent that this calls. */
  readonly script?: ReadonlyArray<PlannedTurn | string> | undefined
}

export interface PlannedTurn extends Turn {
  readonly calls?: ReadonlyArray<PlannedCall> | undefined
}

const hasCalls = Schema.is(
  Schema.Struct({
    calls: Schema.optional(
      Schema.Array(
        Schema.Struct({
          name: Schema.String,
          edge: Schema.optional(Edge),
          script: Schema.optional(Schema.Array(Schema.declare(isTurn)))
        })
      )
    )
  })
)

function isTurn(turn: unknown): turn is PlannedTurn | string {
  return typeof turn === "string" || (isJson(turn) && isJsonObject(turn) && hasCalls(turn))
}

const turnFields: Record<keyof PlannedTurn, true> = {
  reasoning: true,
  text: true,
  output: true,
  refusal: true,
  calls: true,
  finishReason: true,
  usage: true,
  error: true,
  delay: true,
  hang: true,
  cutAfter: true,
  deferred: true,
  native: true
}
const callFields: Record<keyof PlannedCall, true> = {
  name: true,
  input: true,
  id: true,
  rawInput: true,
  hosted: true,
  edge: true,
  script: true
}

/** A call in a turn's place, or `args` for `input`, would run nothing, and so pass any property. */
const strayFieldIn = (entry: PlannedTurn | string): string | undefined => {
  const strayIn = (what: string, fields: object, given: object): Array<string> =>
    Object.keys(given).flatMap((name) =>
      Object.hasOwn(fields, name) ? [] : `A ${what} has no field ${name}, only ${Object.keys(fields).join(", ")}`
    )
  const turn = turnOf(entry)
  return [
    ...strayIn("turn", turnFields, turn),
    ...(turn.calls ?? []).flatMap((call) => strayIn("call", callFields, call)),
    ...(turn.calls ?? []).flatMap(({ script = [] }) => script.flatMap((below) => strayFieldIn(below) ?? []))
  ][0]
}

const FixedTurn = Schema.declare(isTurn, {
  message: () => "Expected a text, or a turn as plain JSON whose calls have names. A function cannot be part of a plan"
}).pipe(Schema.filter(strayFieldIn))

export const FixedScript = Schema.Array(FixedTurn)
export type FixedScript = typeof FixedScript.Type

/** All that happens to one run and its successors, as plain JSON. */
export const Plan = Exact({
  /** What the model does. After the last turn it gives a final answer. */
  script: FixedScript,
  answers: Schema.optional(Schema.Array(Answer)),
  faults: Schema.optional(Schema.Array(Fault)),
  /** One for each run that fails or is limited, in turn. With none left, it stays ended. */
  retries: Schema.optional(Schema.Array(Retry)),
  request: Schema.optional(Schema.partial(RunRequest)),
  rounds: Schema.optional(Schema.Array(Round)),
  subscriber: Schema.optional(Subscriber),
  /** An owner hears of other writers a second late, or never. */
  watch: Schema.optional(Schema.Literal("late", "silent")),
  /** Shuffles the order in which fibers run. */
  seed: Schema.optional(Schema.Int)
})
export type Plan = typeof Plan.Type

export const turnOf = (entry: PlannedTurn | string): PlannedTurn =>
  typeof entry === "string" ? { text: entry } : entry

export const callsOf = (script: FixedScript): Array<PlannedCall> => script.flatMap((turn) => turnOf(turn).calls ?? [])

/** A call as the timeline numbers it: "2.1" is the first call of the subagent that the second call has started. */
export const labelOf = (under: ReadonlyArray<number> = [], call: number | "" = ""): string => [...under, call].join(".")
