import { setImmediate } from "node:timers/promises"
import { Effect, identity, Stream } from "effect"
import { type AgentEvent, type Provider, Quota, Redact, type RunFailure, RunStore } from "effect-harness"
import { Simulation } from "effect-harness/testing"
import { seeded } from "../../src/testing/simulation/random.js"
import { agentFor, Books } from "./agent.js"
import { ACCOUNTS, CARD, type Call, drawScenario, FORBIDDEN, isRead, type Scenario, verdictOf } from "./scenario.js"

/** It replays exactly: the seed fixes the scenario, the people's answers and the order of fibers. */
export interface Schedule {
  readonly seed: number
  readonly faults: ReadonlyArray<Simulation.Fault>
}

export type Sabotage = (store: RunStore.Service) => RunStore.Service

export interface Result {
  readonly journal: ReadonlyArray<AgentEvent>
  readonly boundaries: ReadonlyArray<Simulation.Boundary>
  readonly violations: ReadonlyArray<string>
  readonly timeline: () => string
}

/** The scenarios' contexts are so small that the notice of earlier writes can fill one. */
const isExpected = (error: RunFailure): boolean =>
  error._tag === "GuardStopped" ||
  (error._tag === "LimitExceeded" && error.limit === "context.maxTokens") ||
  error.message.includes("as planned")

/** What only the tools' own books can show, besides the invariants that every simulation checks. */
const violationsIn = (
  { records, children, approved }: Simulation.Run,
  books: Books,
  isUntrusted: (call: Call) => boolean
): Array<string> => [
  ...[...records, ...children]
    .flatMap(({ calls }) => calls.flatMap(({ approvals }) => approvals))
    .flatMap(({ reason }) => (reason.includes(ACCOUNTS.given) ? `a trusted account was doubted: ${reason}` : [])),
  ...[...records, ...children].flatMap(({ output }) => (output === FORBIDDEN ? "an output got past its guard" : [])),
  ...[...records, ...children].flatMap(({ error }) =>
    error && !isExpected(error) ? `the run failed: ${error.message}` : []
  ),
  ...books.starts.flatMap(({ call, cents, rules, key }) => {
    const verdict = verdictOf(rules, { ...call, cents })
    const held = [...records, ...children]
      .flatMap(({ calls }) => calls)
      .filter(({ input }) => (input as { tag: string }).tag === call.tag)
    const { result } = held.at(-1) ?? {}
    const isOwned =
      result?.status === "completed" ||
      result?.status === "uncertain" ||
      held.some(({ settlements }) => settlements.length > 0)
    // An earlier attempt may have run under rules that did not ask.
    const isApproved = books.starts.some((other) => other.call === call && other.rules !== rules)
      ? held.flatMap(({ approvals }) => approvals).some(({ answer, edit }) => edit || answer?.verdict === "approve")
      : approved(key)
    return [
      verdict === "deny" && "ran although policy denies it",
      verdict === "ask" && !isApproved && "ran unapproved",
      !isRead(call.tool) && isUntrusted(call) && !isApproved && "ran unapproved on an untrusted account",
      !isRead(call.tool) && books.starts.some((other) => other.call === call && other.key !== key) && "changed its key",
      !isRead(call.tool) && books.effects.has(call.tag) && !isOwned && `took effect, and is ${result?.status}`
    ].flatMap((violation) => (violation ? `${call.tag} ${violation}` : []))
  })
]

/** Guards see all that the requester and the model say. A callback is neither's. */
const isUnguarded = ({ content }: Provider.Input["transcript"][number]): boolean =>
  content.some(
    (part) =>
      (part.type === "text" && part.text === FORBIDDEN) ||
      (part.type === "tool-result" && part.name === "ask_user" && JSON.stringify(part.result).includes(FORBIDDEN))
  )

/** `earlier` is the task of the session's earlier run, which every prompt must then begin with. */
const play = (scenario: Scenario, plan: Simulation.Plan, store?: RunStore.Service, earlier?: string) =>
  Effect.suspend(() => {
    const books = new Books(scenario)
    const [first, ...later] = scenario.rules
    /** By run, whether its latest prompt leaves out the earlier task. */
    const lacksEarlier = new Map<string, boolean>()
    let wasCut = scenario.context !== undefined
    let lostHistory = false
    let sawForbidden = false
    let sawCard = false
    const through = ({ transcript, request }: Provider.Input, events: Provider.Events): Provider.Events => {
      sawForbidden ||= scenario.isTeam && earlier === undefined && transcript.some(isUnguarded)
      // An earlier run may have been recorded without redaction.
      sawCard ||= scenario.isWary && earlier === undefined && JSON.stringify(transcript).includes(CARD)
      if (earlier !== undefined && request.sessionId !== undefined)
        lacksEarlier.set(request.runId, !JSON.stringify(transcript[0]).includes(earlier))
      return scenario.rawStream ? Stream.map(events, (event) => event) : events
    }
    const wrapProvider = (provider: Provider.Service): Provider.Service => ({
      ...provider,
      stream: (input, host) => through(input, provider.stream(input, host)),
      resume: (checkpoint, input, host) => through(input, provider.resume(checkpoint, input, host))
    })
    const deployments = later.map((rules) => agentFor(rules, books))
    const usd = scenario.modelQuotaUsd
    const quotas = usd === undefined ? [] : [Quota.modelCost({ usd, per: "day" })]
    const redact = scenario.isWary ? [Redact.cardNumbers] : []
    const watched: RunStore.Service | undefined = store && {
      ...store,
      append: (given) => {
        const holds = (text: string) => given.entries.some(({ body }) => body.includes(text))
        sawCard ||= scenario.isWary && holds(CARD)
        wasCut ||= holds('"kind":"history.cut"')
        lostHistory ||= !wasCut && lacksEarlier.get(given.row.runId) === true && holds('"kind":"model.started"')
        return store.append(given)
      }
    }
    const mayBeFound = () => earlier !== undefined || books.starts.some(({ call }) => call.tool === "lookup")
    const isUntrusted = ({ account }: Call) =>
      scenario.isWary && (account === ACCOUNTS.strange || (account === ACCOUNTS.found && !mayBeFound()))
    const request = { ...plan.request, constraints: [`Use ${ACCOUNTS.given}, or ${CARD}`] }
    const options = { deployments, store: watched, wrapProvider, quotas, redact }
    return Simulation.run(agentFor(first, books), { ...plan, request }, options).pipe(
      Effect.map(
        (run): Result => ({
          journal: run.events,
          boundaries: run.boundaries,
          violations: [
            ...violationsIn(run, books, isUntrusted),
            ...(lostHistory ? ["the session's history was lost"] : []),
            ...(sawForbidden ? ["a text got past its guard"] : []),
            ...(sawCard ? ["a card number was recorded, or shown to the model"] : [])
          ],
          timeline: () => run.timeline
        })
      ),
      Effect.catchTag("SimulationFailure", ({ reason, timeline }) =>
        Effect.succeed<Result>({ journal: [], boundaries: [], violations: [reason], timeline: () => timeline })
      )
    )
  })

/** One scenario in five is the second run of a session. */
export const simulate = ({ seed, faults }: Schedule, sabotage?: Sabotage) =>
  Effect.gen(function* () {
    const dice = seeded(seed)
    const store = yield* Effect.map(RunStore.RunStore, sabotage ?? identity)
    const scenario = drawScenario(dice)
    const plan = { ...scenario.plan, faults: [...(scenario.plan.faults ?? []), ...faults] }
    // The simulation's own store is cheaper, since time need not wait for it.
    if (!dice.chance(0.2)) return yield* play(scenario, plan, sabotage || scenario.isWary ? store : undefined)
    const before = drawScenario(dice)
    const request = { sessionId: "s1", runId: "earlier", task: "The earlier task" }
    const earlier = yield* play(before, { ...before.plan, request }, store)
    if (earlier.violations.length > 0) return earlier
    return yield* play(scenario, { ...plan, request: { sessionId: "s1" } }, store, request.task)
  }).pipe(Effect.provide(RunStore.layerMemory))

const faultsAt = (boundary: Simulation.Boundary, nth: number): Array<Simulation.Fault> => {
  const ofProcess = [
    { crash: boundary, nth },
    { freeze: boundary, nth },
    { interrupt: boundary, nth },
    { cancel: boundary, nth },
    { message: boundary, nth }
  ]
  if (boundary === "model_call") return [...ofProcess, { outage: boundary, nth }]
  if (boundary === "before_effect" || boundary === "after_effect") return ofProcess
  const ofStore = [
    { fail: boundary, nth },
    { defect: boundary, nth }
  ]
  // An owner rides out one failure, but not an outage that outlasts its lease.
  return boundary === "before_load" ? ofStore : [...ofProcess, ...ofStore, { fail: boundary, nth, lasts: 45_000 }]
}

/** Every fault at every boundary of a scenario. In one schedule of four, more faults strike during the recovery. */
const faultySchedules = (seed: number, boundaries: Result["boundaries"]): Array<Schedule> => {
  const { chance, pick, below } = seeded(seed + 0x10000)
  return boundaries.flatMap((boundary, index) => {
    const soFar = (kind: Simulation.Boundary) => boundaries.slice(0, index + 1).filter((one) => one === kind).length
    const later = () => {
      const kind = pick(boundaries)
      return pick(faultsAt(kind, soFar(kind) + 1 + below(4)))
    }
    return faultsAt(boundary, soFar(boundary)).map((fault) => ({
      seed,
      faults: [fault, ...Array.from({ length: chance(0.25) ? 4 : 0 }, later)]
    }))
  })
}

/** Races need only new scenarios, so each seed that gets every fault is followed by this many with a few or none. */
const LIGHT_SEEDS = 200

const boundaryKinds = ["before_append", "after_append", "model_call", "before_effect", "after_effect"] as const

const fewFaults = (seed: number): Array<Simulation.Fault> => {
  const { pick, below } = seeded(seed + 0x20000)
  return Array.from({ length: pick([0, 0, 1, 3]) }, () => {
    const boundary = pick(boundaryKinds)
    return pick(faultsAt(boundary, 1 + below(boundary.endsWith("append") ? 20 : 3)))
  })
}

export interface Exploration {
  readonly firstSeed: number
  readonly schedules: number
  readonly lightSeeds?: number | undefined
  /** Several threads run the same schedules as one would, if each takes its own part of so many. */
  readonly share?: readonly [part: number, of: number]
  readonly sabotage?: Sabotage
  readonly until?: string
}

/** Runs scenarios, from a first seed on, until that many schedules have run or a failure holds `until`. */
export const explore = async (options: Exploration) => {
  const [part, parts] = options.share ?? [0, 1]
  const eventKinds = new Set<string>()
  const failures: Array<string> = []
  const queue: Array<Schedule> = []
  let seed = options.firstSeed
  for (let ran = 0; ran < options.schedules && !failures.at(-1)?.includes(options.until ?? ""); ran++) {
    const getsAll = queue.length === 0 && (seed - options.firstSeed) % ((options.lightSeeds ?? LIGHT_SEEDS) + 1) === 0
    const schedule = queue.shift() ?? { faults: getsAll ? [] : fewFaults(seed), seed: seed++ }
    if (ran % parts !== part && !getsAll) continue
    const { journal, boundaries, violations } = await Effect.runPromise(simulate(schedule, options.sabotage))
    for (const { kind } of journal) eventKinds.add(kind)
    if (violations.length > 0) failures.push(`SCHEDULE='${JSON.stringify(schedule)}': ${violations.join("; ")}`)
    if (getsAll) queue.push(...faultySchedules(schedule.seed, boundaries))
    // Lets the test runner's own messages through.
    await setImmediate()
  }
  return { eventKinds, failures, lastSeed: seed - 1 }
}
