import * as Effect from "effect/Effect"
import type * as Runtime from "effect/Runtime"
import { canonicalJson, isJsonObject, type Json } from "../../../contract/Json.js"
import type { Pending, PendingApproval, UncertainEffect } from "../../../contract/RunOutcome.js"
import type { Service as Harness } from "../../../harness/Service.js"
import { redactJson, redactText } from "../../../trust/redaction.js"
import { type AnswerOf, Answers } from "./Answers.js"
import { Fleet } from "./Fleet.js"
import type { Link, Reply, Sent, Vote } from "./Link.js"
import type { Bystanders, Process } from "./Process.js"
import type { World } from "./World.js"

type Wait = Extract<Pending, { readonly kind: "question" | "callback" }>

interface Person {
  readonly actorId: string
  readonly roles: ReadonlyArray<string>
}

const isOpen = ({ journal }: Link, pendingId: string): boolean =>
  !journal.some(
    ({ kind, data }) =>
      (kind === "approval.decided" || kind === "approval.edited" || kind === "approval.voided") &&
      data.pendingId === pendingId
  )

/** The requester, the approvers, and the jobs that call back. They answer on the root, whichever run waits. */
export class People implements Bystanders {
  readonly fleet: Fleet
  readonly #answers: Answers

  constructor(
    readonly world: World,
    runtime: Runtime.Runtime<never>
  ) {
    this.fleet = new Fleet(world, runtime, this)
    this.#answers = new Answers(world.setting.plan.answers ?? [])
  }

  readonly cancelRun = (): Process => {
    const { link } = this.world
    return this.fleet.start((harness, process) =>
      Effect.map(harness.cancel({ ...link.key, actorId: "operator" }), ({ status }) => {
        link.cancelled ||= process.alive && (status === "cancelled" || status === "cancelling")
      })
    )
  }

  /** It is sent twice, as by a client that has missed the first answer. */
  sendMessage(given: string | undefined): Effect.Effect<void> {
    const { link, setting } = this.world
    const number = [...link.earlier, link].flatMap(({ messages }) => messages).length + 1
    const said = { messageId: `m${number}`, text: given ?? `Message ${number}.` }
    const text = redactText(setting.env.redact, said.text)
    const message: Sent = { ...said, text, isAcknowledged: false, wasShown: false }
    link.messages.push(message)
    const send = this.#send(
      (harness) => harness.send({ ...link.key, ...said, actorId: setting.request.actorId }),
      () => (message.isAcknowledged = true)
    )
    return Effect.zipRight(send, send)
  }

  jobStarted(link: Link, callId: string): Effect.Effect<void> {
    const opened = link.journal.findLast(({ kind, data }) => kind === "wait.opened" && data.callId === callId)
    if (opened?.kind !== "wait.opened") return Effect.void
    const { pendingId } = opened.data
    const label = link.labelOf(callId)
    const [planned] = this.#answers.to(pendingId, label, "reply")
    const { output = this.world.jobs.get(label)?.at(-1)?.output ?? null } = planned ?? {}
    return planned?.reply === "early"
      ? this.#reply(link, { kind: "callback", id: pendingId, callId }, output)
      : Effect.void
  }

  answer(entry: Pending, hasEnded: boolean): Effect.Effect<void> {
    const { world } = this
    const link = entry.child ? world.linkOf(entry.child.runId) : world.link
    switch (entry.kind) {
      case "deferred_model":
        return this.#settle(link, entry.id, { candidate: JSON.parse(String(entry.reference)) })
      case "approval":
        return this.#decide(link, entry)
      case "uncertain_effect":
        return this.#resolve(link, entry, hasEnded)
      default:
        return this.#endWait(link, entry)
    }
  }

  #send(
    command: (harness: Harness) => Effect.Effect<unknown, unknown>,
    acknowledge: () => unknown
  ): Effect.Effect<void> {
    return Effect.suspend(
      () =>
        this.fleet.start((harness, process) => Effect.map(command(harness), () => process.alive && acknowledge())).away
          .await
    )
  }

  #until({ since }: Pending, after = 0): Effect.Effect<void> {
    return Effect.suspend(() => Effect.sleep(Math.max(0, Date.parse(since) + after - this.world.setting.time.now)))
  }

  /** They have every role that has been asked for, and are not the requester. */
  #approver(link: Link, number: number): Person {
    const name = number === 1 ? "approver" : `approver-${number}`
    const roles = [...link.earlier, link].flatMap(({ journal }) =>
      journal.flatMap(({ kind, data }) => (kind === "approval.requested" && data.terms.roles) || [])
    )
    return {
      actorId: name === this.world.setting.request.actorId ? `another-${name}` : name,
      roles: [...new Set(roles)]
    }
  }

  #person(link: Link, { terms }: PendingApproval, by: NonNullable<AnswerOf<"verdict">["by"]>): Person {
    const approver = this.#approver(link, 1)
    if (by === "approver") return approver
    if (by === "requester") return { ...approver, actorId: this.world.setting.request.actorId }
    return { actorId: by, roles: by === "outsider" ? [] : (terms.escalate ?? []).flatMap(({ roles }) => roles) }
  }

  #decide(link: Link, entry: PendingApproval): Effect.Effect<void> {
    const planned = this.#answers.to(entry.id, link.labelOf(entry.callId), "verdict")
    const tries = planned.flatMap((answer) =>
      answer.by || answer.edit ? { ...answer, person: this.#person(link, entry, answer.by ?? "approver") } : []
    )
    const { verdict = "approve", after = 0 } = planned.find(({ by }) => by === undefined) ?? {}
    const quorum = Array.from({ length: entry.terms.approvers ?? 1 }, (_, index) => ({
      verdict,
      after,
      edit: undefined,
      person: this.#approver(link, index + 1)
    }))
    return Effect.forEach(
      [...tries, ...quorum],
      (answer) =>
        Effect.when(
          Effect.zipRight(
            this.#until(entry, answer.after),
            Effect.suspend(() => this.#vote(link, entry, answer.person, answer))
          ),
          () => isOpen(link, entry.id)
        ),
      { discard: true }
    )
  }

  #vote(
    link: Link,
    { id: pendingId, callId, input: asked, since, terms }: PendingApproval,
    person: Person,
    { verdict, edit }: Pick<AnswerOf<"verdict">, "verdict" | "edit">
  ): Effect.Effect<void> {
    const { edits, setting } = this.world
    const input = edit && verdict === "approve" && isJsonObject(asked) ? { ...asked, ...edit } : undefined
    const json = canonicalJson(input ?? asked)
    // The harness would take this for a bad request, and not for a vote.
    if (input && canonicalJson(this.#recorded(input)) !== json) return Effect.void
    const inputs = (input && edits.get(json)) || new Set([json])
    if (input) edits.set(json, inputs)
    const vote: Vote = { ...person, pendingId, callId, inputs, askedAt: Date.parse(since) }
    if (verdict === "approve") link.votes.push(vote)
    return this.#send(
      (harness) =>
        Effect.ensuring(
          harness.decide({ ...link.root.key, ...person, pendingId, verdict, input }),
          Effect.sync(() => (vote.sentBy = setting.time.now))
        ),
      // A yes that was carried over from the ask before needs no new entry.
      () => link.answered.add(terms.approvers ? `${callId} by ${person.actorId}` : pendingId)
    )
  }

  #settle(
    link: Link,
    pendingId: string,
    answer: Pick<Parameters<Harness["settle"]>[0], "resolution" | "candidate">
  ): Effect.Effect<void> {
    return this.#send(
      (harness) => harness.settle({ ...link.root.key, ...this.#approver(link, 1), pendingId, ...answer }),
      () => link.answered.add(pendingId)
    )
  }

  #resolve(link: Link, entry: UncertainEffect, hasEnded: boolean): Effect.Effect<void> {
    const { world } = this
    const label = link.labelOf(entry.callId)
    const [planned] = this.#answers.to(entry.id, label, "resolution")
    return Effect.gen(this, function* () {
      yield* this.#until(entry, planned?.after)
      const hasEndedToo = hasEnded || link.hasEnded
      const said = planned?.resolution === "retry" && link.parent && hasEndedToo ? undefined : planned?.resolution
      const resolution = said ?? (yield* this.#truth(label, hasEndedToo))
      if (resolution === undefined) return yield* hasEnded ? Effect.void : this.#giveUp(`what ${entry.tool} did`, label)
      if (resolution === "retry") world.retries.set(label, new Set(world.retries.get(label)).add(entry.id))
      if (resolution === "failed") world.saidFailed.add(label)
      yield* this.#settle(link, entry.id, { resolution })
    })
  }

  /** Of a tool that failed or never returned, nobody knows, and a guess would make a right agent look wrong. */
  #truth(label: string, hasEnded: boolean): Effect.Effect<"done" | "failed" | "retry" | undefined> {
    return Effect.map(this.fleet.gone, () => {
      const { starts = 0, returned = 0, rejected = 0 } = this.world.calls.get(label) ?? {}
      if (returned > 0) return "done"
      if (starts === rejected) return hasEnded ? "failed" : "retry"
      return undefined
    })
  }

  #giveUp(what: string, label: string): Effect.Effect<void> {
    this.world.timeline.note("UNKNOWN", `nobody can say ${what}`, label)
    return this.cancelRun().away.await
  }

  #endWait(link: Link, entry: Wait): Effect.Effect<void> {
    const label = link.labelOf(entry.callId)
    const refusals = link.journal.filter(({ kind, data }) => kind === "wait.reopened" && data.pendingId === entry.id)
    // A wait keeps its id when an answer does not fit.
    const round = refusals.length === 0 ? entry.id : `${entry.id} ${refusals.length}`
    const [planned] = this.#answers.to(round, label, "reply")
    const own =
      entry.kind === "question" ? (entry.choices?.[0] ?? "Yes.") : (this.world.jobs.get(label)?.at(-1)?.output ?? null)
    const refused = link.journal
      .slice(0, refusals.at(-1)?.sequence ?? 0)
      .flatMap(({ kind, data }) => (kind === "wait.answered" && data.pendingId === entry.id ? [data.output] : []))
      .map(canonicalJson)
    const isNew = (answer: Json): boolean => !refused.includes(canonicalJson(this.#recorded(answer)))
    const { output: given = own, reply, after } = planned ?? {}
    const output = [given, own].find(isNew)
    if (output === undefined) return this.#giveUp(`what ${entry.tool} takes for an answer`, label)
    const { second = output } = planned ?? {}
    const replies = (reply === "twice" ? [output, second] : [output]).map((each) => this.#reply(link, entry, each))
    return Effect.zipRight(this.#until(entry, after), Effect.all(replies, { concurrency: 2, discard: true }))
  }

  #recorded(output: Json): Json {
    return redactJson(this.world.setting.env.redact, output)
  }

  #reply(link: Link, { kind, id, callId }: Pick<Wait, "kind" | "id" | "callId">, output: Json): Effect.Effect<void> {
    const { jobs, setting } = this.world
    const reply: Reply = { callId, output: this.#recorded(output), isAcknowledged: false }
    link.replies.push(reply)
    const request =
      kind === "question"
        ? { ...link.root.key, actorId: setting.request.actorId, pendingId: id, output }
        : { token: jobs.get(link.labelOf(callId))?.at(-1)?.token ?? "", output }
    return this.#send(
      (harness) => harness.answer(request),
      () => (reply.isAcknowledged = true)
    )
  }
}
