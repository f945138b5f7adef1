import * as Effect from "effect/Effect"
import type { Pending } from "../../../contract/RunOutcome.js"
import type { Service as Harness } from "../../../harness/Service.js"
import type { Answer } from "../Plan.js"
import type { Fleet } from "./Fleet.js"
import type { World } from "./World.js"

type Question = Exclude<Pending, { readonly kind: "deferred_model" }>

/** Those who answer what a run waits for. They have every role that has been asked for, and are not the requester. */
export class People {
  readonly #unused: Array<Answer>
  /** By pending id, so that an answer which a crash has lost is given again. */
  readonly #chosen = new Map<string, Answer | undefined>()

  constructor(
    readonly world: World,
    readonly fleet: Fleet
  ) {
    this.#unused = [...(world.setting.plan.answers ?? [])]
  }

  answer(entry: Pending, hasEnded: boolean): Effect.Effect<void> {
    const { world, fleet } = this
    const { request, time } = world.setting
    const { link } = world
    const by = {
      ...link.key,
      actorId: request.actorId === "approver" ? "another-approver" : "approver",
      roles: [...link.earlier, link].flatMap(({ journal }) =>
        journal.flatMap(({ kind, data }) => (kind === "approval.requested" && data.terms.roles) || [])
      ),
      pendingId: entry.id
    }
    const send = (command: (harness: Harness) => Effect.Effect<void, unknown>): Effect.Effect<void> =>
      fleet.start((harness, process) =>
        Effect.map(command(harness), () => process.alive && link.answered.add(entry.id))
      ).away.await

    return Effect.gen(this, function* () {
      if (entry.kind === "deferred_model")
        return yield* send((harness) => harness.settle({ ...by, candidate: JSON.parse(String(entry.reference)) }))
      const planned = this.#plannedFor(entry)
      yield* Effect.sleep(Math.max(0, Date.parse(entry.since) + (planned?.after ?? 0) - time.now))
      if (entry.kind === "approval") {
        const verdict = planned && "verdict" in planned ? planned.verdict : "approve"
        if (verdict === "approve") world.approvals.add(entry.id)
        return yield* send((harness) => harness.decide({ ...by, verdict }))
      }
      const resolution = planned && "resolution" in planned ? planned.resolution : yield* this.#truth(entry, hasEnded)
      if (resolution === undefined) return yield* hasEnded ? Effect.void : fleet.cancelRun().away.await
      const call = link.numberOf(entry.callId)
      if (resolution === "retry") world.retries.set(call, new Set(world.retries.get(call)).add(entry.id))
      yield* send((harness) => harness.settle({ ...by, resolution }))
    })
  }

  #plannedFor({ id, kind, callId }: Question): Answer | undefined {
    if (!this.#chosen.has(id)) {
      const index = this.#unused.findIndex(
        (answer) => answer.call === this.world.link.numberOf(callId) && "verdict" in answer === (kind === "approval")
      )
      this.#chosen.set(id, index === -1 ? undefined : this.#unused.splice(index, 1)[0])
    }
    return this.#chosen.get(id)
  }

  /** Of a tool that failed or never returned, nobody knows, and a guess would make a right agent look wrong. */
  #truth({ callId, tool }: Question, hasEnded: boolean): Effect.Effect<"done" | "failed" | "retry" | undefined> {
    return Effect.map(this.fleet.gone, () => {
      const call = this.world.link.numberOf(callId)
      const { starts = 0, returned = 0, rejected = 0 } = this.world.calls.get(call) ?? {}
      if (returned > 0) return "done"
      if (starts === rejected) return hasEnded ? "failed" : "retry"
      if (!hasEnded) this.world.timeline.note("UNKNOWN", `nobody can say what ${tool} did`, call)
      return undefined
    })
  }
}
