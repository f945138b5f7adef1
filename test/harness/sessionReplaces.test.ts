import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Harness, Provider } from "effect-harness"
import { LoopbackServer } from "effect-harness/testing"
import { responsesAt } from "../model/formats.js"
import { inMemory, sam } from "./desk.js"
import { agent, chatWith, small } from "./sessionChat.js"

const said = (prompt: string) => prompt.match(/SAID\w+|PAID-\w+|taken back/g)

it.effect("a replaced turn is in neither its replacement's prompt nor a later one", () =>
  Effect.gen(function* () {
    const chat = chatWith()
    yield* chat.say("SAIDfirst")
    yield* chat.say("SAIDwrong")
    yield* chat.say("SAIDworse", { replaces: "r1" })
    expect(said(chat.prompt())).toEqual(["SAIDfirst", "SAIDworse"])
    yield* chat.say("SAIDright", { replaces: "r2" })
    yield* chat.say("SAIDlast")
    expect(said(chat.prompt())).toEqual(["SAIDfirst", "SAIDright", "SAIDlast"])
  }).pipe(inMemory())
)

it.effect("its writes stay, also once it is omitted", () =>
  Effect.gen(function* () {
    const chat = chatWith()
    yield* chat.say("SAIDwrong pay:a")
    yield* chat.say("SAIDright", { replaces: "r0" })
    expect(said(chat.prompt())).toEqual(["taken back", "PAID-A", "SAIDright"])
    yield* chat.fill(25)
    expect(said(chat.prompt())).toEqual(["PAID-A"])
  }).pipe(inMemory({ limits: small }))
)

it.effect.each(["first", "successor"])("a turn that was retried is replaced by the id of its %s run", (which) =>
  Effect.gen(function* () {
    let fails = true
    const chat = chatWith((_, { results }) => (fails && results.length > 0 ? { error: "server" } : undefined))
    yield* chat.say("SAIDwrong pay:a")
    fails = false
    const { runId } = yield* Effect.provide(Harness.retry(agent, { ...sam, runId: "r0" }), chat.provider)
    yield* chat.say("SAIDright", { replaces: which === "first" ? "r0" : runId })
    expect(said(chat.prompt())).toEqual(["taken back", "PAID-A", "SAIDright"])
  }).pipe(inMemory())
)

it.effect("a replacement that is retried still hides it", () =>
  Effect.gen(function* () {
    let fails = false
    const chat = chatWith(() => (fails ? { error: "server" } : undefined))
    yield* chat.say("SAIDwrong")
    fails = true
    yield* chat.say("SAIDright", { replaces: "r0" })
    fails = false
    yield* Effect.provide(Harness.retry(agent, { ...sam, runId: "r1" }), chat.provider)
    expect(said(chat.prompt())).toEqual(["SAIDright"])
    yield* chat.say("SAIDlast")
    expect(said(chat.prompt())).toEqual(["SAIDright", "SAIDlast"])
  }).pipe(inMemory())
)

it.scopedLive("a server's copy of a replaced turn is not used", () =>
  Effect.gen(function* () {
    const chat = chatWith()
    const { url } = yield* LoopbackServer.make(chat.script)
    const provider = Provider.layerModel(responsesAt(url, { serverSession: "previous_response_id" }))
    for (const task of ["SAIDfirst", "SAIDwrong"]) yield* chat.say(task, {}, provider)
    yield* chat.say("SAIDright", { replaces: "r1" }, provider)
    yield* chat.say("SAIDlast", {}, provider)
    expect(said(chat.prompt())).toEqual(["SAIDfirst", "SAIDright", "SAIDlast"])
  }).pipe(inMemory())
)
