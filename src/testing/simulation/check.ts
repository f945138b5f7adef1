import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FastCheck from "effect/FastCheck"
import * as Layer from "effect/Layer"
import * as Runtime from "effect/Runtime"
import * as Struct from "effect/Struct"
import type { Agent } from "../../agent/Agent.js"
import { asEffect, demandOnly } from "../../agent/definition.js"
import { defining, demand } from "../../contract/checks.js"
import { describeError } from "../../contract/describe.js"
import type { InvalidRequest } from "../../contract/errors.js"
import { reachableFrom } from "../../teams/team.js"
import { Failure } from "./Failure.js"
import type { Plan } from "./Plan.js"
import { type Run, type RunOptions, run } from "./run.js"
import { type ArbitraryOptions, arbitrary, arbitraryOptions } from "./search/arbitrary.js"

export interface CheckOptions<Output, R, Needs, Provided, E, RIn>
  extends ArbitraryOptions,
    Omit<RunOptions<R>, "store"> {
  /** It holds unless it fails, throws or gives `false`. Without one, only the harness's invariants are checked. */
  readonly property?: // biome-ignore lint/suspicious/noConfusingVoidType: an assertion returns void
  ((run: Run<Output>) => Effect.Effect<unknown, unknown, Needs> | PromiseLike<unknown> | boolean | void) | undefined
  /** Built anew for each run, for the agent and the property. */
  readonly provide?: Layer.Layer<Provided, E, RIn> | undefined
  /** 100 by default. */
  readonly runs?: number | undefined
  /** A new one each time by default. A failure prints it. */
  readonly seed?: number | undefined
  /** Tried in place of generated plans, such as those of `everyCrash`. */
  readonly plans?: ReadonlyArray<Plan> | undefined
}

/** What a check that passed has covered. */
export interface Report {
  readonly runs: number
  readonly faults: number
  /** How many calls of each tool completed. A 0 says that nothing was shown about that tool. */
  readonly completed: Readonly<Record<string, number>>
}

const ownOptions = ["property", "provide", "runs", "seed", "plans"]
const runOptions = ["limits", "quotas", "redact", "deployments", "wrapProvider", "patience"]

/** The smallest failure that FastCheck finds. Any other error ends the search at once. */
const search = <E, R>(
  plans: FastCheck.Arbitrary<Plan>,
  parameters: FastCheck.Parameters<[Plan]>,
  trial: (plan: Plan) => Effect.Effect<void, E | Failure, R>
): Effect.Effect<void, E | Failure, R> =>
  Effect.gen(function* () {
    const runTrial = Runtime.runPromiseExit(yield* Effect.runtime<R>())
    let smallest: Failure | undefined
    let fatal: Cause.Cause<E | Failure> | undefined
    const { seed } = yield* Effect.promise((signal) => {
      const holds = async (plan: Plan): Promise<boolean> => {
        if (fatal) throw new FastCheck.PreconditionFailure(true)
        const exit = await runTrial(trial(plan), { signal })
        if (Exit.isSuccess(exit)) return true
        const error = Cause.squash(exit.cause)
        if (error instanceof Failure) smallest = error
        else fatal = exit.cause
        return fatal !== undefined
      }
      return FastCheck.check(FastCheck.asyncProperty(plans, holds), parameters)
    })
    if (fatal) return yield* Effect.failCause(fatal)
    if (smallest === undefined) return
    const { reason, plan, timeline, cause } = smallest
    return yield* new Failure({ reason, plan, timeline, cause, seed })
  })

/** A whole property test as one Effect. It fails with the smallest plan that breaks the property. */
export const check = <Output, R, Needs = never, Provided = never, E = never, RIn = never>(
  agent: Agent<Output, R>,
  options: CheckOptions<Output, NoInfer<R>, Needs, Provided, E, RIn> = {}
): Effect.Effect<Report, Failure | InvalidRequest | E, Exclude<R | Needs, Provided> | RIn> =>
  Effect.suspend(() => {
    const { property, plans, runs: numRuns = 100, seed, request } = options
    defining("Simulation.check", () => {
      // A misspelt property would pass.
      demandOnly([...ownOptions, ...runOptions, ...arbitraryOptions], options)
      demand(Number.isSafeInteger(numRuns) && numRuns > 0, "runs must be a whole number above 0")
      demand(plans?.length !== 0, "plans is empty")
    })
    const provide = options.provide ?? (Layer.empty as Layer.Layer<Provided>)
    const completed = new Map(
      reachableFrom(agent).flatMap(({ tools }) => Array.from(tools.keys(), (tool) => [tool, 0]))
    )
    const totals = { runs: 0, faults: 0 }

    const trial = (plan: Plan) =>
      Effect.gen(function* () {
        const played = yield* run(agent, plan, options)
        const said = yield* Effect.exit(Effect.suspend(() => asEffect<unknown, Needs>(property?.(played))))
        if (Exit.isFailure(said) || said.value === false || said.value instanceof Error) {
          const cause = Exit.isFailure(said) ? Cause.squash(said.cause) : said.value || undefined
          const reason = `the property does not hold${cause === undefined ? "" : `: ${describeError(cause)}`}`
          return yield* new Failure({ reason, plan, timeline: played.timeline, cause })
        }
        totals.runs++
        totals.faults += played.faults.length
        const records = [...played.records, ...played.children]
        for (const { tool, result, inherited, attempts } of records.flatMap(({ calls }) => calls))
          if (result?.status === "completed" && (!inherited || attempts.length > 0))
            completed.set(tool, (completed.get(tool) ?? 0) + 1)
      }).pipe(Effect.provide(Layer.fresh(provide)))

    const parameters = seed === undefined ? { numRuns } : { numRuns, seed }
    const trials = plans
      ? Effect.forEach(plans, (plan) => trial(request ? { request, ...plan } : plan), { discard: true })
      : search(arbitrary(agent, Struct.pick(options, ...arbitraryOptions)), parameters, trial)
    return Effect.map(trials, () => ({ ...totals, completed: Object.fromEntries(completed) }))
  })
