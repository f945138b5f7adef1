import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Agent } from "../../agent/Agent.js"
import { DurationInput } from "../../contract/Budget.js"
import type { InvalidRequest } from "../../contract/errors.js"
import type { Harness } from "../../harness/Service.js"
import type { Options as HarnessOptions } from "../../harness/settings.js"
import type { Provider } from "../../provider/Provider.js"
import { reachableFrom } from "../../teams/team.js"
import { checkStandard, refuse, type Standard } from "../baseline.js"
import { Amount, type EvalCase } from "../EvalCase.js"
import type { Evaluator } from "../Evaluator.js"
import { checker, describeFault } from "../files.js"
import type { Judge } from "../judge.js"
import type { Trial } from "../summary.js"
import { faultInCases } from "./preflight.js"
import type { StandIn } from "./sandbox.js"

/** A provider, with an optional note that every report shows beside its name. */
export type Contender<R = never> =
  | Layer.Layer<Provider, unknown, R>
  | { readonly layer: Layer.Layer<Provider, unknown, R>; readonly note?: string | undefined }

export interface Progress {
  readonly done: number
  readonly total: number
  readonly provider: string
  readonly caseId: string
  /** From 0. */
  readonly trial: number
  readonly status: Trial["status"]
  readonly spentUsd: number | undefined
}

/** `Provided` is what `environment` gives. The other parameters are what each option needs. */
export interface Options<
  RAgent = never,
  RProvider = never,
  REvaluator = never,
  RStandIn = never,
  RJudge = never,
  Provided = never,
  REnvironment = never
> extends Standard {
  readonly agent: Agent<unknown, RAgent>
  readonly cases: ReadonlyArray<EvalCase>
  /** By name. Each is built once. */
  readonly providers: Readonly<Record<string, Contender<RProvider>>>
  /** Of each case on each provider. 1 when absent. */
  readonly trials?: number | undefined
  /** How many trials run at once. 4 when absent. */
  readonly concurrency?: number | undefined
  /** For the whole evaluation, judges included. It holds as `Quota.modelCost` does. */
  readonly maxCostUsd?: number | undefined
  /** For a trial's turns, and again for its environment and each evaluator. 10 minutes when absent. */
  readonly timeout?: Duration.DurationInput | undefined
  /** By tool name. A case's `toolResults` come first. */
  readonly standIns?: Readonly<Record<string, StandIn<RStandIn>>> | undefined
  /** Lets all writes, or the named ones, really run. Otherwise a write with no stand-in makes its trial an error. */
  readonly runWrites?: boolean | ReadonlyArray<string> | undefined
  /** Built anew for each trial, for its tools, rules, stand-ins and evaluators. */
  readonly environment?: Layer.Layer<Provided, unknown, REnvironment> | undefined
  /** Applied to every case, besides its expectations. */
  readonly evaluators?: ReadonlyArray<Evaluator<REvaluator | Harness>> | undefined
  /** Grades the `judge` rubrics of the cases. */
  readonly judge?: Judge<RJudge> | undefined
  /** For the in-memory harness that each trial gets. */
  readonly harness?: Pick<HarnessOptions, "limits" | "prices" | "redact"> | undefined
  readonly onProgress?: ((progress: Progress) => unknown) | undefined
}

const Positive = Schema.optional(Schema.Int.pipe(Schema.positive()))
const unchecked = Schema.optional(Schema.Unknown)

// Strict, since a misspelt `maxCostUsd` or `gate` would lift a control.
const checkShape = checker(
  Schema.Struct({
    agent: Schema.Object,
    cases: Schema.Array(Schema.Unknown),
    providers: Schema.Object,
    trials: Positive,
    concurrency: Positive,
    maxCostUsd: Schema.optional(Amount),
    timeout: Schema.optional(DurationInput),
    runWrites: Schema.optional(Schema.Union(Schema.Boolean, Schema.Array(Schema.String))),
    standIns: unchecked,
    environment: unchecked,
    evaluators: unchecked,
    judge: unchecked,
    harness: unchecked,
    onProgress: unchecked,
    baseline: unchecked,
    gate: unchecked
  })
)

// Some Layers have a field of that name themselves, which holds the one that they were made from.
const isLabelled = <R>(contender: Contender<R>): contender is Extract<Contender<R>, { layer: unknown }> =>
  !Layer.isLayer(contender) && Predicate.hasProperty(contender, "layer")

export const spelledOut = <R>(contender: Contender<R>): Extract<Contender<R>, { layer: unknown }> =>
  isLabelled(contender) ? contender : { layer: contender }

const MAX_TRIALS = 1_000_000

/** Refuses, before anything is spent, an evaluation that could not mean what its author meant. */
export const checkOptions = (
  options: Options<unknown, unknown, unknown, unknown, unknown, never, unknown>
): Effect.Effect<void, InvalidRequest> => {
  const shape = checkShape(options)
  if (Either.isLeft(shape)) return refuse(describeFault(shape.left))
  const { agent, cases, trials = 1, standIns = {} } = options
  const providers = Object.keys(options.providers)
  if (cases.length === 0) return refuse("There is no case to run")
  if (providers.length === 0) return refuse("There is no provider to run the cases on")
  if (cases.length * providers.length * trials > MAX_TRIALS) return refuse(`That is more than ${MAX_TRIALS} trials`)
  const [notLayer] = Object.entries(options.providers).find(([, each]) => !Layer.isLayer(spelledOut(each).layer)) ?? []
  if (notLayer !== undefined)
    return refuse(`Provider ${notLayer} is not a Layer. Provider.layerModel makes one of an adapter`)
  const stray = Object.keys(standIns).find((name) => !reachableFrom(agent).some(({ tools }) => tools.has(name)))
  if (stray !== undefined) return refuse(`standIns: Agent ${agent.name} has no tool ${stray}`)
  const fault = faultInCases(agent, cases, options.judge !== undefined)
  return fault === undefined ? checkStandard(options, agent.name, providers) : refuse(fault)
}
