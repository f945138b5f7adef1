import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Replay } from "effect-harness/eval"
import { inMemory, sam } from "../harness/desk.js"
import { upTo } from "../harness/sessionChat.js"
import { compactingChat, fact, gathering, isSummary, STEPS } from "./chat.js"

it.effect("a run whose steps were summarised is played back to its end", () =>
  Effect.gen(function* () {
    const chat = compactingChat(gathering({ 1: "pay", 20: "pay" }))
    const recording = yield* inMemory()(Effect.andThen(chat.say("Gather"), () => Replay.load(chat.last())))
    const again = compactingChat(undefined, Replay.agent(chat.agent, recording))
    expect(yield* again.say("Gather", { runId: "again" }, Replay.layer(recording))).toMatchObject({
      output: "Done.",
      usage: { toolCalls: STEPS }
    })
    expect((yield* Replay.load({ ...sam, runId: "again" })).map(({ kind }) => kind)).toContain("history.compacted")
  }).pipe(inMemory())
)

it.effect("a session whose turns were summarised is played back, and no summary fails", () =>
  Effect.gen(function* () {
    const chat = compactingChat((context) => (isSummary(context) ? undefined : `Answer ${chat.prompts().length}`))
    const session = yield* inMemory()(Effect.andThen(chat.fill(20), Replay.loadSession({ ...sam, sessionId: "s" })))
    const again = compactingChat(undefined, Replay.agent(chat.agent, session))
    const outcomes = yield* Effect.forEach(upTo(20), (n) => again.say(fact(n), {}, Replay.layer(session)))
    expect(outcomes).toMatchObject(upTo(20).map((n) => ({ output: `Answer ${n + 1}` })))
    expect((yield* again.events()).map(({ kind }) => kind)).toContain("history.compacted")
  }).pipe(inMemory())
)
