import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { tightestBudget } from "../contract/Budget.js"
import { describeError } from "../contract/describe.js"
import { InvalidRequest, PriceUnknown } from "../contract/errors.js"
import * as Harness from "../harness/index.js"
import { demandPrices } from "../harness/operations/admission.js"
import { makePriceList } from "../harness/prices.js"
import { digest } from "../lifecycle/digest.js"
import { Provider, type Service } from "../provider/Provider.js"
import type { EvalCase } from "./EvalCase.js"
import { judgeLayer } from "./judge.js"
import * as Report from "./Report.js"
import { checkOptions, type Options, type Progress, spelledOut } from "./runner/options.js"
import { Purse } from "./runner/Purse.js"
import { contained } from "./runner/scoring.js"
import { runTrial, type Setup, unstarted } from "./runner/trial.js"
import * as Scorecard from "./Scorecard.js"
import type { Trial } from "./summary.js"

export type { Contender, Options, Progress } from "./runner/options.js"
export type { StandIn } from "./runner/sandbox.js"

/** A provider, or why it could not be built. */
type Built = Either.Either<Service, string>

const build = <R>(layer: Layer.Layer<Provider, unknown, R>, timeout: Duration.Duration) =>
  Effect.either(contained(Effect.map(Layer.build(layer), Context.get(Provider)), timeout))

const asJson = <A extends Pick<EvalCase, "budget">>({ budget, ...rest }: A) => ({
  ...rest,
  budget: tightestBudget(budget)
})

/** Leaves out what cannot change a result. */
const digestOf = ({ description: _, tags: __, turns = [], ...definition }: EvalCase): string =>
  digest(asJson(definition), turns.map(asJson)).slice(0, 12)

/** A listener that breaks must not lose results that have been paid for. */
const tell = (listener: Options["onProgress"], progress: Progress): Effect.Effect<void> =>
  Effect.suspend(() => {
    const result = listener?.(progress)
    return Effect.isEffect(result) ? (result as Effect.Effect<void, unknown>) : Effect.tryPromise(async () => result)
  }).pipe(Effect.catchAllCause((cause) => Effect.logWarning("onProgress failed", cause)))

/** Runs every case on every provider, scores the trials, and compares and gates the providers. */
export const run = <
  RAgent = never,
  RProvider = never,
  REvaluator = never,
  RStandIn = never,
  RJudge = never,
  Provided = never,
  REnvironment = never
>(
  options: Options<RAgent, RProvider, REvaluator, RStandIn, RJudge, Provided, REnvironment>
): Effect.Effect<
  Report.Report,
  InvalidRequest | PriceUnknown,
  | Exclude<Exclude<Exclude<RAgent | REvaluator | RStandIn, Provider>, Harness.Harness>, Provided>
  | RProvider
  | RJudge
  | REnvironment
> =>
  Effect.gen(function* () {
    yield* checkOptions(options)
    const { agent, cases, trials = 1, concurrency = 4, runWrites = false, evaluators = [], standIns } = options
    const { limits, prices, redact } = options.harness ?? {}
    const timeout = Duration.decode(options.timeout ?? "10 minutes")
    const createdAt = new Date(yield* Clock.currentTimeMillis).toISOString()
    const { purse, harness } = yield* Effect.try({
      try: () => {
        const purse = new Purse(options.maxCostUsd)
        return { purse, harness: Layer.fresh(Harness.layerWith({ limits, prices, redact, quotas: purse.quotas })) }
      },
      catch: (error) => new InvalidRequest({ message: describeError(error) })
    })
    // With no environment, `Provided` is its default, never.
    const environment = Effect.mapError(
      contained(Layer.build(options.environment ?? (Layer.empty as Layer.Layer<Provided>)), timeout),
      (why) => `The environment did not start: ${why}`
    )

    const contenders = yield* Effect.forEach(Object.entries(options.providers), ([provider, given]) => {
      const { layer, note } = spelledOut(given)
      return Effect.map(build(layer, timeout), (built) => ({ provider, note, built }))
    })
    const judge = options.judge && (yield* build(judgeLayer(options.judge), timeout))
    if (options.maxCostUsd !== undefined) {
      const priceList = makePriceList(prices)
      const named = [
        ...contenders.map(({ provider, built }) => [`Provider ${provider}`, built] as const),
        ["The judge", judge] as const
      ]
      for (const [name, built] of named) {
        if (!built || Either.isLeft(built)) continue
        if (built.right.ignoresOutputCap)
          return yield* new InvalidRequest({
            message: `${name} cannot cap a response, so maxCostUsd could not be held`
          })
        yield* Effect.mapError(
          demandPrices(priceList, built.right),
          ({ message }) => new PriceUnknown({ message: `${name}: ${message}` })
        )
      }
    }

    const total = cases.length * contenders.length * trials
    let done = 0
    const setup: Setup<RAgent | REvaluator | RStandIn | Harness.Harness> = {
      agent,
      evaluators,
      standIns,
      timeout,
      judge: judge && Layer.effect(Provider, judge),
      mayRun: ({ name, effect }) =>
        effect === "read" || (typeof runWrites === "boolean" ? runWrites : runWrites.includes(name))
    }
    const attempt = (built: Built, subject: EvalCase) =>
      Effect.suspend(() => {
        if (Either.isLeft(built)) return Effect.succeed(unstarted("error", `The provider did not start: ${built.left}`))
        if (purse.refusal) return Effect.succeed(unstarted("skipped", purse.refusal))
        const stops: Array<string> = []
        return runTrial(setup, subject, stops).pipe(
          Effect.provideService(Provider, built.right),
          Effect.provide(
            Layer.provide(
              harness,
              purse.store((why) => stops.push(why))
            )
          ),
          Effect.provide(Layer.scopedContext(environment)),
          Effect.catchAllCause((cause) => Effect.succeed(unstarted("error", describeError(Cause.squash(cause)))))
        )
      })

    const cards = contenders.map((each) => ({ ...each, results: cases.map((): Array<Trial> => []) }))
    // Providers take turns, so that a cost cap or a slow hour falls on all of them alike.
    const jobs = Arr.range(0, trials - 1).flatMap((trial) =>
      cases.flatMap((subject, index) =>
        cards.map((card) => ({ card, subject, trial, slots: card.results[index] ?? [] }))
      )
    )
    yield* Effect.forEach(
      jobs,
      ({ card: { provider, built }, subject, trial, slots }) =>
        // A trial with no I/O never leaves the microtask queue, so the sleep is what lets signals and timers in.
        Effect.flatMap(Effect.zipLeft(attempt(built, subject), Effect.sleep(0)), (result) => {
          slots[trial] = result
          const progress = { done: ++done, total, provider, caseId: subject.id, trial }
          return tell(options.onProgress, { ...progress, status: result.status, spentUsd: purse.spentUsd })
        }),
      { concurrency, discard: true }
    )

    const scorecards = cards.map(({ provider, note, results }) =>
      Scorecard.make({
        agent: agent.name,
        provider,
        note,
        createdAt,
        cases: cases.map((subject, index) => ({
          id: subject.id,
          description: subject.description,
          digest: digestOf(subject),
          trials: results[index] ?? []
        }))
      })
    )
    return { ...(yield* Report.make(scorecards, options)), spentUsd: purse.spentUsd }
  }).pipe(Effect.scoped)
