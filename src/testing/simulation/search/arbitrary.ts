import * as FastCheck from "effect/FastCheck"
import type { Agent } from "../../../agent/Agent.js"
import { demandOnly } from "../../../agent/definition.js"
import { defining, demand } from "../../../contract/checks.js"
import { explain } from "../Failure.js"
import { type Fault, type Plan, turnOf } from "../Plan.js"
import { lastPlayed } from "../run.js"
import { crashesAtApproval, crashesAtCall, crashesAtStep } from "./crashes.js"
import { Drawn, type Source } from "./Drawn.js"
import { Inputs } from "./Inputs.js"
import { type Crash, crashesAtEffect, type Move, planOf, type Sketch } from "./Sketch.js"
import { smallerSketches } from "./shrink.js"

export interface ArbitraryOptions {
  /** The most crashes in a plan. 2 by default. */
  readonly crashes?: number | undefined
  /** The most model outages in a plan. Each fails the run, and a person retries it. None by default. */
  readonly outages?: number | undefined
  /** The most calls in a plan. 6 by default. */
  readonly calls?: number | undefined
  /** By tool: what the model sends, such as real ids. Required fields that it leaves out come from the schema. */
  readonly inputs?: Readonly<Record<string, FastCheck.Arbitrary<unknown>>> | undefined
  /** Who asks. The tenant is "acme" and the actor "sam" by default. */
  readonly request?: Plan["request"]
}

const HOUR = 3_600_000

const drawAnswer = ({ chance, pick }: Source): Move["answer"] => {
  if (chance(0.65)) return undefined
  return chance(0.6) ? { verdict: "reject" } : { verdict: "approve", after: pick([HOUR, 25 * HOUR, 2_400 * HOUR]) }
}

const drawCrash = ({ chance, pick, below }: Source): Crash => {
  if (chance(0.7)) return pick(crashesAtEffect)
  const others = (call: number, step: number) => [
    ...crashesAtStep(step),
    ...crashesAtApproval(call, 1),
    ...crashesAtCall(call)
  ]
  const index = below(others(1, 1).length)
  return (call, step) => others(call, step)[index] as Fault
}

const changesThings = ({ tool }: Inputs): boolean => tool.spec.effect !== "read"

/** Plans in which a hostile model uses an agent's tools, people answer or do not, and processes die. */
export const arbitrary = <R>(agent: Agent<unknown, R>, options: ArbitraryOptions = {}): FastCheck.Arbitrary<Plan> => {
  const { crashes = 2, outages = 0, calls = 6, request } = options
  const tools = defining("Simulation.arbitrary", () => {
    demandOnly(["crashes", "outages", "calls", "inputs", "request"], options)
    demand(Number.isSafeInteger(crashes) && crashes >= 0, "crashes must be a whole number")
    demand(Number.isSafeInteger(outages) && outages >= 0, "outages must be a whole number")
    demand(Number.isSafeInteger(calls) && calls > 0, "calls must be a whole number above 0")
    const inputs = new Map(Object.entries(options.inputs ?? {}))
    for (const [name, given] of inputs) {
      demand(agent.tools.has(name), `inputs names ${name}, which is not one of the agent's tools`)
      demand(typeof given?.generate === "function", `inputs.${name} must be a FastCheck arbitrary`)
    }
    return Array.from(agent.tools.values(), (tool) => new Inputs(tool, inputs.get(tool.name)))
  })
  const writes = tools.filter(changesThings)

  const drawMove = (source: Source, earlier: ReadonlyArray<Move>, isShort: boolean): Move => {
    const { chance, pick } = source
    const last = earlier.at(-1)?.inputs
    const isAgain = last && changesThings(last) && chance(isShort ? 0.7 : 0.4)
    const inputs = isAgain ? last : pick(writes[0] && chance(isShort ? 0.8 : 0.6) ? writes : tools)
    const inputsOf = (moves: ReadonlyArray<Move>) => moves.map((move) => move.input)
    const input = inputs.draw(source, inputsOf(earlier.filter((move) => move.inputs === inputs)), inputsOf(earlier))
    const edges = typeof agent.policy.get(inputs.tool.name) === "function" ? inputs.edgesOf(input) : []
    const edge = edges.length > 0 ? { ...pick(edges), ...(chance(0.2) && { past: true }) } : undefined
    const isPushed = edge !== undefined && chance(0.4)
    return {
      inputs,
      input,
      edge,
      isPushed,
      isBeside: chance(0.5),
      answer: drawAnswer(source),
      crashes: [],
      outage: undefined
    }
  }

  const drawSketch = (source: Source): Sketch => {
    // Most faults need two calls and one crash at most, and a short plan costs a third of a long one.
    const isShort = source.chance(0.7)
    const length = isShort ? Math.min(calls, source.pick([1, 2, 2])) : 1 + source.below(calls)
    const moves: Array<Move> = []
    while (tools.length > 0 && moves.length < length) moves.push(drawMove(source, moves, isShort))
    const risky = moves.filter(({ inputs }) => changesThings(inputs))
    const upTo = (most: number): number =>
      most > 0 && source.chance(isShort ? 0.6 : 0.8) ? 1 + source.below(isShort ? 1 : most) : 0
    const victims = Array.from({ length: upTo(crashes) }, () =>
      source.pick(risky[0] && source.chance(0.9) ? risky : moves)
    )
    const cutOff = Array.from({ length: upTo(outages) }, () => source.pick(moves))
    return {
      moves: moves.map((move) => ({
        ...move,
        crashes: victims.filter((victim) => victim === move).map(() => drawCrash(source)),
        outage: cutOff.includes(move) ? source.pick([{}, { processes: 2 }]) : undefined
      })),
      seed: source.below(1_000_000)
    }
  }

  // FastCheck prints a counterexample through this method, so any test framework shows the timeline.
  const show = (sketch: Sketch): Plan => {
    const plan = planOf(sketch, request)
    return Object.defineProperty(plan, FastCheck.toStringMethod, {
      value: () => explain(plan, lastPlayed.get(plan)?.timeline.toString())
    })
  }

  return new Drawn(drawSketch, show, (sketch, plan) => {
    const turns = lastPlayed.get(plan)?.played
    return smallerSketches(
      sketch,
      plan.script.flatMap((turn, index) => (turns?.get(index) ?? turnOf(turn)).calls ?? [])
    )
  })
}
