import type { Fault } from "../Plan.js"
import { numbersIn } from "../paths.js"
import {
  crashesAtApproval,
  crashesAtCall,
  crashesAtChild,
  crashesAtEnds,
  crashesAtStep,
  crashesAtVote,
  crashesAtWait,
  placed
} from "./crashes.js"
import type { Source } from "./Drawn.js"
import { type Inputs, jsonOf } from "./Inputs.js"
import { type Crash, crashesAtEffect, type Move, type Place } from "./Sketch.js"
import type { Site } from "./sites.js"

const HOUR = 3_600_000
const delays = [HOUR, 25 * HOUR, 2_400 * HOUR]

type Drawn = Move["answers"][number]

/** One field of another input, and mostly one that holds a number. */
const drawEdit = (source: Source, inputs: Inputs): Array<Drawn> => {
  const other = jsonOf(inputs.draw(source, [], []))
  const amounts = numbersIn(other).map(([[name = ""]]) => name)
  const name = source.pick(amounts.length > 0 && source.chance(0.8) ? amounts : Object.keys(other))
  return name === undefined ? [] : [{ verdict: "approve", by: "approver", edit: { [name]: other[name] ?? null } }]
}

/** Tries that must not count for more than they are. */
const drawTries = (source: Source, inputs: Inputs): Array<Drawn> => {
  const { pick, chance } = source
  if (chance(0.4)) return drawEdit(source, inputs)
  const by = pick(["approver", "requester", "outsider", "escalation"])
  const vote: Drawn = { verdict: "approve", by, ...(by === "escalation" && chance(0.5) && { after: pick(delays) }) }
  return by === "approver" ? [vote, ...(chance(0.5) ? [vote] : drawEdit(source, inputs))] : [vote]
}

const drawReply = ({ pick }: Source): Drawn =>
  pick<Drawn>([
    { reply: "early" },
    { reply: "twice" },
    { reply: "twice", second: "Something else." },
    { reply: "once", output: [] },
    { reply: "once", after: pick(delays) }
  ])

const waits = ({ tool: { role } }: Site): boolean => role !== undefined && "accept" in role

export const drawAnswers = (source: Source, site: Site, inputs: Inputs): Move["answers"] => {
  const { chance, pick } = source
  const verdict = (): Drawn => (chance(0.6) ? { verdict: "reject" } : { verdict: "approve", after: pick(delays) })
  return [
    ...(chance(0.25) ? drawTries(source, inputs) : []),
    ...(chance(0.65) ? [] : [verdict()]),
    ...(waits(site) && chance(0.6) ? [drawReply(source)] : [])
  ]
}

const crashesAround = (site: Site, { under, call, step }: Place): Array<Fault> => [
  ...placed(under, [
    ...crashesAtStep(step),
    ...crashesAtApproval(call, 1),
    ...crashesAtVote(call, 1),
    ...crashesAtCall(call),
    ...(waits(site) ? crashesAtWait(call, 1) : []),
    ...(under ? crashesAtEnds() : [])
  ]),
  ...(under ?? []).flatMap((above, depth) =>
    placed(depth > 0 ? under?.slice(0, depth) : undefined, crashesAtChild(above))
  )
]

export const drawCrash = ({ chance, pick, below }: Source, site: Site): Crash => {
  if (chance(site.via.length > 0 ? 0.5 : 0.7)) return pick(crashesAtEffect)
  const index = below(1_000)
  return (place) => {
    const crashes = crashesAround(site, place)
    return crashes[index % crashes.length] as Fault
  }
}

/** Somebody acts at a boundary where a process might have crashed. */
export const drawAct = (source: Source, site: Site, act: "cancel" | "message"): Crash => {
  const crash = drawCrash(source, site)
  return (place) => {
    const { crash: boundary, ...where } = crash(place) as Extract<Fault, { readonly crash: string }>
    return act === "cancel" ? { cancel: boundary, ...where } : { message: boundary, ...where }
  }
}
