import { canonicalJson } from "../../../contract/Json.js"
import type { World } from "../engine/World.js"
import { nameOf, type Stored } from "./Stored.js"

/** A question or a callback has one result, which rests on one answer that somebody gave. */
export const checkWaits = (world: World, { link, entries, events, record }: Stored): void => {
  if (world.jobs.size > 0) for (const { body } of entries) world.checkNoTokenIn(body, "a journal")
  for (const { callId, tool, answers = [], result, settlements } of record.calls) {
    if (!events.some(({ kind, data }) => kind === "wait.opened" && data.callId === callId)) continue
    const name = nameOf(link.labelOf(callId), tool)
    const replies = link.replies.filter((reply) => reply.callId === callId)
    const given = replies.map(({ output }) => canonicalJson(output))
    const recorded = answers.map(({ output }) => canonicalJson(output))
    for (const output of recorded) world.demand(given.includes(output), `${name} has an answer that nobody gave`)
    for (const { output, isAcknowledged } of replies)
      world.demand(!isAcknowledged || recorded.includes(canonicalJson(output)), `${name} lost an acknowledged answer`)
    const taken = answers.filter(({ refused }) => refused === undefined).length
    const results = events.filter(
      ({ kind, data }) => kind === "tool.completed" && data.callId === callId && data.result.status !== "uncertain"
    )
    world.demand(taken <= 1 && results.length <= 1, `${name} has more than one result`)
    if (result?.status === "completed" && settlements.every(({ resolution }) => resolution !== "done"))
      world.demand(taken === 1, `${name} has a result, and took no answer`)
    if (record.status === "succeeded" && taken === 1)
      world.demand(result?.status === "completed", `${name} took an answer, and that is not its result`)
  }
}
