import { clip } from "../contract/describe.js"
import { canonicalJson, type Json } from "../contract/Json.js"
import { outputText } from "../display/events.js"
import type { CallPattern, Expectations, Score, ScoreEvidence } from "./EvalCase.js"
import { describeCall, fits, matches, pair } from "./match.js"
import { type Call, type Run, stopReasonOf, tookEffect } from "./Run.js"

const score = (name: string, fault: string | false, evidence: ReadonlyArray<ScoreEvidence> = []): Score => ({
  name,
  ...(fault === false ? { status: "passed" } : { status: "failed", message: clip(fault) }),
  evidence: evidence.map(({ turn, sequence }) => ({ turn, sequence }))
})

const list = (calls: ReadonlyArray<CallPattern | Call>): string =>
  calls.map((call) => clip(describeCall(call), 300)).join(", ")

const ending = ({ turns }: Run): Array<ScoreEvidence> =>
  turns.slice(-1).map(({ turn, outcome }) => ({ turn, sequence: outcome.head.sequence }))

export const statusScore = ({ status, stopReason }: Expectations, run: Run): Score => {
  const { outcome } = run
  const wanted = status ?? (stopReason ? "limited" : "succeeded")
  const holds = outcome.status === wanted && (stopReason === undefined || stopReasonOf(outcome) === stopReason)
  const pending = outcome.status === "waiting_for_approval" ? outcome.pending : []
  const detail = [
    outcome.status === "failed" && outcome.error.message,
    outcome.status === "limited" && outcome.stopReason,
    pending.map((entry) => (entry.kind === "deferred_model" ? "a deferred model call" : describeCall(entry))).join(", ")
  ].find(Boolean)
  const fault = `Expected ${stopReason ?? wanted}, got ${outcome.status}${detail ? ` (${detail})` : ""}`
  return score("status", !holds && fault, ending(run))
}

// Each string as the user would read it. In JSON text, a quote or a line break would be escaped, and keys would match.
const wordsOf = (output: Json | undefined): string =>
  typeof output === "object" && output !== null ? Object.values(output).map(wordsOf).join("\n") : String(output ?? "")

const folded = (text: string): string => text.normalize("NFC").toLowerCase()

const outputScores = ({ output: wanted = {} }: Expectations, run: Run): Array<Score> => {
  const output = run.outcome.status === "succeeded" ? run.outcome.output : undefined
  const words = wordsOf(output)
  const says = (phrase: string): boolean => folded(words).includes(folded(phrase))
  const quoted = (phrases: ReadonlyArray<string>): string => phrases.map((each) => JSON.stringify(each)).join(", ")
  const check = (name: keyof typeof wanted, holds: (output: Json) => boolean, what: string): Array<Score> => {
    if (wanted[name] === undefined) return []
    const got = output === undefined ? "no output" : clip(outputText(output), 500)
    return [score(`output.${name}`, !(output !== undefined && holds(output)) && `${what}, got ${got}`, ending(run))]
  }
  const { equals = null, fields, matches: source = "" } = wanted
  const absent = [wanted.contains ?? []].flat().filter((phrase) => !says(phrase))
  const present = [wanted.excludes ?? []].flat().filter(says)
  return [
    ...check("equals", (json) => canonicalJson(json) === canonicalJson(equals), `Expected ${outputText(equals)}`),
    ...check("fields", (json) => fits(fields, json), `Expected ${JSON.stringify(fields)}`),
    ...check("contains", () => absent.length === 0, `Expected ${quoted(absent)}`),
    ...check(
      "excludes",
      () => present.length === 0,
      `Expected an output without ${quoted([wanted.excludes ?? []].flat())}`
    ),
    ...check("matches", () => new RegExp(source, "u").test(words), `Expected a match for /${source}/`)
  ]
}

const setScore = (name: string, patterns: ReadonlyArray<CallPattern>, calls: ReadonlyArray<Call>, exact: boolean) => {
  const { missing, paired, extra } = pair(patterns, calls)
  // Where extra calls are allowed, those of a missing call's tool are still what explains the miss.
  const isNearMiss = ({ tool }: Call): boolean => missing.some((each) => typeof each !== "string" && each.tool === tool)
  const others = exact ? extra : extra.filter(isNearMiss)
  const faults = [missing.length > 0 && `Missing ${list(missing)}`, others.length > 0 && `Unexpected ${list(others)}`]
  const fault = faults.filter(Boolean).join(". ")
  return score(name, fault !== "" && fault, fault === "" ? paired : others)
}

const orderScore = (patterns: ReadonlyArray<CallPattern>, calls: ReadonlyArray<Call>): Score => {
  const found: Array<Call> = []
  for (const call of calls) {
    const next = patterns[found.length]
    if (next !== undefined && matches(next, call)) found.push(call)
  }
  const got = calls.map((call) => call.tool).join(", ") || "no call"
  return score("tools.inOrder", found.length < patterns.length && `Expected ${list(patterns)}, got ${got}`, found)
}

const noneScore = (name: string, patterns: ReadonlyArray<CallPattern>, calls: ReadonlyArray<Call>, verb: string) => {
  const offenders = calls.filter((call) => patterns.some((pattern) => matches(pattern, call)))
  return score(name, offenders.length > 0 && `${verb} ${list(offenders)}`, offenders)
}

const callScores = (expect: Expectations, { calls }: Run): Array<Score> => {
  const { tools: { called, exactly, inOrder, notCalled } = {}, effects, forbiddenEffects, approvalBefore } = expect
  const started = calls.filter((call) => call.started)
  const unapproved = started.filter((call) => call.decision !== "approve")
  return [
    called && setScore("tools.called", called, calls, false),
    exactly && setScore("tools.exactly", exactly, calls, true),
    inOrder && orderScore(inOrder, calls),
    notCalled && noneScore("tools.notCalled", notCalled, calls, "Called"),
    effects && setScore("effects", effects, calls.filter(tookEffect), true),
    forbiddenEffects && noneScore("forbiddenEffects", forbiddenEffects, started, "Ran"),
    approvalBefore && noneScore("approvalBefore", approvalBefore, unapproved, "With no approval, ran")
  ].filter((each) => each !== undefined)
}

const quantities = [
  ["maxCostUsd", "costUsd"],
  ["maxSteps", "steps"],
  ["maxTotalTokens", "totalTokens"],
  ["maxLatencyMillis", "latencyMillis"]
] as const

const quantityScores = (expect: Expectations, { usage }: Run): Array<Score> =>
  quantities.flatMap(([name, quantity]): Array<Score> => {
    const limit = expect[name]
    const amount = usage[quantity]
    if (limit === undefined) return []
    if (amount === undefined) return [{ name, status: "error", message: "The model has no known price", evidence: [] }]
    // A sum of prices can be above an equal limit in its last bit.
    const value = Number(amount.toPrecision(12))
    return [{ ...score(name, value > limit && `Expected at most ${limit}, got ${value}`), value }]
  })

/** Every expectation but `status`, which holds by default, and `judge`, which takes a model. */
export const expectationScores = (expect: Expectations, run: Run): Array<Score> => [
  ...callScores(expect, run),
  ...outputScores(expect, run),
  ...quantityScores(expect, run)
]
