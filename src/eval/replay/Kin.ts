import * as Effect from "effect/Effect"
import type { Agent } from "../../agent/Agent.js"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import { Provenance } from "../../trust/Provenance.js"
import { Vouched, vouching } from "../../trust/vouching.js"
import { type Recording, sessionOf, startOf } from "./Recording.js"

interface Place {
  readonly session: string
  readonly startedAt: string
  readonly parent: string | undefined
  readonly continues: string | undefined
}

export const keyOf = (recording: Recording, runId = recording[0]?.runId): string =>
  `${startOf(recording).request.tenantId}\n${runId}`

/** A recording whose results vouch as today's tools would have them. */
export const vouchedBy = <R>(
  team: Iterable<Agent<unknown, R>>,
  recording: Recording,
  maxBytes: number
): Effect.Effect<Recording> => {
  const tools = new Map([...team].flatMap((agent) => [...agent.tools]))
  if (![...tools.values()].some(({ vouches }) => vouches)) return Effect.succeed(recording)
  return Effect.forEach(recording, (event): Effect.Effect<AgentEvent> => {
    if (event.kind !== "tool.completed" || event.data.result.status !== "completed") return Effect.succeed(event)
    const tool = tools.get(event.data.tool)
    const result = { ...event.data.result, vouches: undefined }
    return Effect.map(tool ? vouching(tool, result.output) : Effect.void, (vouched) => ({
      ...event,
      data: { ...event.data, result: vouched instanceof Vouched ? vouched.mark(result, maxBytes) : result }
    }))
  })
}

/** Which runs a run's model may have read from: those it works for or goes on from, and its session's earlier ones. */
export class Kin {
  readonly #places = new Map<string, Place>()
  readonly #sessions = new Map<string, Array<string>>()

  add(recording: Recording): void {
    const { parent, continues } = startOf(recording)
    const session = sessionOf(recording)
    const key = keyOf(recording)
    this.#places.set(key, {
      session,
      startedAt: recording[0]?.occurredAt ?? "",
      parent: parent && keyOf(recording, parent.runId),
      continues: continues && keyOf(recording, continues.runId)
    })
    const members = this.#sessions.get(session) ?? []
    members.push(key)
    this.#sessions.set(session, members)
  }

  of(key: string | undefined): Map<string, "earlier" | "parent"> {
    const place = key === undefined ? undefined : this.#places.get(key)
    if (place === undefined) return new Map()
    const { parent, continues, session, startedAt } = place
    const kin = this.of(continues ?? parent)
    for (const other of this.#sessions.get(session) ?? []) {
      if (other !== key && (this.#places.get(other)?.startedAt ?? "") < startedAt) kin.set(other, "earlier")
    }
    if (continues) kin.set(continues, "earlier")
    return parent ? kin.set(parent, "parent") : kin
  }
}

/** It indexes nothing until it is asked, and then only moves forward. */
export const provenanceOf = (
  recording: Recording,
  kin: ReadonlyArray<Parameters<Provenance["include"]>>
): ((sequence: number) => Provenance) => {
  const provenance = new Provenance(startOf(recording).request.actorId)
  for (const relative of kin) provenance.include(...relative)
  return (sequence) => {
    provenance.follow(recording, sequence)
    return provenance
  }
}
