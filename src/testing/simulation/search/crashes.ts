import * as Schema from "effect/Schema"
import type { Agent } from "../../../agent/Agent.js"
import type { EventKind } from "../../../contract/AgentEvent.js"
import { defining } from "../../../contract/checks.js"
import { subagentOf } from "../../../teams/team.js"
import type { Script } from "../../Script.js"
import { type Fault, FixedScript, type Plan, turnOf } from "../Plan.js"
import { type Member, targetOf } from "./sites.js"

type Under = Fault["under"]
type Where = Pick<Fault, "call" | "step" | "nth">

const around = (event: EventKind, where: Where = {}): Array<Fault> => [
  { crash: "before_append", event, ...where },
  { crash: "after_append", event, ...where }
]

export const placed = (under: Under, faults: Array<Fault>): Array<Fault> =>
  under ? faults.map((fault) => ({ ...fault, under })) : faults

export const crashesAtStep = (step: number): Array<Fault> => [
  ...around("model.started", { step }),
  { crash: "model_call", step }
]

export const crashesAtCall = (call: number): Array<Fault> => [
  ...around("tool.started", { call }),
  { crash: "before_effect", call },
  { crash: "after_effect", call },
  ...around("tool.completed", { call })
]

export const crashesAtApproval = (call: number, pause: number): Array<Fault> => [
  ...around("approval.requested", { call }),
  ...around("approval.decided", { call }),
  ...around("run.resumed", { nth: pause })
]

export const crashesAtVote = (call: number, nth: number): Array<Fault> => around("approval.voted", { call, nth })

export const crashesAtWait = (call: number, pause: number): Array<Fault> => [
  ...around("wait.began", { call }),
  ...around("run.paused", { nth: pause }),
  ...around("wait.answered", { call }),
  ...around("run.resumed", { nth: pause })
]

/** In the parent's journal. */
export const crashesAtChild = (call: number): Array<Fault> => [
  ...around("child.reserved", { call }),
  ...around("child.started", { call }),
  ...around("child.ended", { call })
]

export const crashesAtEnds = (): Array<Fault> => [...around("run.started"), ...around("run.completed")]

/** How many votes a call may need. Of a function that cannot be known, and two stand for several. */
const mostVotes = ({ tools, policy, nativePolicy, quotas }: Member, name: string, isNative?: boolean): number => {
  const rule = (isNative ? nativePolicy : policy).get(name)
  if (typeof rule === "function" || quotas.has(name)) return 2
  if (rule === undefined) return isNative || tools.get(name)?.spec.effect !== "read" ? 1 : 0
  return rule.verdict === "ask" ? (rule.approvers ?? 1) : 0
}

/** Those of one run and its subagents, and how often that run may pause. */
const crashesIn = (first: Member, script: FixedScript, under: Under): { crashes: Array<Fault>; pauses: number } => {
  // A subagent's run is stored first, and then taken up.
  const own = [...crashesAtEnds(), ...(under ? around("run.resumed") : []), ...crashesAtStep(1)]
  const below: Array<Fault> = []
  const resumed = under ? 1 : 0
  let holder = first
  let call = 0
  let pauses = 0
  for (const [index, { calls = [] }] of script.map(turnOf).entries()) {
    let next: Member | undefined
    for (const { name, hosted, script: delegated = [] } of calls) {
      const tool = holder.tools.get(name)
      const child = tool && subagentOf(tool)
      const votes = mostVotes(holder, name, hosted)
      call++
      if (votes > 0) own.push(...crashesAtApproval(call, resumed + ++pauses))
      for (let nth = 1; nth < votes; nth++) own.push(...crashesAtVote(call, nth))
      if (tool?.role && "accept" in tool.role)
        own.push(...crashesAtWait(call, ++pauses), ...(under ? around("run.resumed", { nth: pauses + 1 }) : []))
      own.push(...crashesAtCall(call))
      next ??= tool && targetOf({ holder, tool })
      if (child === undefined) continue
      const inChild = crashesIn(child, delegated, [...(under ?? []), call])
      below.push(...inChild.crashes)
      own.push(...crashesAtChild(call))
      // The parent hears of each pause, and of each vote or answer.
      for (let nth = 1; nth <= 3 * inChild.pauses; nth++) own.push(...around("child.waiting", { call, nth }))
      for (let left = inChild.pauses; left > 0; left--)
        own.push(...around("run.paused", { nth: ++pauses }), ...around("run.resumed", { nth: resumed + pauses }))
    }
    holder = next ?? holder
    if (calls.length > 0) own.push(...crashesAtStep(index + 2))
  }
  return { crashes: [...placed(under, own), ...below], pauses }
}

/**
 * One plan for each boundary that a fixed script may reach, in any run of its tree, with a crash there. It runs nothing,
 * so where a rule turns out not to ask, the plans that would crash its approval run with no fault.
 */
export const everyCrash = <R>(agent: Agent<unknown, R>, script: Script | FixedScript): Array<Plan> => {
  const fixed = defining("Simulation.everyCrash", () => Schema.validateSync(FixedScript)(script))
  return crashesIn(agent, fixed, undefined).crashes.map((crash) => ({ script: fixed, faults: [crash] }))
}
