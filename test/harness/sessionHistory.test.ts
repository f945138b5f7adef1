import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, Harness, Provider, RunStore } from "effect-harness"
import type { EarlierRun } from "../../src/harness/journal/session/EarlierRun.js"
import { VerifiedRuns } from "../../src/harness/journal/VerifiedRuns.js"
import { inMemory, sam, through, withStatus } from "./desk.js"
import { upTo } from "./sessionChat.js"

const agent = Agent.make("echo", { instructions: "" })

/** Answers with everything that the user has said so far. */
const echo = Provider.layerModel(async ({ prompt }) =>
  prompt
    .flatMap((message) => (message.role === "user" ? message.content : []))
    .map((part) => (part.type === "text" ? part.text : ""))
    .join(" ")
)

const turn = (task: string, who = sam) =>
  Effect.map(
    Harness.run(agent, { ...who, runId: task, sessionId: "s", task }),
    (outcome) => withStatus("succeeded", outcome).output
  )

type Runs = ReadonlyArray<RunStore.StoredRun>

/** Two turns, so that the first run has been verified, and then a third while the store shows other runs. */
const afterChange = (change: (runs: Runs) => Runs) => {
  let show = (runs: Runs) => runs
  return Effect.gen(function* () {
    yield* turn("one")
    expect(yield* turn("two")).toBe("one two")
    show = change
    return yield* turn("three")
  }).pipe(
    through((store) => ({
      loadSession: (query) => Effect.map(store.loadSession(query), (runs) => show(runs))
    })),
    Effect.provide(echo),
    inMemory()
  )
}

describe("a run that an earlier turn has verified", () => {
  it.effect("is in the next prompt", () =>
    Effect.map(
      afterChange((runs) => runs),
      (answer) => expect(answer).toBe("one two three")
    )
  )

  it.effect("leaves the prompt when another process deletes it", () =>
    Effect.map(
      afterChange((runs) => runs.slice(1)),
      (answer) => expect(answer).toBe("two three")
    )
  )

  it.effect.each<(run: RunStore.StoredRun) => RunStore.StoredRun>([
    ({ row, entries }) => ({ row, entries: entries.map((e) => ({ ...e, body: e.body.replace("one", "won") })) }),
    ({ row, entries }) => ({ row, entries: entries.slice(0, -1) }),
    ({ row, entries }) => ({ row: { ...row, seal: "" }, entries })
  ])("is refused once it is edited (%#)", (edit) =>
    Effect.map(
      Effect.flip(afterChange((runs) => runs.map((run) => (run.row.runId === "one" ? edit(run) : run)))),
      (error) => expect(error).toMatchObject({ _tag: "JournalCorrupt", runId: "one" })
    )
  )

  it.effect("is not changed by an adapter that edits its prompt", () => {
    const editing = Provider.layerModel(async ({ prompt }) => {
      const first = prompt.find((message) => message.role === "user")?.content[0] as { text: string }
      first.text += "!"
      return first.text
    })
    return Effect.map(
      Effect.forEach(["one", "two", "three", "four"], (task) => turn(task)),
      (answers) => expect(answers).toEqual(["one!", "one!", "one!", "one!"])
    ).pipe(Effect.provide(editing), inMemory())
  })

  it.effect("is refused when it is shown to another tenant", () =>
    Effect.gen(function* () {
      const store = yield* RunStore.RunStore
      const leaking = through(() => ({
        loadSession: (query) => store.loadSession({ ...query, ...sam, before: "two" })
      }))
      const rival = { ...sam, tenantId: "globex" }
      const error = yield* leaking(
        Effect.all([turn("one"), turn("two")]).pipe(Effect.zipRight(Effect.flip(turn("three", rival))))
      )
      expect(error).toMatchObject({ _tag: "JournalCorrupt", runId: "one" })
    }).pipe(Effect.provide(echo), inMemory())
  )
})

it.effect("keeps the most recently used runs within its size, and no huge one", () =>
  Effect.gen(function* () {
    const store = yield* RunStore.RunStore
    yield* turn("one")
    const { row, entries } = (yield* store.load({ ...sam, runId: "one" })) as RunStore.StoredRun
    const sized = (runId: string, length = 900): RunStore.StoredRun => ({
      row: { ...row, runId },
      entries: entries.slice(0, 1).map((entry) => ({ ...entry, body: "x".repeat(length) }))
    })
    const runs = [...upTo(12).map((n) => sized(`r${n}`)), sized("huge", 901)]
    const verified = new VerifiedRuns(10_000)
    for (const run of runs) {
      verified.add("acme", run, {} as EarlierRun)
      verified.get("acme", sized("r0"))
    }
    expect(runs.filter((run) => !verified.get("acme", run)).map(({ row }) => row.runId)).toEqual(["r1", "r2", "huge"])
  }).pipe(Effect.provide(echo), inMemory())
)
