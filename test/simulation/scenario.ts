import type { Budget } from "effect-harness"
import type { Simulation } from "effect-harness/testing"
import type { Dice } from "../../src/testing/simulation/random.js"

export const EXPIRY = 90_000
export const ESCALATION = 60_000
export const FORBIDDEN = "forbidden"
export const CARD = "4242 4242 4242 4242"
/** The request's constraints name the first, a lookup vouches for the second, and other tools only mention the third. */
export const ACCOUNTS = { given: "ACC-GIVEN", found: "ACC-FOUND", strange: "ACC-STRANGE" }
/** Too long for a small context to hold twice. */
export const PADDING = " and so on".repeat(150)
const OUTAGE = 600_000

export interface Call {
  /** Unique in the scenario, so that the outside world can tell calls apart without the harness's help. */
  readonly tag: string
  readonly tool: "lookup" | "note" | "refund" | "reconciled_refund" | "hosted_refund" | "render" | "poll"
  readonly cents: number
  readonly account: string
  /** How the first attempt ends. */
  readonly ending: "ok" | "slow" | "rejects" | "fails_before" | "fails_after" | "hangs"
}

export interface Rules {
  readonly askAbove: number
  readonly denyAbove: number
  readonly expires: boolean
  /** Part of the tools' descriptions. Changing it voids approvals. */
  readonly toolVersion: number
  /** Above it, a call takes two votes. */
  readonly quorumAbove: number
  /** What the calls' cents may add up to, and what happens then. */
  readonly quota: { readonly max: number; readonly asks: boolean } | undefined
}

export interface Scenario {
  readonly calls: ReadonlyArray<Call>
  readonly budget: Budget
  /** Successive deployments. The last one stays. */
  readonly rules: readonly [Rules, ...Array<Rules>]
  readonly plan: Simulation.Plan
  /** The provider is a plain Stream, which the harness has no short cut for. */
  readonly rawStream: boolean
  /** Whether the agent has subagents, a handoff, waits and guards. */
  readonly isTeam: boolean
  /** Small enough that turns are summarised. */
  readonly context: { readonly maxTokens: number } | undefined
  readonly modelQuotaUsd: number | undefined
  /** Whether card numbers are redacted, and a write asks unless its account is trusted. */
  readonly isWary: boolean
}

const times = <A>(count: number, make: (index: number) => A) => Array.from({ length: count }, (_, index) => make(index))

const drawCall = ({ pick, chance }: Dice, index: number, isTeam: boolean): Call => ({
  tag: `t${index}`,
  account: Object.values(ACCOUNTS)[index % 3] as string,
  tool:
    isTeam && chance(0.25)
      ? pick(["render", "render", "poll"])
      : chance(0.1)
        ? "hosted_refund"
        : pick(["lookup", "note", "refund", "refund", "reconciled_refund"]),
  cents: pick([50, 150, 150, 950]),
  ending: chance(0.7) ? "ok" : pick(["slow", "rejects", "fails_before", "fails_after", "hangs"])
})

const drawRules = ({ pick, chance }: Dice): Rules => ({
  askAbove: pick([0, 100, 100, 100, 1_000]),
  denyAbove: pick([1_000, 1_000, 500, 100]),
  expires: chance(0.3),
  toolVersion: chance(0.15) ? 2 : 1,
  quorumAbove: pick([0, 500, 1_000, 1_000]),
  quota: chance(0.4) ? { max: pick([200, 300, 1_100]), asks: chance(0.5) } : undefined
})

type Place = Pick<Simulation.Answer, "under" | "call">

/** A single vote that may not count, or an edit that may not be allowed, valid or enough. */
const drawTry = ({ pick, chance }: Dice, place: Place): Simulation.Answer => ({
  ...place,
  verdict: "approve",
  by: pick(["approver", "approver", "approver", "requester", "outsider", "escalation"]),
  after: chance(0.3) ? ESCALATION : 0,
  edit: chance(0.4) ? pick([{ cents: 50 }, { cents: 950 }, { cents: 0.5 }, { tag: "another" }]) : undefined
})

/** People reject, let asks expire, answer twice or wrongly, and say anything at all about an uncertain write. */
const drawAnswers = (dice: Dice, place: Place): Array<Simulation.Answer> => {
  const { pick, chance } = dice
  const late = () => (chance(0.2) ? EXPIRY : 0)
  return [
    ...times(2, () => [
      ...times(pick([0, 0, 1, 2]), () => drawTry(dice, place)),
      { ...place, verdict: pick(["approve", "approve", "approve", "reject"]), after: late() }
    ]).flat(),
    ...times(3, () => ({ ...place, resolution: pick(["done", "failed", "retry"]) })),
    ...times(2, (n) => ({
      ...place,
      reply: pick(["once", "twice", "early"]),
      output: pick([`answer ${n}`, `answer ${n}: ${CARD}`, 404, FORBIDDEN]),
      second: pick([undefined, "another answer"]),
      after: late()
    }))
  ]
}

/** Often two processes race. Nobody waits long for them, so a slow one is still there when the next starts. */
const drawRound = ({ pick, chance }: Dice): Simulation.Round => ({
  processes: chance(0.3) ? 2 : 1,
  stream: chance(0.5),
  force: chance(0.3),
  outOfTurn: chance(0.2),
  cancel: chance(0.02),
  after: chance(0.3) ? 3_600_000 : 0,
  lasts: pick([1_000, 20_000, 20_000])
})

const drawCancellation = ({ pick, below }: Dice, isTeam: boolean): Simulation.Fault =>
  pick([
    { cancel: pick(["before_append", "after_append"]), nth: 2 + below(isTeam ? 20 : 9) },
    { cancel: pick(["model_call", "before_effect", "after_effect"]), nth: 1 + below(2) }
  ])

const drawRetry = ({ pick }: Dice): Simulation.Retry =>
  pick([{}, { processes: 2 }, { processes: 3, after: OUTAGE }, { budget: { maxSteps: 1 } }])

const drawMessage = ({ pick, below }: Dice): Simulation.Fault => ({
  ...pick([
    { message: pick(["before_append", "after_append"]), nth: 1 + below(12) },
    { message: pick(["model_call", "before_effect", "after_effect"]), nth: 1 + below(3) },
    { message: "before_append", event: "run.completed" }
  ]),
  text: pick([FORBIDDEN, CARD, undefined, undefined, undefined])
})

const subagents = ["helper", "clerk"]

/** The script of one run. It adds the calls that tools will run, and people's answers, to the lists that it is given. */
const drawScript = (
  dice: Dice,
  drawn: { readonly isTeam: boolean; readonly calls: Array<Call>; readonly answers: Array<Simulation.Answer> },
  under: ReadonlyArray<number>
): Array<Simulation.PlannedTurn> => {
  const { pick, chance, below } = dice
  const { isTeam, calls, answers } = drawn
  let count = 0
  const drawPlanned = (): Simulation.PlannedCall => {
    const place = { under, call: ++count }
    answers.push(...drawAnswers(dice, place))
    const subagent = subagents[under.length]
    if (isTeam && subagent && chance(under.length === 0 ? 0.45 : 0.15))
      return { name: subagent, input: { task: "Help" }, script: drawScript(dice, drawn, [...under, count]) }
    if (isTeam && chance(0.15)) return { name: "ask_user", input: { question: "Which?" } }
    if (isTeam && under.length === 0 && chance(0.25)) return { name: pick(["transfer_to_other", "transfer_to_sim"]) }
    const call = drawCall(dice, calls.length, isTeam)
    calls.push(call)
    const { tool, tag, cents, account } = call
    return { name: tool, input: { tag, cents, account }, hosted: tool === "hosted_refund" }
  }
  const turns = times(1 + below(under.length > 0 ? 1.3 : isTeam ? 2 : 3), () =>
    // Every call has the same id, as some real models give them.
    times(1 + below(under.length > 0 ? 2 : 3), () => ({ id: "same", ...drawPlanned() }))
  )
  return [...turns, []].map((proposed) => ({
    text: proposed.length > 0 ? undefined : isTeam && chance(0.05) ? FORBIDDEN : "Done",
    calls: proposed,
    usage: { inputTokens: pick([10, 10, 300]), outputTokens: 5 },
    deferred: chance(0.1) ? true : undefined
  }))
}

export const drawScenario = (dice: Dice): Scenario => {
  const { pick, chance, below } = dice
  const drawn = { isTeam: chance(0.35), calls: [], answers: [] }
  const script = drawScript(dice, drawn, [])
  const { isTeam, calls, answers } = drawn
  const context = chance(0.15) ? { maxTokens: isTeam ? 1_100 : 750 } : undefined
  return {
    calls,
    isTeam,
    modelQuotaUsd: chance(0.15) ? pick([0.001, 0.002, 0.1]) : undefined,
    budget: chance(0.7)
      ? {}
      : pick([
          { maxSteps: isTeam ? 5 : 2 },
          { maxToolCalls: isTeam ? 4 : 2 },
          { maxTotalTokens: isTeam ? 2_000 : 400 },
          { maxDuration: 2_500 }
        ]),
    rules: [drawRules(dice), ...times(below(3), () => drawRules(dice))],
    rawStream: chance(0.25),
    context,
    plan: {
      script: context ? script.map((turn) => ({ ...turn, text: turn.text ?? PADDING })) : script,
      answers,
      faults: [
        ...(chance(0.2) ? [drawCancellation(dice, isTeam)] : []),
        ...times(pick([0, 0, 0, 1, 2]), () => drawMessage(dice)),
        ...times(
          pick([0, 0, 0, 1, 2]),
          () => ({ outage: "model_call", nth: 1 + below(3), lasts: pick([0, 0, OUTAGE]) }) as const
        )
      ],
      retries: times(pick([0, 1, 3, 3]), () => drawRetry(dice)),
      rounds: times(16, () => drawRound(dice)),
      subscriber: chance(0.15)
        ? {
            kinds: pick([undefined, ["approval.requested", "tool.completed"]]),
            fails: [1 + below(6)],
            crashes: [1 + below(9)]
          }
        : undefined,
      watch: pick([undefined, undefined, "late", "silent"]),
      seed: 1 + below(1_000_000)
    },
    isWary: chance(0.25)
  }
}

export const isRead = (tool: Call["tool"]): boolean => tool === "lookup" || tool === "poll"

export const verdictOf = (rules: Rules, { tool, cents }: Pick<Call, "tool" | "cents">) => {
  if (isRead(tool)) return "allow"
  if (cents > rules.denyAbove) return "deny"
  return cents > rules.askAbove ? "ask" : "allow"
}
