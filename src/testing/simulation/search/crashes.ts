import * as Schema from "effect/Schema"
import type { Agent } from "../../../agent/Agent.js"
import { defining } from "../../../contract/checks.js"
import type { Script } from "../../Script.js"
import { type Fault, FixedScript, type Plan, turnOf } from "../Plan.js"

const around = (place: Pick<Fault, "event" | "call" | "step" | "nth">): Array<Fault> => [
  { crash: "before_append", ...place },
  { crash: "after_append", ...place }
]

export const crashesAtStep = (step: number): Array<Fault> => [
  ...around({ event: "model.started", step }),
  { crash: "model_call", step }
]

export const crashesAtCall = (call: number): Array<Fault> => [
  ...around({ event: "tool.started", call }),
  { crash: "before_effect", call },
  { crash: "after_effect", call },
  ...around({ event: "tool.completed", call })
]

export const crashesAtApproval = (call: number, pause: number): Array<Fault> => [
  ...around({ event: "approval.requested", call }),
  ...around({ event: "approval.decided", call }),
  ...around({ event: "run.resumed", nth: pause })
]

const mayAsk = <R>({ tools, policy, nativePolicy }: Agent<unknown, R>, name: string, isNative?: boolean): boolean => {
  const rule = (isNative ? nativePolicy : policy).get(name)
  if (rule === undefined) return isNative || tools.get(name)?.spec.effect !== "read"
  return typeof rule === "function" || rule.verdict === "ask"
}

/**
 * One plan for each boundary that a fixed script may reach, with a crash there. It runs nothing, so where a rule turns
 * out not to ask, the plans that would crash its approval run with no fault.
 */
export const everyCrash = <R>(agent: Agent<unknown, R>, script: Script | FixedScript): Array<Plan> => {
  const fixed = defining("Simulation.everyCrash", () => Schema.validateSync(FixedScript)(script))
  const crashes = [...around({ event: "run.started" }), ...crashesAtStep(1)]
  let calls = 0
  let pauses = 0
  for (const [index, turn] of fixed.map(turnOf).entries()) {
    if (!turn.calls?.length) continue
    for (const { name, hosted } of turn.calls) {
      calls++
      if (mayAsk(agent, name, hosted)) crashes.push(...crashesAtApproval(calls, ++pauses))
      crashes.push(...crashesAtCall(calls))
    }
    crashes.push(...crashesAtStep(index + 2))
  }
  return [...crashes, ...around({ event: "run.completed" })].map((crash) => ({ script: fixed, faults: [crash] }))
}
