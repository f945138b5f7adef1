import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import { tightestBudget } from "../../contract/Budget.js"
import type { RunKey } from "../../contract/Identity.js"
import type * as Harness from "../../harness/Service.js"
import { fold } from "../../lifecycle/transition.js"
import { type Host, type Input, Provider, type Service } from "../../provider/Provider.js"
import type { Ledger } from "./Ledger.js"

/**
 * A harness whose runs are charged to the ledger, and held to its cap together. `onStop` is told when that cap has
 * refused a call or cut an answer short, since such a run says nothing about the model.
 */
export const metered = (harness: Harness.Service, ledger: Ledger, onStop: (why: string) => void): Harness.Service => {
  const { cap } = ledger

  const meter = <A, E, R>(activation: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | Provider> =>
    Effect.suspend(() => {
      let charged: RunKey | undefined
      const lowered = new Set<number>()
      const isCutShort = ({ kind, data }: AgentEvent): boolean =>
        kind === "model.completed" && data.finishReason === "length" && lowered.has(data.step)

      /** Gives the calls that are still open. */
      const charge = Effect.gen(function* () {
        if (charged === undefined) return []
        const events = [...(yield* Stream.runCollect(harness.events(charged)))]
        const { runId, usage, steps, phase, started } = yield* fold(events)
        ledger.record(runId, usage, steps)
        const metCap = phase._tag === "Limited" && phase.stopReason === "max_cost" && started.budget.maxCostUsd === cap
        if (metCap || events.some(isCutShort)) onStop(ledger.exhaust())
        return steps
      }).pipe(Effect.orDie)

      const guard = ({ request: { tenantId, runId } }: Input, host: Host): Host => {
        charged = { tenantId, runId }
        if (cap === undefined) return host
        // By the time of a permit, the journal has this call's estimate, and the cost of the one before.
        const modelPermit: Host["modelPermit"] = (sequence) =>
          Effect.zipWith(host.modelPermit(sequence), charge, (permit, open) => {
            if (permit._tag === "Suspend") return permit
            const call = open.find(({ step }) => step === permit.step)
            const maxOutputTokens = call && ledger.reserve(runId, call)
            if (maxOutputTokens !== permit.maxOutputTokens) lowered.add(permit.step)
            if (maxOutputTokens !== undefined) return { ...permit, maxOutputTokens }
            // The journal will hold an estimate for this call, which is never sent.
            charged = undefined
            onStop(ledger.exhaust())
            return { _tag: "Suspend" }
          })
        return { modelPermit, toolResults: host.toolResults }
      }

      const guarded = (provider: Service): Service => ({
        ...provider,
        stream: (input, host) => provider.stream(input, guard(input, host)),
        resume: (checkpoint, input, host) => provider.resume(checkpoint, input, guard(input, host))
      })
      return activation.pipe(Effect.updateService(Provider, guarded), Effect.ensuring(charge))
    })

  return {
    ...harness,
    // Under a cost budget of its own, each call of a run is priced before it is made, and has an output cap.
    run: (agent, request) =>
      meter(
        harness.run(
          agent,
          cap === undefined ? request : { ...request, budget: tightestBudget(request.budget, { maxCostUsd: cap }) }
        )
      ),
    resume: (agent, request) => meter(harness.resume(agent, request))
  }
}
