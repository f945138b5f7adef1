import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import type { Agent } from "../../agent/Agent.js"
import { onBehalfOf } from "../../agent/services.js"
import { describeError } from "../../contract/describe.js"
import { InvalidRequest, type ServicesUnavailable } from "../../contract/errors.js"
import { type Options, resolveLimits } from "../../harness/settings.js"
import { checkedModelCosts } from "../../quotas/modelCosts.js"
import { reachableFrom } from "../../teams/team.js"
import type { Change, Impact } from "./Change.js"
import { type Judged, judgeBudget, judgeCalls, stepsOf } from "./judgeRun.js"
import { Kin, keyOf, provenanceOf, vouchedBy } from "./Kin.js"
import { listOf, type Recording, type Recordings, startOf } from "./Recording.js"
import { type Charge, chargesIn, costChanges, isUnchanged, policyChanges } from "./underQuotas.js"

const checked = <A>(work: () => A): Effect.Effect<A, InvalidRequest> =>
  Effect.try({ try: work, catch: (error) => new InvalidRequest({ message: describeError(error) }) })

const inTimeOrder = <A extends { readonly at: number }>(items: ReadonlyArray<A>): Array<A> =>
  items.toSorted((a, b) => a.at - b.at)

/**
 * Judges stored runs by an agent's present policy, quotas and budget, and lists the decisions that would change. It
 * calls the rules, with each requester's services, and no model or tool. Give the harness's `limits` and `quotas`.
 */
export const whatIf = <R, E = never, R2 = never>(
  agent: Agent<unknown, R>,
  recordings: Recordings | Stream.Stream<Recording, E, R2>,
  options: Pick<Options, "limits" | "quotas"> = {}
): Effect.Effect<Impact, E | InvalidRequest | ServicesUnavailable, R | R2> =>
  Effect.gen(function* () {
    const [limits, quotas] = yield* checked(
      () => [resolveLimits(options.limits), checkedModelCosts(options.quotas)] as const
    )
    const team = new Map(
      reachableFrom(agent)
        .toReversed()
        .map((member) => [member.name, member])
    )
    const given = Predicate.hasProperty(recordings, Stream.StreamTypeId)
      ? recordings
      : Stream.fromIterable(recordings.length === 0 ? [] : listOf(recordings))
    const runs = Stream.mapEffect(given, (recording) => vouchedBy(team.values(), recording, limits.maxToolResultBytes))

    const impact = { runs: 0, calls: 0, otherRuns: 0 }
    const kin = new Kin()
    const judged = new Map<string, Array<Judged>>()
    const charges: Array<Charge> = []
    const budgetChanges: Array<Change> = []
    const unsure = new Set<string>()

    const judgeRun = Effect.fnUntraced(function* (recording: Recording, relatives: Parameters<typeof provenanceOf>[1]) {
      const { agent: name, request } = startOf(recording)
      const first = team.get(name) ?? agent
      const steps = yield* checked(() => stepsOf(recording))
      const bench = { limits, team, provenanceAt: provenanceOf(recording, relatives) }
      const calls = yield* onBehalfOf(first, request, judgeCalls(bench, first, recording, steps))
      judged.set(
        keyOf(recording),
        calls.filter((call) => !isUnchanged(call))
      )
      return { calls, stops: judgeBudget(limits, first, recording, steps) }
    })

    yield* Stream.runForEach(runs, (recording) =>
      Effect.gen(function* () {
        const { agent: name, parent } = yield* checked(() => startOf(recording))
        kin.add(recording)
        if (quotas.length > 0) charges.push(...chargesIn(recording))
        if (parent ? !team.has(name) : name !== agent.name) return void impact.otherRuns++
        const { calls, stops } = yield* judgeRun(recording, [])
        impact.runs++
        impact.calls += calls.length
        budgetChanges.push(...stops)
        if (calls.some(({ metUntrusted }) => metUntrusted)) unsure.add(keyOf(recording))
      })
    )

    // Another run may vouch for what a run's own events do not. Only then are the runs read again, and those few kept.
    const doubts = [...unsure].map((key) => [key, kin.of(key)] as const).filter(([, relatives]) => relatives.size > 0)
    const needed = new Set(doubts.flatMap(([key, relatives]) => [key, ...relatives.keys()]))
    const kept = new Map<string, Recording>()
    if (needed.size > 0)
      yield* Stream.runForEach(runs, (run) => Effect.sync(() => needed.has(keyOf(run)) && kept.set(keyOf(run), run)))
    for (const [key, relatives] of doubts) {
      const recording = kept.get(key)
      if (recording)
        yield* judgeRun(
          recording,
          Array.from(relatives, ([other, relation]) => [kept.get(other) ?? [], relation])
        )
    }

    const places = new Map(Array.from(judged.keys(), (key, place) => [key, place]))
    const placeOf = ({ tenantId, runId }: Change): number => places.get(`${tenantId}\n${runId}`) ?? places.size
    const changes = [
      ...policyChanges(inTimeOrder([...judged.values()].flat())),
      ...budgetChanges,
      ...costChanges(quotas, inTimeOrder(charges))
    ]
    return { ...impact, changes: changes.sort((a, b) => placeOf(a) - placeOf(b) || a.sequence - b.sequence) }
  })
