import { Context, Effect, Option, Redacted, Schema } from "effect"
import { Agent, type Attachment, Harness, Policy, Tool } from "effect-harness"
import { expect, expectTypeOf, it } from "vitest"
import { resultJson } from "../../src/agent/resultJson.js"
import { calling, inMemory, request } from "../harness/desk.js"
import { basics } from "./support.js"

const context = {
  tenantId: "t",
  actorId: "u",
  roles: [],
  runId: "r",
  sessionId: undefined,
  callId: "c",
  idempotencyKey: "k"
}
const options = { ...basics, input: Schema.Struct({}) }
const returning = (run: () => unknown) => Tool.make("t", { ...options, run: run as never }).run({}, context)

it.each<[unknown, unknown]>([
  [2n ** 64n, "18446744073709551616"],
  [new Map([["a", new Set([1n])]]), { a: ["1"] }],
  [
    new Map<unknown, number>([
      [1, 2],
      ["1", 3]
    ]),
    [
      [1, 2],
      ["1", 3]
    ]
  ],
  [{ toJSON: () => new Map([["a", 1]]).values() }, [1]],
  [
    [Number.NaN, -1 / 0, new Date(Number.NaN), new Date(0)],
    ["NaN", "-Infinity", "Invalid Date", "1970-01-01T00:00:00.000Z"]
  ],
  [new Error("no redis://:pw@cache"), { error: "no redis://[redacted]@cache" }],
  [Buffer.from("é!"), { utf8: "é!" }],
  [new Uint8Array([0, 255, 1]).subarray(1), { base64: "/wE=" }],
  [new Float32Array([0.5]), [0.5]],
  [Promise.resolve(1), "[Promise, which has no JSON form]"],
  [{ toJSON: () => 1n }, "1"],
  [Redacted.make("key"), "<redacted>"]
])("a result keeps what value %# holds", (value, json) => {
  expect([JSON.parse(resultJson(value)), JSON.parse(resultJson({ in: [value] }))]).toEqual([json, { in: [json] }])
})

it.each<[string, () => unknown]>([
  ["a Promise of an Effect", async () => Effect.sync(() => "paid")],
  ["an Effect of a Promise", () => Effect.sync(async () => "paid")],
  ["an Effect of an Effect", () => Effect.succeed(Effect.sync(() => "paid"))]
])("%s is run to its end", async (_, run) => {
  expect(await Effect.runPromise(returning(run))).toBe("paid")
})

it("an Option stays a result, and a rejection that is returned rejects", async () => {
  expect(await Effect.runPromise(returning(async () => Option.none()))).toEqual(Option.none())
  const rejected = new Tool.Rejected("no")
  expect(await Effect.runPromise(Effect.flip(returning(async () => rejected)))).toMatchObject({ reason: "no" })
})

it.each<[string, () => unknown]>([
  ["Effect 4", () => ({ "~effect/Effect": {} })],
  ["Effect 4", async () => Object.create({ "~effect/Effect": {} })],
  ["a generator", function* () {}],
  ["a function", async () => () => "paid"]
])("%s is not taken for a result", async (kind, run) => {
  expect(await Effect.runPromise(Effect.flip(returning(run)))).toMatchObject({ message: expect.stringContaining(kind) })
})

it("a Promise's Effect gets its services, in a tool, its reconcile and its rule", async () => {
  class Bank extends Context.Tag("Bank")<Bank, "done">() {}
  const pay = Tool.make("pay", {
    ...options,
    run: async () => Effect.map(Bank, String),
    reconcile: async () => Effect.map(Bank, (done) => done)
  })
  expectTypeOf(pay.run).returns.toEqualTypeOf<Effect.Effect<unknown, unknown, Bank>>()
  const agent = Agent.make("a", {
    instructions: "",
    tools: [pay],
    policy: { pay: async () => Effect.as(Bank, Policy.allow) }
  })
  const both = Effect.all([Harness.run(agent, request), pay.reconcile?.({}, context) ?? Effect.void])
  const provided = both.pipe(Effect.provideService(Bank, "done"), Effect.provide(calling({ name: "pay" })), inMemory())
  expect(await Effect.runPromise(provided)).toMatchObject([{ output: "completed" }, "done"])
})

const image: Attachment = { type: "image", mediaType: "image/png", data: "+/8=" }

it("an output with attachments is encoded by its Schema, from run and from reconcile", async () => {
  const result = Tool.withAttachments({ id: 7n }, [{ ...image, data: "-_\n8" }])
  const typed = { ...options, output: Schema.Struct({ id: Schema.BigInt }) }
  const tool = Tool.make("t", {
    ...typed,
    run: async () => result,
    reconcile: () => Effect.succeed({ status: "done", output: result })
  })
  const output = Tool.withAttachments({ id: "7" }, [image])
  expect(await Effect.runPromise(tool.run({}, context))).toStrictEqual(output)
  expect(await Effect.runPromise(tool.reconcile?.({}, context) ?? Effect.void)).toStrictEqual({
    status: "done",
    output
  })
  // @ts-expect-error The output must fit the Schema.
  const unfit = Tool.make("t", { ...typed, run: async () => Tool.withAttachments({ id: "7" }, []) })
  expect(await Effect.runPromise(Effect.flip(unfit.run({}, context)))).toContain("does not fit its schema")
})

it.each<[object, string]>([
  [{ data: "data:image/png;base64,AAAA" }, "base64"],
  [{ data: "" }, "base64"],
  [{ data: undefined }, "either data or url"],
  [{ data: undefined, url: "chart.png" }, "not a URL"],
  [{ mediaType: "png" }, "mediaType"],
  [{ type: "audio" }, '"image" or "file"']
])("an attachment with %j fails its call", async (change, fault) => {
  const running = returning(async () => Tool.withAttachments("", [{ ...image, ...change }]))
  expect(await Effect.runPromise(Effect.flip(running))).toContain(fault)
})

it("only the start of a huge output is written, and that start is right", () => {
  const row = { id: 1, skipped: undefined, text: "é\n".repeat(9), when: new Date(0) }
  const outputs = [
    "x".repeat(1e5),
    { rows: Array(1e4).fill({ id: 1, name: "a" }) },
    [[Array(1e4).fill(row)], "last"],
    { file: Buffer.alloc(1e5, 0xfe), more: 1 },
    Buffer.from("€".repeat(1e5)),
    new Float64Array(1e5),
    new Set(Array(1e5).keys()),
    Object.fromEntries(Array.from(Array(1e4).keys(), (n) => [`key ${n}`, n]))
  ]
  for (const output of outputs) {
    const start = resultJson(output, 1_000)
    expect([start.slice(0, 1_000), start.length > 1_000, start.length < 10_000]).toEqual([
      resultJson(output).slice(0, 1_000),
      true,
      true
    ])
  }
})
