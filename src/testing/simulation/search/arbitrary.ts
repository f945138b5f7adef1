import * as FastCheck from "effect/FastCheck"
import type { Agent } from "../../../agent/Agent.js"
import { demandOnly } from "../../../agent/definition.js"
import { defining, demand } from "../../../contract/checks.js"
import { getOrSet } from "../../../store/getOrSet.js"
import { explain } from "../Failure.js"
import type { Plan } from "../Plan.js"
import { lastPlayed } from "../run.js"
import { Drawn, type Source } from "./Drawn.js"
import { drawAct, drawAnswers, drawCrash } from "./happenings.js"
import { Inputs } from "./Inputs.js"
import { type Move, planOf, type Sketch } from "./Sketch.js"
import { smallerSketches } from "./shrink.js"
import { handoffsFrom, type Member, type Site, sitesOf, targetOf } from "./sites.js"

export interface ArbitraryOptions {
  /** The most crashes in a plan. 2 by default. */
  readonly crashes?: number | undefined
  /** The most model outages in a plan. Each fails the run, and a person retries it. None by default. */
  readonly outages?: number | undefined
  /** The most messages that the requester sends in mid-run. None by default. */
  readonly messages?: number | undefined
  /** The most times that someone cancels the run. None by default. */
  readonly cancellations?: number | undefined
  /** The most calls in a plan. 6 by default. */
  readonly calls?: number | undefined
  /** By tool, of any agent in the team: what the model sends, such as real ids. Required fields that it leaves out come from the schema. */
  readonly inputs?: Readonly<Record<string, FastCheck.Arbitrary<unknown>>> | undefined
  /** Who asks. The tenant is "acme" and the actor "sam" by default. */
  readonly request?: Plan["request"]
}

export const arbitraryOptions = [
  "crashes",
  "outages",
  "messages",
  "cancellations",
  "calls",
  "inputs",
  "request"
] as const

interface Target {
  readonly site: Site
  readonly inputs: Inputs
}

const changesThings = ({ site: { tool } }: Target): boolean =>
  tool.spec.effect !== "read" && tool.role?.kind !== "subagent"

/** The agent that has the root's run once a call has been made. */
const holderAfter = (site: Site): Member => site.via[0]?.holder ?? targetOf(site) ?? site.holder

/** Plans in which a hostile model uses an agent's tools, people answer or do not, and processes die. */
export const arbitrary = <R>(agent: Agent<unknown, R>, options: ArbitraryOptions = {}): FastCheck.Arbitrary<Plan> => {
  const { crashes = 2, outages = 0, messages = 0, cancellations = 0, calls = 6, request } = options
  const targets = defining("Simulation.arbitrary", (): Array<Target> => {
    demandOnly([...arbitraryOptions], options)
    for (const [name, most] of Object.entries({ crashes, outages, messages, cancellations }))
      demand(Number.isSafeInteger(most) && most >= 0, `${name} must be a whole number`)
    demand(Number.isSafeInteger(calls) && calls > 0, "calls must be a whole number above 0")
    const sites = sitesOf(agent)
    const given = new Map(Object.entries(options.inputs ?? {}))
    for (const [name, narrowing] of given) {
      const isKnown = sites.some(({ tool }) => tool.name === name)
      demand(isKnown, `inputs names ${name}, which is not one of the agent's tools`)
      demand(typeof narrowing?.generate === "function", `inputs.${name} must be a FastCheck arbitrary`)
    }
    const byTool = new Map<Site["tool"], Inputs>()
    return sites.map((site) => {
      const { tool } = site
      return { site, inputs: getOrSet(byTool, tool, () => new Inputs(tool, given.get(tool.name))) }
    })
  })

  const drawTarget = ({ chance, pick }: Source, last: Move | undefined, isShort: boolean): Target => {
    if (last && changesThings(last) && chance(isShort ? 0.7 : 0.4)) return last
    // A run that has been handed on may have no way back.
    const holders = handoffsFrom(last ? holderAfter(last.site) : agent)
    const reachable = targets.filter(({ site }) => holders.has((site.via[0] ?? site).holder))
    const writes = reachable.filter(changesThings)
    return pick(writes[0] && chance(isShort ? 0.8 : 0.6) ? writes : reachable[0] ? reachable : targets)
  }

  const drawMove = (source: Source, earlier: ReadonlyArray<Move>, isShort: boolean): Move => {
    const { chance, pick } = source
    const { site, inputs } = drawTarget(source, earlier.at(-1), isShort)
    const inputsOf = (moves: ReadonlyArray<Move>) => moves.map((move) => move.input)
    const input = inputs.draw(source, inputsOf(earlier.filter((move) => move.inputs === inputs)), inputsOf(earlier))
    const edges = typeof site.holder.policy.get(inputs.tool.name) === "function" ? inputs.edgesOf(input) : []
    const edge = edges.length > 0 ? { ...pick(edges), ...(chance(0.2) && { past: true }) } : undefined
    const isPushed = edge !== undefined && chance(0.4)
    return {
      site,
      inputs,
      input,
      edge,
      isPushed,
      isBeside: chance(0.5),
      isApart: site.via.length > 0 && chance(0.5),
      answers: drawAnswers(source, site, inputs),
      faults: [],
      outage: undefined
    }
  }

  const drawSketch = (source: Source): Sketch => {
    // Most faults need two calls and one crash at most, and a short plan costs a third of a long one.
    const isShort = source.chance(0.7)
    const length = isShort ? Math.min(calls, source.pick([1, 2, 2])) : 1 + source.below(calls)
    const moves: Array<Move> = []
    while (targets.length > 0 && moves.length < length) moves.push(drawMove(source, moves, isShort))
    const risky = moves.filter(changesThings)
    const upTo = (most: number): number =>
      most > 0 && source.chance(isShort ? 0.6 : 0.8) ? 1 + source.below(isShort ? 1 : most) : 0
    const victims = Array.from({ length: upTo(crashes) }, () =>
      source.pick(risky[0] && source.chance(0.9) ? risky : moves)
    )
    const cutOff = Array.from({ length: upTo(outages) }, () => source.pick(moves))
    const acts = (["message", "cancel"] as const).flatMap((act) =>
      Array.from({ length: upTo(act === "message" ? messages : cancellations) }, () => ({
        act,
        at: source.pick(moves)
      }))
    )
    return {
      moves: moves.map((move) => ({
        ...move,
        faults: [
          ...acts.filter(({ at }) => at === move).map(({ act }) => drawAct(source, move.site, act)),
          ...victims.filter((victim) => victim === move).map(() => drawCrash(source, move.site))
        ],
        outage: cutOff.includes(move) ? source.pick([{}, { processes: 2 }]) : undefined
      })),
      seed: source.below(1_000_000)
    }
  }

  // FastCheck prints a counterexample through this method, so any test framework shows the timeline.
  const show = (sketch: Sketch): Plan => {
    const { plan } = planOf(agent, sketch, request)
    return Object.defineProperty(plan, FastCheck.toStringMethod, {
      value: () => explain(plan, lastPlayed.get(plan)?.timeline.toString())
    })
  }

  return new Drawn(drawSketch, show, (sketch, plan) => {
    const played = lastPlayed.get(plan)?.played
    const { labels } = planOf(agent, sketch, request)
    return smallerSketches(
      sketch,
      labels.map((label) => played?.get(label))
    )
  })
}
