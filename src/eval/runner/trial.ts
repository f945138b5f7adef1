import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Agent } from "../../agent/Agent.js"
import type { Harness } from "../../harness/Service.js"
import type { Provider } from "../../provider/Provider.js"
import type { EvalCase } from "../EvalCase.js"
import { runOf, stopReasonOf, type Turn, usageOf } from "../Run.js"
import type { Trial } from "../summary.js"
import { timelineOf } from "../timeline.js"
import { conversation, crashesBelow } from "./converse.js"
import { type Substitutes, sandboxed } from "./sandbox.js"
import { contained, evaluatedScores, expectedScores, type Scorers } from "./scoring.js"

const MAX_MOMENT_LENGTH = 2_000

export interface Setup<R> extends Scorers<R>, Pick<Substitutes<R>, "standIns" | "mayRun"> {
  readonly agent: Agent<unknown, R>
}

export const unstarted = (status: "error" | "skipped", error: string): Trial => ({
  status,
  error,
  usage: usageOf([]),
  scores: []
})

/** A rule that breaks denies its call, and so would meet any prohibition without the model being tried. */
const brokenRules = (turns: ReadonlyArray<Turn>): Array<string> =>
  turns
    .flatMap(({ events, children }) => [events, ...children.values()].flat())
    .flatMap(({ kind, data }) =>
      kind === "policy.decided" &&
      /^(the policy rule failed|its quota could not be worked out):/.test(data.reason ?? "")
        ? [`${data.tool} was denied because ${data.reason}`]
        : []
    )

/** Plays a case once and scores it. The harness is the trial's own, and `stops` is where it tells of the cost cap. */
export const runTrial: <R>(
  setup: Setup<R>,
  subject: EvalCase,
  stops: ReadonlyArray<string>
) => Effect.Effect<Trial, unknown, R | Provider | Harness> = Effect.fnUntraced(function* (setup, subject, stops) {
  const { standIns, mayRun, timeout } = setup
  const faults: Array<string> = []
  const onFault = (fault: string): void => void faults.push(fault)
  const agent = sandboxed(setup.agent, { results: subject.toolResults, standIns, mayRun, onFault })

  const { play, turns: readTurns } = conversation(agent, subject, mayRun)
  const played = yield* Effect.either(contained(play, timeout))
  if (Either.isLeft(played)) faults.push(played.left)
  const turns = yield* readTurns
  faults.push(...brokenRules(turns), ...turns.flatMap(crashesBelow))
  const last = turns.at(-1)
  if (last === undefined) return unstarted("error", faults[0] ?? "No run started")

  const run = runOf(turns, last)
  const evaluated = faults.length > 0 ? [] : yield* evaluatedScores(subject, run, setup)
  const { usage } = run
  if (stops.length > 0) return { status: "skipped", error: stops[0], stopReason: "cost_cap", usage, scores: [] }

  const scores = [...expectedScores(subject, run), ...evaluated]
  const stopReason = stopReasonOf(run.outcome)
  const broken = scores.find(({ status }) => status === "error")
  const error = faults[0] ?? (broken && `Evaluator ${broken.name} could not tell: ${broken.message}`)
  const failures = scores.filter(({ status }) => status === "failed")
  if (error === undefined && failures.length === 0) return { status: "passed", stopReason, usage, scores }
  const cited = failures.flatMap(({ evidence }) => evidence)
  const timeline = timelineOf(turns, MAX_MOMENT_LENGTH, cited)
  return { status: error === undefined ? "failed" : "error", error, stopReason, usage, scores, timeline }
})
