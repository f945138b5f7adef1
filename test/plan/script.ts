import { Either } from "effect"
import type { AgentEvent } from "effect-harness"
import type { Draft } from "../../src/contract/AgentEvent.js"
import { Inbox } from "../../src/harness/owner/Inbox.js"
import { resolveLimits } from "../../src/harness/settings.js"
import { encodeBody, eventIn } from "../../src/lifecycle/format.js"
import { fold } from "../../src/lifecycle/transition.js"
import { plan } from "../../src/plan/plan.js"
import type { Fact, Setup, Verdict } from "../../src/plan/types.js"

const spec = (name: string, effect: "read" | "idempotent" | "write") => ({
  name,
  effect,
  description: "",
  inputSchema: {}
})
const specs = [spec("lookup", "read"), spec("note", "idempotent"), spec("refund", "write")]

export const setup: Setup = {
  identity: { hash: "run", placeKeyedCalls: 0 },
  tools: new Map(specs.map((spec) => [spec.name, { spec }])),
  limits: resolveLimits(),
  lookUp: () => ({ pricesHosted: () => false })
}

/** Plays the owner's part for the planner, with no runtime. Each method gives the planner's moves as lines of text. */
export const script = (budget = {}) => {
  const events: Array<AgentEvent> = []
  const state = () => Either.getOrThrow(fold(events))
  const stage = (draft: Draft) => events.push(eventIn(encodeBody(draft, 0), "r", events.length))
  const request = { tenantId: "t", actorId: "sam", runId: "r", task: "Go" }
  const manifest = { manifestVersion: 1, provider: "p", adapterVersion: "1", capabilities: [], extensions: {} } as const
  stage({ kind: "run.started", data: { request, agent: "a", instructions: "", tools: specs, budget, manifest } })
  const inbox = new Inbox(state())
  const running = new Set<string>()
  let saved = 1
  let sequence = 0
  let intruder: Draft | undefined

  const play = (): Array<string> => {
    const lines: Array<string> = []
    while (true) {
      const { drafts = [], takesFact, save, next } = plan(setup, state(), inbox, 0)
      for (const draft of drafts) {
        stage(draft)
        lines.push("callId" in draft.data ? `${draft.kind} ${draft.data.callId}` : draft.kind)
      }
      const fact = takesFact ? inbox.takeFact() : undefined
      if (save === "now" && intruder) {
        events.length = saved
        saved = stage(intruder)
        intruder = undefined
        inbox.restoreFacts()
        lines.push("CONFLICT")
        continue
      }
      if (save === "now" && events.length > saved) lines.push("SAVE")
      if (save === "now") {
        saved = events.length
        inbox.saved(state())
      }
      if (next === "wait" || next === "done") return lines
      if (next === undefined || fact?.answered) continue
      if (fact) fact.answered = true
      if (next._tag === "Match") inbox.match(next.of, next.callIds)
      else
        lines.push(
          [`-> ${next._tag}`, "callId" in next ? next.callId : "callIds" in next ? next.callIds : ""].join(" ").trim()
        )
      if (next._tag === "OpenProvider") inbox.providerOpen = true
      if (next._tag === "Suspend") inbox.suspended = true
      if (next._tag === "RunTools") for (const callId of next.callIds) running.add(callId)
      if (next._tag === "StopWork")
        Object.assign(inbox, { workStopped: true, providerOpen: false, stop: inbox.stop ?? next.because })
      inbox.working = running.size
      if (next._tag === "Judge" || next._tag === "Reconcile" || next._tag === "CheckOutput") return lines
    }
  }
  const says = (kind: Fact["kind"], data: object = {}, more: object = {}) => {
    if (kind.startsWith("run.")) inbox.providerOpen = false
    inbox.post({ runId: "r", sequence: sequence++, kind, data, ...more } as Fact)
    return play()
  }
  const requestsModel = () => says("model.requested", {}, { promptTokens: 10 })

  return {
    state,
    events,
    inbox,
    play,
    says,
    requestsModel,
    /** From the claim to a response with these calls. It gives the moves from their proposal on. */
    proposes: (...names: Array<string>) => {
      play()
      requestsModel()
      says("model.completed", { step: state().usage.steps - 1, output: [], finishReason: "tool-calls" })
      return says("tools.proposed", { calls: names.map((name, id) => ({ id: `${id}`, name, input: {} })) })
    },
    rules: (callId: string, verdict: Verdict["verdict"]) => {
      const { decisions = 0, attempts = 0 } = state().calls.find((call) => call.callId === callId) ?? {}
      const ruling = Either.right({ value: {}, json: {}, verdict: { verdict, rule: "rule", reason: "because" } })
      inbox.attempts.set(callId, { decisions, toolCalls: state().usage.toolCalls, again: attempts > 0, ruling })
      return play()
    },
    ends: (callId: string, status: "completed" | "failed" | "uncertain") => {
      Object.assign(inbox.attempts.get(callId) ?? {}, {
        end: status === "completed" ? { status, output: null } : { status, reason: "no" }
      })
      running.delete(callId)
      inbox.working = running.size
      return play()
    },
    /** Someone else appends this, and the owner finds out when its next append conflicts. */
    meanwhile: (draft: Draft) => {
      intruder = draft
    }
  }
}
