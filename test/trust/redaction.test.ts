import { readdirSync, readFileSync } from "node:fs"
import { createServer } from "node:http"
import { dirname, join } from "node:path"
import { text as textOf } from "node:stream/consumers"
import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { Data, Effect, Exit, Layer, Logger, LogLevel, ManagedRuntime, Schema, Stream, Tracer } from "effect"
import { Agent, App, Dispatcher, Harness, Policy, Provider, Redact, Tool } from "effect-harness"
import { ApiKeys, Server, Webhook } from "effect-harness/http"
import { SqliteStore } from "effect-harness/sqlite"
import { FakeProvider, type Script } from "effect-harness/testing"
import { onTestFinished } from "vitest"
import type { Draft } from "../../src/contract/AgentEvent.js"
import type { Json } from "../../src/contract/Json.js"
import { noTokens } from "../../src/lifecycle/steps.js"
import { redactDraft } from "../../src/trust/redaction.js"
import { scene } from "../cli/support.js"
import { approve, inMemory, journal, key, paused, request, sam, through } from "../harness/desk.js"
import { callerOf, entries, eventually } from "../http/support.js"
import { listenForTest } from "../support/loopback.js"
import { folderForTest } from "../support/temporary.js"
import { report } from "../teams/team.js"

const CARD = "4539148803436467"
const SPACED = "4539 1488 0343 6467"
const ORDER = "1000200030004008"
const MASK = "[card number]"
const TEXT = `Order ${ORDER} went on ${CARD}, ${SPACED} or ${SPACED.replaceAll(" ", "-")}`
const SAFE = `Order ${ORDER} went on ${MASK}, ${MASK} or ${MASK}`
/** Any half of the card, however it is written. */
const anyOfIt = /4539[ -]?1488|0343[ -]?6467/
const redact = [Redact.cardNumbers]

class Declined extends Data.TaggedError("Declined")<{ readonly card: number; readonly cause: unknown }> {}

const tool = <Name extends string>(name: Name, effect: "read" | "write", run: () => Effect.Effect<unknown, unknown>) =>
  Tool.make(name, { description: name, input: Schema.Struct({ note: Schema.optional(Schema.String) }), effect, run })

const base64 = (text: string) => Buffer.from(text).toString("base64")
const note = { type: "file", mediaType: "text/plain", filename: `${CARD}.txt`, data: base64(TEXT) } as const

const clerk = Agent.make("clerk", {
  instructions: "Help.",
  tools: [
    {
      ...tool("lookup", "read", () => Effect.succeed({ text: TEXT, number: Number(CARD), [CARD]: 1 })),
      vouches: () => [CARD]
    },
    tool("attach", "read", () => Effect.succeed(Tool.withAttachments("here", [note]))),
    tool("decline", "read", () => new Declined({ card: Number(CARD), cause: new Error(TEXT) })),
    tool("crash", "read", () => Effect.die(new Error(TEXT))),
    tool("judged", "read", () => Effect.void),
    tool("pay", "write", () => Effect.fail(TEXT)),
    Tool.askUser()
  ],
  policy: { judged: () => Promise.reject(new Error(TEXT)), pay: Policy.ask({ reason: TEXT, editable: ["note"] }) }
})

const script = (prompts: Array<unknown>): Script => {
  const turns = [
    { calls: ["lookup", "attach", "decline", "crash", "judged"].map((name) => ({ name })) },
    { text: TEXT, calls: [{ name: "pay", input: { note: "" } }] },
    { calls: [{ name: "ask_user", input: { question: "Which card?" } }] }
  ]
  return ({ prompt, turn }) => {
    prompts.push(prompt)
    return turns[turn] ?? { error: { reason: "invalid_request", message: TEXT } }
  }
}

const filesIn = (folder: string) => readdirSync(folder).map((name) => readFileSync(join(folder, name), "latin1"))

/** A server with a webhook, and all that its store, model, logger, tracer and receiver have been given. */
const site = async () => {
  const seen = {
    model: [] as Array<unknown>,
    log: [] as Array<unknown>,
    spans: [] as Array<unknown>,
    webhook: [] as Array<string>
  }
  const receiver = createServer(async (incoming, response) => {
    seen.webhook.push(await textOf(incoming))
    response.end()
  })
  const receiverUrl = await listenForTest(receiver)
  const folder = folderForTest()
  const native = Effect.runSync(Effect.tracer)
  const tracer = Tracer.make({
    context: (work) => work(),
    span: (...given) => {
      const span = native.span(...given)
      // No exporter sends the value that a span succeeded with, which for a server is its response.
      const end = span.end.bind(span)
      seen.spans.push(
        Object.assign(span, { end: (at: bigint, exit: Exit.Exit<unknown, unknown>) => end(at, Exit.asVoid(exit)) })
      )
      return span
    }
  })
  const logger = Logger.make(({ message, cause }) => seen.log.push([message, cause]))
  const provider = FakeProvider.layer(script(seen.model))
  const runtime = ManagedRuntime.make(
    Layer.mergeAll(
      Server.layer({ port: 0 }),
      provider,
      Webhook.layer({
        name: "all",
        url: receiverUrl,
        secret: `whsec_${base64("a secret that is long enough to sign")}`,
        kinds: [
          "run.started",
          "tool.completed",
          "approval.requested",
          "approval.edited",
          "message.received",
          "run.failed"
        ]
      })
    ).pipe(
      Layer.provide(Dispatcher.layer({ drainTimeout: 0 })),
      Layer.provide([App.layer({ agents: [clerk], providers: { provider } }), ApiKeys.layer(entries)]),
      Layer.provideMerge(Harness.layerWith({ redact, captureContent: true })),
      Layer.provide(SqliteStore.layer({ filename: join(folder, "runs.db") })),
      Layer.provideMerge(
        Layer.mergeAll(
          Logger.replace(Logger.defaultLogger, logger),
          Logger.minimumLogLevel(LogLevel.All),
          Layer.setTracer(tracer)
        )
      )
    )
  )
  onTestFinished(() => runtime.dispose())
  const expectNoCard = async () => {
    await eventually(() => seen.webhook.join().includes("run.failed")).toBe(true)
    for (const [place, all] of Object.entries({ ...seen, store: filesIn(folder) })) {
      const text = inspect(all, { depth: 12, maxStringLength: null, maxArrayLength: null, breakLength: Infinity })
      expect(
        new RegExp(`.{0,200}(?:${anyOfIt.source})`).exec(anyOfIt.test(text) ? text : "")?.[0],
        place
      ).toBeUndefined()
      expect(text.includes(SAFE), `${place} has the rest`).toBe(true)
      expect(text.includes(note.data), `${place} has the attachment`).toBe(false)
    }
  }
  return { runtime, expectNoCard, ...callerOf((await runtime.runPromise(Server.Server)).url) }
}

const given = { task: TEXT, constraints: [TEXT], metadata: { ticket: TEXT }, attachments: [note] }

describe("a card number reaches no store, model, log, span or webhook", () => {
  it("from the library", async () => {
    const { runtime, expectNoCard } = await site()
    const kim = { ...key, actorId: "kim" }
    await runtime.runPromise(
      Effect.gen(function* () {
        const ask = paused(yield* Harness.run(clerk, { ...request, ...given }))
        const refused = yield* Effect.flip(approve(ask.pendingId, { input: { note: TEXT } }))
        expect(refused).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining("redacted") })
        yield* approve(ask.pendingId, { reason: TEXT, note: TEXT, input: { note: "corrected" } })
        const doubt = paused(yield* Harness.resume(clerk, ask.resume))
        yield* Harness.settle({ ...kim, pendingId: doubt.pendingId, resolution: "done", output: TEXT, reason: TEXT })
        const question = paused(yield* Harness.resume(clerk, doubt.resume))
        yield* Harness.send({ ...sam, ...key, messageId: "m1", text: TEXT })
        yield* Harness.answer({ ...sam, ...key, pendingId: question.pendingId, output: TEXT })
        expect(yield* Harness.resume(clerk, question.resume)).toMatchObject({ error: { message: SAFE } })
        yield* Harness.run(clerk, { ...request, runId: "r2" })
        yield* Harness.cancel({ ...kim, runId: "r2", reason: TEXT })
      })
    )
    await expectNoCard()
  })

  it("from HTTP", async () => {
    const { call, get, expectNoCard } = await site()
    const post = async (who: string, path: string, body: object) =>
      expect((await call(who, "POST", `/v1/runs${path}`, body)).status, path).toBeLessThan(300)
    const waitingFor = async (kind: string) => {
      await eventually(async () => (await get("r1")).pending?.[0]?.kind).toBe(kind)
      return (await get("r1")).pending[0].id
    }
    expect((await call("sam", "POST", "/v1/runs", { agent: "clerk", task: Number(CARD) })).status).toBe(400)
    await post("sam", "", { agent: "clerk", runId: "r1", ...given })
    await post("kim", "/r1/decide", { pendingId: await waitingFor("approval"), verdict: "approve", reason: TEXT })
    await post("kim", "/r1/settle", {
      pendingId: await waitingFor("uncertain_effect"),
      resolution: "done",
      output: TEXT
    })
    const pendingId = await waitingFor("question")
    await post("sam", "/r1/send", { messageId: "m1", text: TEXT })
    await post("sam", "/r1/answer", { pendingId, output: TEXT })
    const chats = {
      chat: { id: "c1", messages: [{ id: "m1", role: "user", parts: [{ type: "text", text: TEXT }] }] },
      "ag-ui": { threadId: "c2", runId: "x", messages: [{ id: "m1", role: "user", content: TEXT }] }
    }
    for (const [route, body] of Object.entries(chats))
      expect((await call("ann", "POST", `/v1/agents/clerk/${route}`, body)).status, route).toBe(200)
    await expectNoCard()
  })

  it("from the command line", async () => {
    const prompts: Array<unknown> = []
    const providers = { main: FakeProvider.layer(script(prompts)) }
    const { cli, file } = scene({ app: { agents: [clerk], providers, harness: { redact } } })
    const started = await cli(["run", TEXT, "--id", "r1", "--json"])
    const rejection = ["reject", "r1", JSON.parse(started.stdout).pending[0].id, "--reason", TEXT]
    const withoutApp = await cli(rejection, { env: { HARNESS_ACTOR: "kim", HARNESS_APP: "" } })
    expect(withoutApp.stderr).toContain("--app")
    const rejected = await cli(rejection, { env: { HARNESS_ACTOR: "kim" } })
    const sent = await cli(["send", "r1", TEXT])
    const stored = filesIn(dirname(file("runs.db"))).join()
    expect(stored).toContain(`"text":"${SAFE}"`)
    expect(anyOfIt.test(stored + JSON.stringify([prompts, started.stderr, rejected, sent]))).toBe(false)
  })
})

describe("redaction", () => {
  const reading = (output: () => Effect.Effect<unknown, unknown>) =>
    Harness.run(Agent.make("clerk", { instructions: "Help.", tools: [tool("lookup", "read", output)] }), request).pipe(
      Effect.provide(FakeProvider.layer([{ calls: [{ name: "lookup" }] }, "Done"])),
      Effect.zipRight(journal()),
      Effect.map((events) => events.find((event) => event.kind === "tool.completed")?.data.result)
    )

  it.effect.each([
    ["a result", () => Effect.succeed(`${"x".repeat(990)} ${SPACED}`)],
    ["a result in JSON", () => Effect.succeed([`${"x".repeat(984)} ${SPACED}`])],
    ["an error", () => Effect.fail(`${"x".repeat(1_985)} ${SPACED}`)]
  ] as const)("leaves no part of a card where %s is cut", ([, output]) =>
    Effect.gen(function* () {
      const text = JSON.stringify(yield* reading(output))
      expect(text).toMatch(/xxx\[…\]/)
      expect(text).not.toContain("4539")
    }).pipe(inMemory({ redact, limits: { maxToolResultBytes: 1_000 } }))
  )

  it.effect.each(["utf8", "utf16le", "latin1"] as const)("masks a file saved as %s, and keeps the rest", (encoding) =>
    Effect.gen(function* () {
      const saved = (card: string): string =>
        Buffer.from(`${encoding === "latin1" ? "" : "\ufeff"}Zoë;${card}\r\n`, encoding).toString("base64")
      const attachments = [{ type: "file", mediaType: "text/csv", data: saved(SPACED) }] as const
      yield* Harness.run(Agent.make("clerk", { instructions: "Help." }), { ...request, attachments })
      expect((yield* journal())[0]).toMatchObject({ data: { request: { attachments: [{ data: saved(MASK) }] } } })
    }).pipe(Effect.provide(FakeProvider.layer(["Done"])), inMemory({ redact }))
  )

  it.effect("keeps the entries of an object whose keys were cards", () =>
    Effect.gen(function* () {
      const result = yield* reading(() => Effect.succeed({ [CARD]: 1, [SPACED]: 2, [ORDER]: Number(ORDER) }))
      expect(result).toMatchObject({ output: { [MASK]: 1, [`${MASK} 2`]: 2, [ORDER]: Number(ORDER) } })
    }).pipe(inMemory({ redact }))
  )

  it.effect.each([() => JSON.parse("{"), () => JSON.parse("null")])("withholds what a redactor fails on", (broken) =>
    Effect.gen(function* () {
      expect(yield* reading(() => Effect.succeed(TEXT))).toMatchObject({ output: expect.stringContaining("withheld") })
    }).pipe(inMemory({ redact: [(text) => (text === TEXT ? broken() : text)] }))
  )

  it.effect("changes no id, and sees a repeated request or answer as the same", () =>
    Effect.gen(function* () {
      const run = { tenantId: "acme", runId: CARD, actorId: CARD }
      const start = Harness.run(Agent.make("clerk", { instructions: "Ask.", tools: [Tool.askUser()] }), {
        ...run,
        ...given
      })
      const { runId, pendingId } = paused(yield* start)
      expect([runId, paused(yield* start).pendingId]).toEqual([CARD, pendingId])
      yield* Effect.repeatN(Harness.answer({ ...run, pendingId, output: TEXT }), 1)
      yield* Effect.repeatN(Harness.send({ ...run, messageId: CARD, text: TEXT }), 1)
    }).pipe(
      Effect.provide(FakeProvider.layer([{ calls: [{ name: "ask_user", input: { question: "Which?" } }] }])),
      inMemory({ redact })
    )
  )
})

describe("a card that the model has from elsewhere", () => {
  const talker = Agent.make("clerk", { instructions: "Help." })
  const deltasOf = (turns: Script) =>
    Harness.stream(talker, request).pipe(
      Stream.runCollect,
      Effect.map((items) => [...items].filter((item) => "text" in item)),
      Effect.provide(FakeProvider.layer(turns))
    )
  const words = "and so on ".repeat(20)

  it.effect.each([1, 3, 7, 50, 1_000])("is masked in deltas of %i characters, as in the record", (size) =>
    Effect.gen(function* () {
      const whole = `${words}${TEXT} ${words}${TEXT}`
      const text = whole.match(new RegExp(`.{1,${size}}`, "g")) ?? []
      const deltas = yield* deltasOf([{ reasoning: TEXT, text }])
      const joined = (kind: string) => deltas.map((delta) => (delta.kind === kind ? delta.text : "")).join("")
      expect([joined("reasoning.delta"), joined("text.delta")]).toEqual([SAFE, whole.replaceAll(TEXT, SAFE)])
      expect(deltas.length).toBeGreaterThan(size > 100 ? 2 : 6)
      expect(JSON.stringify(yield* journal())).not.toMatch(anyOfIt)
    }).pipe(inMemory({ redact }))
  )

  it.effect("leaves no half of itself in a response that breaks off", () =>
    Effect.gen(function* () {
      const deltas = yield* deltasOf([{ text: [words, "4539 1488 ", "0343", " 6467"], cutAfter: 3 }])
      expect(deltas.map(({ text }) => text).join("")).toMatch(/^(?:and |so |on )+$/)
    }).pipe(inMemory({ redact }))
  )

  it.effect("is masked in deltas that belong to no step, and their end is not lost", () =>
    Effect.gen(function* () {
      const { manifest } = yield* Effect.provide(Provider.Provider, FakeProvider.layer([]))
      const unmetered = Provider.make({
        manifest,
        run: (_, link) =>
          Effect.sync(() => {
            link.deltas([{ kind: "text.delta", text: TEXT }])
            return { status: "completed", output: TEXT }
          })
      })
      const items = yield* Stream.runCollect(Harness.stream(talker, request)).pipe(
        Effect.provideService(Provider.Provider, unmetered)
      )
      const shown = [...items].map((item) => ("text" in item ? item.text : `<${item.kind}>`))
      expect(shown.join("")).toBe(`<run.started>${SAFE}<run.completed>`)
    }).pipe(inMemory({ redact }))
  )

  it.effect("fails its call, which does not run with the mask after a pause either", () =>
    Effect.gen(function* () {
      const ran: Array<string> = []
      const noting = (name: string, effect: "read" | "write") =>
        tool(name, effect, () => Effect.sync(() => ran.push(name)))
      const agent = Agent.make("clerk", { instructions: "", tools: [noting("charge", "read"), noting("pay", "write")] })
      const pause = paused(yield* Harness.run(agent, request))
      yield* approve(pause.pendingId)
      expect([yield* Harness.resume(agent, pause.resume), ran]).toMatchObject([
        { output: expect.stringMatching(/^failed.*redacted.*failed.*completed/) },
        ["pay"]
      ])
      expect(JSON.stringify(yield* journal())).not.toMatch(anyOfIt)
    }).pipe(
      Effect.provide(
        FakeProvider.layer([
          {
            calls: [
              { name: "charge", input: { note: SPACED } },
              { name: "charge", rawInput: `{"note":"${CARD}` },
              { name: "pay" }
            ]
          },
          report
        ])
      ),
      inMemory({ redact })
    )
  )

  it.effect("does not hide the result of a call that was made before redaction was switched on", () =>
    Effect.gen(function* () {
      const tools = [tool("charge", "write", () => Effect.void), tool("pay", "write", () => Effect.void)]
      const agent = Agent.make("clerk", { instructions: "", tools, policy: { charge: Policy.allow } })
      const pause = paused(yield* Harness.run(agent, request))
      yield* approve(pause.pendingId)
      const redacting = through(() => ({}), { redact })
      expect(yield* redacting(Harness.resume(agent, pause.resume))).toMatchObject({
        output: expect.stringMatching(/^completed.* completed/)
      })
    }).pipe(
      Effect.provide(
        FakeProvider.layer([{ calls: [{ name: "charge", input: { note: CARD } }, { name: "pay" }] }, report])
      ),
      inMemory()
    )
  )

  it("is masked in what a hosted tool gave, and what a vendor checks is kept or dropped whole", () => {
    const state = (data: Json, schema = "any") => [{ schema, version: 1, data }]
    const response = (text: string, signed: boolean): Draft => ({
      kind: "model.completed",
      data: {
        step: 0,
        finishReason: "stop",
        usage: noTokens,
        output: [
          { type: "native", extensions: state({ id: CARD, encrypted_content: CARD, logs: [text] }) },
          { type: "text", text: "See", extensions: state([{ cited_text: text }]) },
          {
            type: "reasoning",
            text,
            extensions: [...state({ summary: text }), ...(signed ? state({ signature: "s" }) : [])]
          },
          { type: "reasoning", text: "Hm", extensions: state({ signature: "s" }) }
        ]
      },
      extensions: signed ? state([{ delta: "4539 14" }], "wire.stream_events") : []
    })
    expect(redactDraft(redact, response(TEXT, true))).toEqual(response(SAFE, false))
    expect(redactDraft(redact, response(SAFE, true))).toEqual(response(SAFE, true))
  })

  it("keeps what a vendor has encoded from any redactor, and drops only the signed text that was masked", () => {
    const anyToken = (text: string) => text.replace(/\w{32,}/g, "[token]")
    const token = "x".repeat(40)
    const recorded = (data: Json) => {
      const call = { type: "tool-call", id: "c", name: "pay", input: {} } as const
      const output = [{ ...call, extensions: [{ schema: "any", version: 1, data }] }]
      const draft: Draft = { kind: "model.completed", data: { step: 0, finishReason: "stop", usage: noTokens, output } }
      return redactDraft([anyToken], draft).data
    }
    const holding = (data: Json) =>
      expect.objectContaining({
        output: [expect.objectContaining({ extensions: [{ schema: "any", version: 1, data }] })]
      })
    const encoded: Array<Json> = [
      { openai: { itemId: token, reasoningEncryptedContent: token } },
      { type: "reasoning.encrypted", data: token },
      { source: { type: "base64", data: token } },
      { type: "image_generation_call", result: token }
    ]
    expect(recorded(encoded)).toEqual(holding(encoded))
    const signed = { text: "Hm", signature: token }
    expect(recorded({ details: [{ text: token, signature: "s" }, { data: token, signature: null }, signed] })).toEqual(
      holding({ details: [{ data: "[token]", signature: null }, signed] })
    )
  })
})
