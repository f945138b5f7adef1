import { expect, it } from "@effect/vitest"
import { Effect, Logger, LogLevel, Random } from "effect"
import { Audit, Harness } from "effect-harness"
import { approve, inMemory, sam } from "../harness/desk.js"
import { upTo } from "../harness/sessionChat.js"
import { compactingChat, factsIn, isSummary, MAX } from "./chat.js"

const pick = <A>(...choices: [A, ...Array<A>]) => Random.choice(choices)

it.effect.each(upTo(2))("no prompt passes the limit or holds a turn that is gone, whatever happens (seed %i)", (seed) =>
  Effect.gen(function* () {
    let failing: "summary" | "answer" | "nothing" = "nothing"
    const chat = compactingChat((context) =>
      failing === (isSummary(context) ? "summary" : "answer") ? { error: "server" } : undefined
    )
    const on = Effect.provide(chat.provider)
    const gone = new Set<string>()
    const turns: Array<{ readonly fact: string; readonly runIds: Array<string>; readonly replaces: boolean }> = []
    for (const n of upTo(40)) {
      const from = chat.asked.length
      const action = yield* pick("say", "say", "say", "say", "replace", "delete")
      const last = turns.at(-1)
      const replaces = action === "replace" ? last?.runIds.at(-1) : undefined
      if (replaces && last) gone.add(last.fact)
      const victim = turns[yield* Random.nextIntBetween(0, turns.length + 1)]
      // Deleting a replacement would bring back what it replaced.
      if (action === "delete" && victim && !victim.replaces) {
        for (const runId of victim.runIds) yield* Audit.removeRun({ ...sam, runId })
        gone.add(victim.fact)
        turns.splice(turns.indexOf(victim), 1)
      }

      failing = yield* pick("nothing" as typeof failing, "nothing", "nothing", "nothing", "summary", "answer")
      const calls = yield* pick("", "", "pay:a", "ask:b", "read:300", "read:2000 pay:c")
      let outcome = yield* chat.say(`FACT${n} ${calls} ${"word ".repeat(yield* pick(5, 60, 200))}`, { replaces })
      const runIds = [outcome.runId]
      failing = "nothing"
      if (outcome.status === "failed") {
        outcome = yield* on(Harness.retry(chat.agent, { ...sam, runId: outcome.runId }))
        runIds.push(outcome.runId)
      }
      if (outcome.status === "waiting_for_approval") {
        yield* approve(outcome.pending[0]?.id ?? "", { runId: outcome.runId })
        outcome = yield* on(Harness.resume(chat.agent, { ...sam, checkpointId: outcome.checkpointId }))
      }
      expect(outcome).toMatchObject({ status: "succeeded" })
      expect(factsIn(JSON.stringify(chat.asked.slice(from))).filter((fact) => gone.has(fact))).toEqual([])
      turns.push({ fact: `FACT${n}`, runIds, replaces: replaces !== undefined })
    }
    expect([chat.summaries() > 10, chat.largest() <= MAX]).toEqual([true, true])
  }).pipe(Effect.withRandom(Random.make(seed)), Logger.withMinimumLogLevel(LogLevel.Error), inMemory())
)
