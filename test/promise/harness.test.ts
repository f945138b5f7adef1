import { join } from "node:path"
import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import * as Core from "effect-harness"
import * as Entry from "effect-harness/promise"
import { createHarness, defineAgent, defineTool, type ModelAdapter, Policy, Rejected } from "effect-harness/promise"
import * as v from "valibot"
import { expect, expectTypeOf, it, onTestFinished, vi } from "vitest"
import { z } from "zod"
import { folderForTest } from "../support/temporary.js"
import { collect, latch, open, paused, request, sam, scripted } from "./scripted.js"

const bare = defineAgent("bare", { instructions: "Help." })

const functionsOf = (module: object): Array<string> =>
  Object.entries(module).flatMap(([name, value]) => (typeof value === "function" && /^[a-z]/.test(name) ? [name] : []))

it("has every operation of the Effect API", async () => {
  const harness = await open({})
  const isOperation = (name: string) => !name.startsWith("layer")
  // These take in a whole store, and are commands of the CLI.
  const upkeep = ["copyStore", "retireKey"]
  const expected = [...functionsOf(Core.Harness), ...functionsOf(Core.Audit)]
    .filter((name) => isOperation(name) && !upkeep.includes(name))
    .map((name) => (name === "record" ? "audit" : name))
  expect(functionsOf(harness).sort()).toEqual([...expected, "subscribe", "webhook", "handler", "close"].sort())
  expect(Object.keys(harness.subscriptions).sort()).toEqual(Object.keys(Core.Subscription).filter(isOperation).sort())
  expect(Object.keys(Entry.Policy).sort()).toEqual(Object.keys(Core.Policy).sort())
  expect(Object.keys(Entry.Redact).sort()).toEqual(Object.keys(Core.Redact).sort())
  expect(Object.keys(Entry.Quota).sort()).toEqual(Object.keys(Core.Quota).sort())
})

it("has every error of the Effect API that it can throw, as the same class", () => {
  const errors = Object.entries(Core).filter(([, value]) => Reflect.get(value, "prototype") instanceof Error)
  const notThrown = ["LifecycleViolation", "ProviderError", "ServicesUnavailable"]
  expect(Entry).toMatchObject(Object.fromEntries(errors.filter(([name]) => !notThrown.includes(name))))
})

it("pauses in one harness and finishes in the next, with the types of each library", async () => {
  const folder = folderForTest()
  const paid: Array<string> = []
  const refund = defineTool("refund", {
    description: "Refund",
    input: z.object({ cents: z.int(), currency: z.string().default("usd") }),
    output: type({ receipt: "number" }),
    effect: "write",
    run: ({ cents, currency }, { approvedBy }) => ({ receipt: paid.push(`${cents} ${currency.trim()} ${approvedBy}`) })
  })
  const support = defineAgent("support", {
    instructions: "Help.",
    tools: [refund],
    policy: { refund: async ({ input }) => (input.cents > 100 ? Policy.ask("money") : Policy.allow) },
    output: toStandardJsonSchema(
      v.object({
        at: v.pipe(
          v.string(),
          v.transform((text) => new Date(text))
        )
      })
    )
  })
  const options = {
    store: { sqlite: join(folder, "runs.db") },
    model: scripted(["refund", { cents: 500 }], '{"at":"2026-01-02"}'),
    keys: [{ id: "k1", secret: "a secret of thirty-two characters" }]
  }
  const first = await open(options)
  const { resume, entry, pending } = paused(await first.run(support, request))
  for (const each of pending) if (each.kind === "approval") expectTypeOf(each.input.cents).toEqualTypeOf<number>()
  await first.close()

  await expect((await open({ store: options.store })).inspect(sam)).rejects.toThrow(Entry.JournalCorrupt)
  const second = await open(options)
  await second.decide({ ...entry, actorId: "kim", verdict: "approve" })
  const outcome = await second.resume(support, resume)
  expect(outcome.status === "succeeded" && outcome.output.at.getUTCDate()).toBe(2)
  expect(paid).toEqual(["500 usd kim"])
  expect(await collect(second.verifyAll({ tenantId: "acme" }))).toMatchObject([{ intact: true }])

  // @ts-expect-error No tool has this name.
  expect(() => defineAgent("a", { instructions: "", tools: [refund], policy: { refnd: Policy.allow } })).toThrow(
    "refnd"
  )
  // @ts-expect-error The field is misspelt.
  defineAgent("a", { instructions: "", tools: [refund], policy: { refund: ({ input }) => Policy.ask(input.curency) } })
})

it("throws the tagged errors themselves, from Promises and from streams", async () => {
  const harness = await open({})
  const error = await harness.inspect(sam).catch((error: unknown) => error)
  expect(error instanceof Entry.RunNotFound && error._tag).toBe("RunNotFound")
  await expect(collect(harness.events(sam))).rejects.toThrow(Entry.RunNotFound)
  await expect(harness.run(bare, { ...request, runId: "" })).rejects.toThrow(Entry.InvalidRequest)
  await expect(createHarness({ store: { sqlite: "/no/such/folder/runs.db" }, model: scripted() })).rejects.toThrow(
    Entry.StoreError
  )
})

it.each([
  [{ store: { sqlite: undefined } }, /store must be/],
  [{ store: "sqlite" }, /store must be/],
  [{ model: "google/gemini-3-pro-preview" }, /give an AI SDK model/],
  [{ model: { ...scripted(), maxTokens: 5 } }, /no option maxTokens/],
  [{ redacts: [] }, /no option redacts/],
  [{ limits: { lease: 0 } }, /limits.lease/]
])("refuses the options %j", async (options, message) => {
  await expect(open(options as never)).rejects.toMatchObject({
    _tag: "InvalidDefinition",
    message: expect.stringMatching(message)
  })
})

it("throws tagged errors for what is no agent, and for journal keys that cannot be read", async () => {
  const harness = await open({})
  await expect(harness.run("bare" as never, request)).rejects.toThrow(Entry.InvalidRequest)
  vi.stubEnv("HARNESS_JOURNAL_KEYS", "hunter2")
  onTestFinished(() => void vi.unstubAllEnvs())
  const error = await open({}).catch((error: unknown) => error)
  expect(error instanceof Entry.InvalidDefinition && error.message).toMatch(/^(?!.*hunter2).*HARNESS_JOURNAL_KEYS/)
})

it("takes Rejected for a write that changed nothing, and any other error for an uncertain one", async () => {
  const statusAfter = async (error: Error) => {
    const run = () => {
      throw error
    }
    const pay = defineTool("pay", { description: "Pay", input: z.object({}), effect: "write", run })
    const agent = defineAgent("payer", { instructions: "", tools: [pay], policy: { pay: Policy.allow } })
    return (await (await open({ model: scripted(["pay", {}]) })).run(agent, request)).status
  }
  expect(await statusAfter(new Rejected("no funds"))).toBe("succeeded")
  expect(await statusAfter(new Error("timed out"))).toBe("waiting_for_approval")
})

it("streams deltas between the events, and falls back to the next model", async () => {
  const down: ModelAdapter = () =>
    Promise.reject(new Entry.ModelError({ reason: "server", message: "", retryable: true }))
  const harness = await open({ model: [{ id: "first", adapter: down, retry: false }, scripted("Hello")] })
  const kinds = (await collect(harness.stream(bare, request))).map(({ kind }) => kind)
  expect(kinds.join(" ")).toMatch(/^run.started model.started model.failed model.started text.delta .*run.completed$/)
  const other = await harness.run(bare, { ...request, runId: "r2" }, { model: scripted("Other") })
  expect(other).toMatchObject({ output: "Other" })
})

it.each([
  { tools: [{ type: "web_search" }], calls: 2 },
  { tools: [{ type: "mcp", server_label: "bank", require_approval: "never" }], calls: 1 }
])("asks $calls times after a broken call whose config offers $tools.0.type", async ({ tools, calls }) => {
  const broken = new Entry.ModelError({ reason: "network", message: "", retryable: true, retryAfterMillis: 0 })
  const adapter = vi.fn<ModelAdapter>().mockRejectedValueOnce(broken).mockResolvedValue("Done")
  await (await open({ model: { id: "m", adapter, config: { tools } } })).run(bare, request)
  expect(adapter).toHaveBeenCalledTimes(calls)
})

/** A model that never answers its first call. */
const stalling = () => {
  const [asked, aborted] = [latch(), latch()]
  let calls = 0
  const adapter: ModelAdapter = async (_, { signal, onDeltas }) => {
    if (calls++ > 0) return "Done"
    signal.addEventListener("abort", () => aborted.open())
    onDeltas?.([{ kind: "text.delta", text: "Let me" }])
    asked.open()
    return new Promise(() => {})
  }
  return { model: { id: "m", adapter }, asked: asked.opened, aborted: aborted.opened }
}

it("an abort stops the model call, and leaves the run to be recovered", async () => {
  const { model, asked, aborted } = stalling()
  const [harness, controller] = [await open({ model }), new AbortController()]
  const running = harness.run(bare, request, { signal: controller.signal })
  await asked
  controller.abort(new Error("Enough"))
  await expect(running).rejects.toThrow("Enough")
  await aborted
  expect(await harness.recover(bare, sam)).toMatchObject({ output: "Done" })
})

it("so does leaving a stream", async () => {
  const { model, aborted } = stalling()
  const harness = await open({ model })
  for await (const { kind } of harness.stream(bare, request)) if (kind === "text.delta") break
  await aborted
  expect(await harness.recover(bare, sam)).toMatchObject({ output: "Done" })
})

it("close stops what is under way, and refuses what comes later", async () => {
  const { model, asked, aborted } = stalling()
  const harness = await open({ model })
  const running = expect(harness.run(bare, request)).rejects.toThrow("The harness is closed")
  await asked
  const following = expect(collect(harness.events({ ...sam, follow: true }))).rejects.toThrow("The harness is closed")
  await harness.close()
  await Promise.all([running, following, aborted])
  await expect(harness.inspect(sam)).rejects.toThrow(Entry.InvalidRequest)
})
