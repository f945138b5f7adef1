import * as Effect from "effect/Effect"
import type { RunKey } from "../../contract/Identity.js"
import type { RunUsage } from "../../contract/Usage.js"
import { dollars } from "../../display/figures.js"
import type * as Harness from "../../harness/Service.js"
import { type Host, type Input, Provider, type Service } from "../../provider/Provider.js"
import { wholeCost } from "../Run.js"

/** What a whole evaluation has spent. */
export class Ledger {
  private readonly costs = new Map<string, number>()
  private total = 0
  private unpriced = false
  readonly cap: number | undefined

  constructor(cap: number | undefined) {
    this.cap = cap
  }

  /** `usage` is all that the run has used so far. */
  record(runId: string, usage: RunUsage): void {
    if (wholeCost(usage) === undefined) this.unpriced = true
    const cost = (usage.costUsd ?? 0) + usage.unanswered.costUsd
    this.total += cost - (this.costs.get(runId) ?? 0)
    this.costs.set(runId, cost)
  }

  get spentUsd(): number | undefined {
    return this.unpriced ? undefined : this.total
  }

  /** Why nothing more may be spent, once that is so. */
  get refusal(): string | undefined {
    if (this.cap === undefined) return undefined
    if (this.unpriced) return "A model with no known price was called, so the cost cap cannot be held"
    return this.total >= this.cap ? `The cost cap of ${dollars(this.cap)} was reached` : undefined
  }
}

/**
 * A harness whose runs are charged to the ledger, and get no model call once it is spent. A run's own budget could
 * not do this: it knows nothing of the runs beside it, and would shorten the very answers that are being scored.
 */
export const metered = (harness: Harness.Service, ledger: Ledger, onStop: (why: string) => void): Harness.Service => {
  const meter = <A, E, R>(activation: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | Provider> =>
    Effect.suspend(() => {
      let charged: RunKey | undefined
      const charge = Effect.suspend(() =>
        charged === undefined
          ? Effect.void
          : Effect.map(harness.inspect(charged), ({ runId, usage }) => ledger.record(runId, usage))
      ).pipe(Effect.orDie)

      const guard = ({ request: { tenantId, runId } }: Input, host: Host): Host => {
        charged = { tenantId, runId }
        if (ledger.cap === undefined) return host
        // By the time of a permit, the call before it is in the journal with its cost.
        const modelPermit: Host["modelPermit"] = (sequence) =>
          Effect.map(Effect.zipLeft(host.modelPermit(sequence), charge), (permit) => {
            const { refusal } = ledger
            if (refusal === undefined || permit._tag === "Suspend") return permit
            // The journal will hold an estimate for this call, which is never sent.
            charged = undefined
            onStop(refusal)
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
    run: (agent, request) => meter(harness.run(agent, request)),
    resume: (agent, request) => meter(harness.resume(agent, request))
  }
}
