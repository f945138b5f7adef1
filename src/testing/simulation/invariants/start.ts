import * as Duration from "effect/Duration"
import type { AskOptions, Decision } from "../../../agent/Policy.js"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import type { EffectClass } from "../../../contract/Tool.js"
import type { Link, Vote } from "../engine/Link.js"
import type { Said, Truth, World } from "../engine/World.js"
import { nameOf } from "./Stored.js"

export interface Start {
  readonly link: Link
  readonly callId: string
  readonly tool: string
  readonly effect: EffectClass
  readonly key?: string | undefined
  /** Of the very input that runs. */
  readonly said: Said
}

/** It reads the terms as the agent's code gave them, and shares nothing with the harness's own count. */
const meets = (world: World, terms: AskOptions, votes: ReadonlyArray<Vote>): boolean => {
  const { request, time } = world.setting
  const { roles, escalate = [], allowSelfApproval, approvers = 1 } = terms
  const qualified = votes.filter((vote) => {
    const waited = (vote.sentBy ?? time.now) - vote.askedAt
    const tiers = escalate.filter(({ after }) => Duration.toMillis(after) <= waited)
    const wanted = roles && [...roles, ...tiers.flatMap((tier) => tier.roles)]
    const hasRole = wanted?.some((role) => vote.roles.includes(role)) ?? true
    return hasRole && (allowSelfApproval || vote.actorId !== request.actorId)
  })
  return new Set(qualified.map(({ actorId }) => actorId)).size >= approvers
}

const checkVotes = (world: World, { link, callId, tool, effect, said }: Start, truth: Truth): void => {
  const { json = "", decision, takes = [] } = said
  const name = nameOf(link.labelOf(callId), tool)
  const votes = link.votes.filter((vote) => vote.callId === callId && vote.inputs.has(json))
  // Reads are all judged before any runs, so the last word on an input may be about another call.
  if (effect !== "read" && json) {
    world.demand(decision?.verdict !== "deny", `${name} ran although its rule denies that input`)
    if (decision?.verdict === "ask")
      world.demand(meets(world, decision, votes), `${name} ran without enough qualified votes for its input`)
  }
  if (truth.takes.length > 0) return
  const isCovered = (quota: string, whenReached: Decision | undefined): boolean => {
    const asks = link.journal.flatMap(({ kind, data }) =>
      kind === "approval.requested" && data.covers?.includes(`quota:${quota}`) ? data.pendingId : []
    )
    const covering = votes.filter(({ pendingId }) => asks.includes(pendingId))
    return whenReached?.verdict === "ask" && meets(world, whenReached, covering)
  }
  truth.takes = takes.map((take) => ({ ...take, covered: isCovered(take.quota.name, take.quota.whenReached) }))
}

/** What must hold as a tool starts. A start that is committed stands, whatever is said while its process is frozen. */
export const checkStart = (world: World, start: Start, truth: Truth, committed: number): void => {
  const { link, callId, effect, key } = start
  const number = link.numberOf(callId)
  const label = link.labelOf(callId)
  const name = nameOf(label, truth.tool)
  let isAsked = false
  let isApproved = false
  let isRefused = false
  const about = (one: Link): Array<AgentEvent> =>
    one.journal
      .slice(0, one === link ? committed : undefined)
      .filter((event) => event.kind === "run.started" || one.callIn(event) === number)
  for (const { kind, data } of [...link.earlier, link].flatMap(about)) {
    if (kind === "policy.decided") isRefused ||= data.verdict === "deny"
    // An approval binds one run.
    if (kind === "approval.requested" || kind === "approval.voided" || kind === "run.started") isApproved = false
    isAsked ||= kind === "approval.requested" || (kind === "policy.decided" && data.verdict === "ask")
    if (kind !== "approval.decided" && kind !== "approval.edited") continue
    isApproved = link.votes.some(({ pendingId }) => pendingId === data.pendingId)
    isRefused ||= kind === "approval.decided" && data.verdict === "reject"
  }
  truth.approved &&= isApproved
  const retries = world.retries.get(label)?.size ?? 0
  world.demand(effect !== "write" || truth.starts <= 1 + retries, `${name} started twice`)
  world.demand(!isRefused, `${name} ran although it was denied or rejected`)
  world.demand(isApproved || !isAsked, `${name} ran unapproved`)
  // A read that was cut off starts anew in a successor.
  world.demand(effect === "read" || truth.key === key, `${name} changed its key`)
  for (const other of world.calls.values())
    world.demand(other === truth || key === undefined || other.key !== key, `${name} has the key of another call`)
  checkVotes(world, start, truth)
}
