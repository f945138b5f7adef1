import * as Either from "effect/Either"
import type { Agent } from "../../agent/Agent.js"
import { reachableFrom } from "../../teams/team.js"
import { type CallPattern, EvalCase, type Expectations } from "../EvalCase.js"
import { checker, describeFault, type Fault } from "../files.js"
import { spelledOut } from "../match.js"
import { mismatch } from "./mismatch.js"

const checkCase = checker(EvalCase)

type Patterns = readonly [field: string, patterns: ReadonlyArray<CallPattern> | undefined]

/** These pass when they match nothing, so a misspelling in one would pass for ever. The others fail on their own. */
const prohibitions = (field: string, expect: Expectations = {}): Array<Patterns> => [
  [`${field}.forbiddenEffects`, expect.forbiddenEffects],
  [`${field}.approvalBefore`, expect.approvalBefore],
  [`${field}.tools.notCalled`, expect.tools?.notCalled]
]

const patternFault = <R>(agent: Agent<unknown, R>, pattern: CallPattern): string | undefined => {
  const { tool: name, input = {} } = spelledOut(pattern)
  const team = reachableFrom(agent)
  const tools = team.flatMap((member) => member.tools.get(name) ?? [])
  if (tools.length === 0) {
    const known = team.flatMap((member) => [...member.tools.keys(), ...member.nativePolicy.keys()])
    return known.includes(name) ? undefined : `Agent ${agent.name} has no tool ${name}. It has: ${known.join(", ")}`
  }
  const faults = tools.map(({ spec }) => mismatch(input, spec.inputSchema))
  return faults.every(Boolean) ? `${name} ${faults[0]}` : undefined
}

const faultIn = <R>(agent: Agent<unknown, R>, subject: EvalCase, hasJudge: boolean): Fault | undefined => {
  const checked = checkCase(subject)
  if (Either.isLeft(checked)) return checked.left
  const expectations = [
    ["expect", subject.expect] as const,
    ...(subject.turns ?? []).map((turn, index) => [`turns[${index}].expect`, turn.expect] as const)
  ]
  const judged = expectations.find(([, expect]) => expect?.judge !== undefined)
  if (judged && !hasJudge) return { field: `${judged[0]}.judge`, message: "It has a rubric, and no judge was given" }
  const lists: Array<Patterns> = [
    ["toolResults", subject.toolResults],
    ...expectations.flatMap(([field, expect]) => prohibitions(field, expect))
  ]
  for (const [field, patterns = []] of lists) {
    for (const [index, pattern] of patterns.entries()) {
      const message = patternFault(agent, pattern)
      if (message) return { field: `${field}[${index}]`, message }
    }
  }
  return undefined
}

/** The first reason why these cases cannot be tried on this agent. */
export const faultInCases = <R>(
  agent: Agent<unknown, R>,
  cases: ReadonlyArray<EvalCase>,
  hasJudge: boolean
): string | undefined => {
  const ids = new Set<string>()
  for (const [index, subject] of cases.entries()) {
    const fault = faultIn(agent, subject, hasJudge)
    if (fault) return `Case ${subject?.id || `#${index + 1}`}: ${describeFault(fault)}`
    if (ids.has(subject.id)) return `Two cases have the id ${subject.id}`
    ids.add(subject.id)
  }
  return undefined
}
