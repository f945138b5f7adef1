import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Audit, Harness, Policy, type RunKey, type RunStore } from "effect-harness"
import { FakeProvider, type Turn } from "effect-harness/testing"
import { messagesTokens } from "../../src/contract/estimate.js"
import { approve, journal, paused, sam, through } from "./desk.js"
import { agent, chatWith, image, overflowsAt, refusing, small, upTo, words } from "./sessionChat.js"

/** What a session shows of its earlier runs, on any store. */
export const historySuite = (store: Layer.Layer<RunStore.RunStore, unknown>) => {
  const test = (
    name: string,
    limits: Harness.Options["limits"],
    body: () => Effect.Effect<void, unknown, Harness.Harness | RunStore.RunStore>
  ) => it.effect(name, () => Effect.provide(body(), Layer.provideMerge(Harness.layerWith({ limits }), store)), 60_000)

  describe("a long session", () => {
    test("is whole while it fits, however many runs it has", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        yield* chat.fill(55)
        expect(chat.prompt().match(/turn-\d+/g)).toEqual(upTo(55).map((n) => `turn-${n}`))
        expect(yield* chat.cuts()).toEqual([])
      })
    )

    test("is cut in a few large steps, keeps its writes, and says so to the model and the journal", small, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        yield* chat.say("pay:a1")
        yield* chat.say("lose:b2")
        yield* Harness.cancel(chat.key(1))
        yield* chat.fill(40)
        expect(Math.max(...chat.prompts.map(messagesTokens))).toBeLessThan(2_400)
        expect(chat.breaks()).toBe(3)
        const [system, first] = chat.prompts.at(-1) ?? []
        const [cut] = yield* chat.cuts()
        expect(system).toEqual({ role: "system", content: "Help." })
        expect(first).toMatchObject({
          role: "user",
          content: [{ type: "text" }, { text: words((cut?.omittedRuns ?? 0) - 2) }]
        })
        const notice = first?.role === "user" && first.content[0]?.type === "text" ? first.content[0].text : ""
        expect(notice).toContain(`the first ${cut?.omittedRuns} turns`)
        expect(notice).toContain('- pay {"arg":"a1"}: done, with the result "PAID-A1"')
        expect(notice).toContain('- lose {"arg":"b2"}: unknown whether this took effect')
        expect(cut?.writes).toEqual(["r0", "r1"].map((runId) => ({ runId, callIds: ["c1"] })))
        expect((cut?.omittedRuns ?? 0) + (cut?.keptRuns ?? 0)).toBe(41)
      })
    )

    test(
      "lists uncertain writes first and then the newest, and counts the rest",
      { maxSessionRuns: 1, maxHistoryWrites: 2 },
      () =>
        Effect.gen(function* () {
          const chat = chatWith()
          yield* chat.say("lose:first")
          yield* Harness.cancel(chat.key(0))
          for (const task of ["pay:a pay:b", "pay:c", "pay:d", "Hello", "Bye"]) yield* chat.say(task)
          expect(chat.prompt().match(/- lose|PAID-\w|\d actions/g)).toEqual(["- lose", "PAID-D", "3 actions"])
        })
    )

    test("reads no more as it grows, even once the last omitted run is deleted", small, () => {
      const chat = chatWith()
      let read = 0
      const counting = through(
        (real) => ({ loadSession: (query) => Effect.tap(real.loadSession(query), (runs) => (read += runs.length)) }),
        { limits: small }
      )
      return Effect.gen(function* () {
        yield* chat.fill(60)
        const [cut] = yield* chat.cuts()
        yield* Audit.removeRun({ ...sam, runId: cut?.lastOmitted ?? "" })
        yield* counting(chat.say("Hello"))
        expect(read).toBeLessThanOrEqual(20)
        expect(chat.prompt().match(/turn-\d+/)?.[0]).toBe(`turn-${cut?.omittedRuns}`)
      })
    })

    test("forgets a deleted run's write, and never copied it", small, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        yield* chat.say("pay:secret")
        yield* chat.say("pay:other")
        yield* chat.fill(25)
        expect(chat.prompt()).toContain("PAID-SECRET")
        yield* Audit.removeRun(chat.key(0))
        yield* chat.say("Hello")
        expect(chat.prompt()).toContain("PAID-OTHER")
        const journals = yield* Effect.forEach(upTo(27), (n) => journal(chat.key(n + 1)))
        expect(chat.prompt() + JSON.stringify(journals)).not.toMatch(/secret/i)
      })
    )

    test("keeps its prefix across a pause, though the run has grown", small, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        yield* chat.fill(24)
        const from = chat.prompts.length
        const pause = paused(yield* chat.say("read:1500 ask:a"))
        yield* approve(pause.pendingId, chat.key(24))
        yield* Effect.provide(Harness.resume(agent, pause.resume), chat.provider)
        expect([chat.prompts.length - from, chat.breaks(from), (yield* chat.cuts()).length]).toEqual([2, 0, 1])
      })
    )

    test("takes the window from the price list", small, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        const listed = FakeProvider.layer(chat.script, { model: { id: "gpt-4o-mini" } })
        for (const task of ["read:20000", "Hello"]) yield* chat.say(task, {}, listed)
        expect(chat.prompt()).toContain("log ".repeat(20_000))
      })
    )

    test("leaves out the oldest attachments, and keeps their text", { maxHistoryAttachmentBytes: 1_000 }, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        for (const n of upTo(4)) yield* chat.say(`turn-${n}`, { attachments: [image(400)] })
        yield* chat.say("Hello")
        expect(
          chat
            .prompt()
            .match(/turn-\d|left out|image\/png/g)
            ?.join()
        ).toBe("turn-0,left out,turn-1,left out,turn-2,image/png,turn-3,image/png")
      })
    )

    for (const [what, task, more] of [
      ["a large request", "word ".repeat(1_600), {}],
      ["a small budget", "Hello", { budget: { maxTotalTokens: 1_500 } }]
    ] as const) {
      test(`makes room for ${what}, in that run only`, small, () =>
        Effect.gen(function* () {
          const chat = chatWith()
          yield* chat.fill(10)
          expect(yield* chat.status(task, more)).toBe("succeeded")
          expect(chat.prompt()).not.toContain("turn-0")
          yield* chat.say("Again")
          expect(chat.prompt()).toContain("turn-0")
        })
      )
    }
  })

  describe("an overflow", () => {
    test("is paid for once, and forgotten with the model", {}, () =>
      Effect.gen(function* () {
        let window = 1_500
        const chat = chatWith((text, context) => overflowsAt(window)(text, context))
        yield* chat.say("pay:a1")
        const outcomes = yield* chat.fill(40)
        expect(new Set(outcomes.map(({ status }) => status))).toEqual(new Set(["succeeded"]))
        expect(chat.prompts.filter((prompt) => messagesTokens(prompt) > window)).toHaveLength(1)
        expect(chat.prompt()).toMatch(/PAID-A1.*turn-38/)

        window = 100_000
        const larger = FakeProvider.layer(chat.script, { model: { id: "larger" } })
        for (const n of upTo(20)) yield* chat.say(words(n), {}, larger)
        expect(messagesTokens(chat.prompts.at(-1) ?? [])).toBeGreaterThan(2_000)
      })
    )

    for (const [what, task] of [
      ["result", "pay:a1 read:50000"],
      ["task", "word ".repeat(50_000)]
    ] as const) {
      test(`by one ${what} fails its own turn only, which is then shortened`, {}, () =>
        Effect.gen(function* () {
          const chat = chatWith(overflowsAt(8_000))
          yield* chat.fill(5)
          expect(yield* chat.say(task)).toMatchObject({ error: { reason: "context_length" } })
          expect(yield* chat.say("Hello")).toMatchObject({ status: "succeeded", usage: { steps: 1 } })
          expect(chat.prompt()).toMatch(
            what === "task" ? /turn-0.*more characters/ : /turn-0.*PAID-A1.*more characters/
          )
          expect(yield* chat.cuts()).toMatchObject([{ omittedRuns: 0, reduced: [{ runId: "r5" }] }])
        })
      )
    }

    test("by many results costs the turns before it nothing", small, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        for (const task of ["turn-0", `pay:a1 ${"read:100 ".repeat(40)}`, "Hello"]) yield* chat.say(task)
        expect(chat.prompt()).toMatch(/turn-0.*too long to show.*PAID-A1/)
      })
    )

    test("by an attachment costs no text", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith((text) => (/image\/png.*Hello/.test(text) ? { error: "context_length" } : undefined))
        yield* chat.say("turn-0", { attachments: [image(10)] })
        expect(yield* chat.say("Hello")).toMatchObject({ status: "succeeded", usage: { steps: 2 } })
        expect(yield* chat.say("Hello")).toMatchObject({ status: "succeeded", usage: { steps: 1 } })
        expect(chat.prompt()).toContain("turn-0")
      })
    )

    test("is learnt from even where the budget allows no second call", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith(overflowsAt(1_000))
        const ends = yield* Effect.forEach(upTo(20), (n) => chat.status(words(n), { budget: { maxSteps: 1 } }))
        expect(ends.filter((status) => status !== "succeeded")).toHaveLength(1)
      })
    )
  })

  describe.each<Turn>([
    { refusal: "No" },
    { finishReason: "content-filter" },
    { error: "content_filter" },
    { error: "invalid_request" }
  ])("a turn that ends in %j", (refusal) => {
    test("at once, or after a write, spoils no other", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith(refusing(refusal))
        const tasks = ["turn-0", "FLAGGED", "FLAGGED", "FLAGGED", "Hello", "pay:a1 fetch:flagged", "Hello"]
        const ends = yield* Effect.forEach(tasks, (task) => chat.status(task))
        expect(ends.map((status) => status[0]).join("")).toBe("sfffsfs")
        expect(chat.prompt()).toMatch(/turn-0.*Left out here.*PAID-A1/)
        expect(yield* chat.cuts()).toMatchObject([{ refusedRuns: 4 }])
      })
    )
  })

  describe("a write that is settled after its run has ended", () => {
    const settle = Effect.fnUntraced(function* (key: RunKey, resolution: "done" | "failed" | "retry") {
      const { pending, outcome } = yield* Harness.inspect(key)
      yield* Harness.settle({ ...key, actorId: "kim", pendingId: pending[0]?.id ?? "", resolution })
      return outcome
    })

    for (const [resolution, shown, listed] of [
      ["done", "Done, as confirmed by kim", ['- lose {\\"arg\\":\\"a\\"}: done']],
      ["failed", "it had no effect, as confirmed by kim", null]
    ] as const) {
      for (const ending of ["cancelled", "succeeded"]) {
        test(`shows as ${resolution} once the run has ${ending}, and in the notice too`, { maxSessionRuns: 2 }, () =>
          Effect.gen(function* () {
            const chat = chatWith()
            const { resume } = paused(yield* chat.say("lose:a"))
            if (ending === "cancelled") yield* Harness.cancel(chat.key(0))
            else {
              yield* settle(chat.key(0), "retry")
              const denying = { ...agent, policy: new Map([["lose", Policy.deny("once is enough")]]) }
              yield* Effect.provide(Harness.resume(denying, resume), chat.provider)
            }
            yield* chat.say("Well?")
            expect(chat.prompt()).toContain("uncertain")
            expect(yield* settle(chat.key(0), resolution)).toMatchObject({ status: ending })
            yield* chat.say("And now?")
            expect(chat.prompt()).toContain(shown)
            expect(chat.prompt()).not.toContain("uncertain")
            yield* chat.say("Bye")
            expect(chat.prompt().match(/- lose .*?: \w+/g)).toEqual(listed)
          })
        )
      }
    }
  })

  describe("a run that was retried", () => {
    const withOutages = () => {
      const vendor = { failures: 0 }
      const chat = chatWith((_, { prompt }) =>
        prompt.at(-1)?.role === "tool" && vendor.failures-- > 0 ? { error: "server" } : undefined
      )
      const retry = ({ runId }: { runId: string }) =>
        Effect.provide(Harness.retry(agent, { ...sam, runId }), chat.provider)
      return { vendor, chat, retry }
    }

    test("is shown once, to its successors and to later turns, and its writes are listed once", small, () =>
      Effect.gen(function* () {
        const { vendor, chat, retry } = withOutages()
        const marks = () => chat.prompt().match(/turn-0|pay:a1|PAID-A1/g)
        yield* chat.say("turn-0")
        vendor.failures = 2
        const second = yield* Effect.flatMap(chat.say("pay:a1"), retry)
        expect(marks()).toEqual(["turn-0", "pay:a1", "PAID-A1"])
        expect(yield* retry(second)).toMatchObject({ status: "succeeded" })
        expect(marks()).toEqual(["turn-0", "pay:a1", "PAID-A1"])
        for (const n of upTo(30)) {
          yield* chat.say(words(n + 1))
          expect(chat.prompt().match(/PAID-A1/g)).toHaveLength(1)
        }
        expect(marks()).toEqual(["PAID-A1"])
        expect(chat.breaks()).toBe(2)
        const [cut] = yield* chat.cuts()
        expect((cut?.omittedRuns ?? 0) + (cut?.keptRuns ?? 0)).toBe(31)
      })
    )

    test("keeps the cut that it had", small, () =>
      Effect.gen(function* () {
        const { vendor, chat, retry } = withOutages()
        yield* chat.fill(20)
        vendor.failures = 1
        yield* Effect.flatMap(chat.say("pay:a1"), retry)
        expect(chat.prompts.at(-1)).toEqual(chat.prompts.at(-2))
        expect(chat.prompt()).toContain("Left out here")
      })
    )

    test("has its uncertain write listed as its successor left it", { maxSessionRuns: 1 }, () =>
      Effect.gen(function* () {
        const { vendor, chat, retry } = withOutages()
        const { resume, pendingId } = paused(yield* chat.say("lose:a"))
        yield* Harness.settle({ ...chat.key(0), actorId: "kim", pendingId, resolution: "retry" })
        vendor.failures = 1
        const denying = { ...agent, policy: new Map([["lose", Policy.deny("once is enough")]]) }
        const { runId, ...pause } = paused(
          yield* Effect.flatMap(Effect.provide(Harness.resume(denying, resume), chat.provider), retry)
        )
        yield* Harness.cancel({ ...sam, runId })
        yield* chat.fill(2)
        expect(chat.prompt().match(/- lose .*?: \w+/g)).toEqual([expect.stringMatching(/unknown$/)])
        yield* Harness.settle({ ...sam, runId, actorId: "kim", pendingId: pause.pendingId, resolution: "done" })
        yield* chat.say("Bye")
        expect(chat.prompt().match(/- lose .*?: \w+/g)).toEqual([expect.stringMatching(/done$/)])
      })
    )
  })

  describe("a history that is refused", () => {
    test("loses the result of a write that caused it, and not the write", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith(refusing({ refusal: "No" }))
        const ends = yield* Effect.forEach(["pay:flagged", "Hello", "Hello", "Hello"], (task) => chat.status(task))
        expect(ends).toEqual(["failed", "failed", "succeeded", "succeeded"])
        expect(chat.prompt()).toMatch(/- pay .*flagged.*: done, result not shown/)
      })
    )

    test("loses a stopped turn whose result no model had seen", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith(refusing({ refusal: "No" }))
        yield* chat.say("turn-0")
        expect(yield* chat.status("pay:a1 fetch:flagged", { budget: { maxSteps: 1 } })).toBe("limited")
        expect([yield* chat.status("Hello"), yield* chat.status("Hello")]).toEqual(["failed", "succeeded"])
        expect(chat.prompt()).toMatch(/turn-0.*PAID-A1/)
      })
    )

    test("loses a link that has expired", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith((text) =>
          /expires\.example.*Hello/.test(text) ? { error: "invalid_request" } : undefined
        )
        yield* chat.say("turn-0", {
          attachments: [{ type: "image", mediaType: "image/png", url: "https://expires.example/a" }]
        })
        const ends = yield* Effect.forEach(upTo(3), () => chat.status("Hello"))
        expect(ends).toEqual(["failed", "succeeded", "succeeded"])
        expect(chat.prompt()).toContain("turn-0")
      })
    )

    test("is given up in the end, but for its writes", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith((text) => (/FLAGGED.*Hello/.test(text) ? { refusal: "No" } : undefined))
        yield* chat.say("FLAGGED pay:a1")
        const ends = yield* Effect.forEach(upTo(8), () => chat.status("Hello"))
        expect(ends.map((status) => status[0]).join("")).toBe("ffffffss")
        expect(chat.prompt()).toContain("PAID-A1")
      })
    )

    test("is kept where leaving it out did not help", {}, () =>
      Effect.gen(function* () {
        const chat = chatWith(refusing({ error: "invalid_request" }))
        yield* chat.say("turn-0", { attachments: [image(10)] })
        for (const _ of upTo(7)) yield* chat.say("FLAGGED", { attachments: [image(10)] })
        yield* chat.say("Hello")
        expect(chat.prompt()).toMatch(/turn-0.*image\/png/)
      })
    )
  })

  test("a response that was cut off is shown as its text", {}, () =>
    Effect.gen(function* () {
      const half: Turn = {
        reasoning: "Hm",
        text: "I will",
        calls: [{ name: "pay", rawInput: '{"ar' }],
        finishReason: "length"
      }
      const chat = chatWith((text) => (text.includes("Go on") ? undefined : half))
      for (const task of ["turn-0", "Go on"]) yield* chat.say(task)
      expect(chat.prompts.at(-1)?.slice(1, -1)).toEqual([
        { role: "user", content: [{ type: "text", text: "turn-0" }] },
        { role: "assistant", content: [{ type: "text", text: "I will\n[This answer was cut off.]" }] }
      ])
    })
  )

  test("a provider's reference is offered only while the history before it is the same", small, () =>
    Effect.gen(function* () {
      const chat = chatWith()
      const offered: Array<unknown> = []
      const provider = FakeProvider.layerEvents(({ previousReference, request }) => {
        offered.push(previousReference)
        return [{ kind: "run.completed", data: { output: "Done.", reference: request.runId } }]
      })
      const omitted: Array<number> = []
      for (const n of upTo(30)) {
        yield* chat.say(words(n), {}, provider)
        omitted.push((yield* chat.cuts())[0]?.omittedRuns ?? 0)
      }
      expect(new Set(omitted).size).toBe(3)
      expect(offered).toEqual(omitted.map((count, n) => (count === omitted[n - 1] ? `r${n - 1}` : undefined)))
    })
  )

  for (const [what, earlier, later] of [
    ["another actor's", { actorId: "kim" }, {}],
    ["a shared", { sharedSession: true }, {}],
    ["a private", {}, { sharedSession: true }]
  ] as const) {
    test(`${what} run that the index puts into the session is not shown`, {}, () =>
      Effect.gen(function* () {
        const chat = chatWith()
        yield* chat.say("turn-0", earlier)
        const moved = through((real) => ({
          loadSession: () => Effect.map(real.load(chat.key(0)), (run) => (run ? [run] : []))
        }))
        const end = yield* Effect.merge(moved(chat.say("Hello", later)))
        expect("error" in end ? end.error.message : String(end)).toContain("it was moved into session s")
        expect(chat.prompts).toHaveLength(1)
      })
    )
  }

  test("a shared session shows each actor the others' turns", {}, () =>
    Effect.gen(function* () {
      const chat = chatWith()
      for (const actorId of ["kim", "sam"]) yield* chat.say(`I am ${actorId}`, { actorId, sharedSession: true })
      expect(chat.prompt()).toContain("I am kim")
    })
  )
}
