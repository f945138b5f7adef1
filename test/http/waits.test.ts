import { HttpApp, HttpMiddleware } from "@effect/platform"
import { Effect, Layer, Logger, Tracer } from "effect"
import { Server } from "effect-harness/http"
import { expect, it } from "vitest"
import { makeDesk, serveDesk } from "../chat/support.js"
import { clientOf, keys, layerBelowServer } from "./support.js"

const paused = async (task, options?) => {
  const server = await serveDesk(options)
  await server.call("sam", "POST", "/v1/runs", { agent: "desk", runId: "r1", task })
  await server.reaches("r1", "waiting_for_approval")
  const as = (who) => clientOf(server.url, keys[who])
  return { ...server, as, entry: (await server.get("r1")).pending[0] }
}

// With no sweep to make up for it, a run goes on only if the route wakes it.
const unswept = { dispatcher: { sweepInterval: "1 hour" } }

it("takes a question's answer from the requester alone", async () => {
  const { as, call, entry, reaches, prompts } = await paused("ask", unswept)
  const answer = { pendingId: entry.id, output: "1042" }
  expect(await call("kim", "POST", "/v1/runs/r1/answer", answer)).toMatchObject({
    status: 403,
    body: { reason: "not_requester" }
  })
  await Effect.runPromise(as("sam").answer({ runId: "r1", ...answer }))
  await reaches("r1", "succeeded")
  expect(prompts[1].at(-1).content[0].result.output).toBe("1042")
})

it("records an edit, a note and a message, and refuses a message once the run has ended", async () => {
  const { as, call, entry, reaches, paid, heard } = await paused("large", unswept)
  const message = { runId: "r1", messageId: "m1", text: "hurry" }
  await Effect.runPromise(Effect.repeatN(as("sam").send(message), 1))
  const decision = { pendingId: entry.id, verdict: "approve", input: { cents: 50_000 }, note: "checked" } as const
  await Effect.runPromise(as("cfo").decide({ runId: "r1", ...decision }))
  await reaches("r1", "succeeded")
  expect([paid, heard().at(-1)]).toEqual([[50_000], ["large", "hurry"]])
  expect(JSON.stringify((await call("sam", "GET", "/v1/runs/r1/audit")).body)).toContain('"note":"checked"')
  expect((await call("sam", "POST", "/v1/runs/r1/send", { messageId: "m2", text: "late" })).status).toBe(409)
})

it.each(["parent", "child"])("wakes the root when a subagent's call is approved on the %s", async (where) => {
  const { call, entry, reaches, paid } = await paused("delegate", unswept)
  const runId = where === "child" ? entry.child.runId : "r1"
  await call("kim", "POST", `/v1/runs/${encodeURIComponent(runId)}/decide`, { pendingId: entry.id, verdict: "approve" })
  await reaches("r1", "succeeded")
  expect(paid).toEqual([900])
})

it.each(["parent", "child"])("wakes the root when a subagent's question is answered on the %s", async (where) => {
  const { call, entry, reaches, prompts } = await paused("delegateAsk", unswept)
  const runId = where === "child" ? entry.child.runId : "r1"
  await call("sam", "POST", `/v1/runs/${runId}/answer`, { pendingId: entry.id, output: "1042" })
  await reaches("r1", "succeeded")
  expect(prompts.at(-2).at(-1).content[0].result.output).toBe("1042")
})

it("wakes the root when a subagent is called back", async () => {
  const { call, tokens, reaches, prompts } = await paused("delegateRender", unswept)
  await call(undefined, "POST", `/v1/callbacks/${tokens[0]}`, { output: "a.mp4" })
  await reaches("r1", "succeeded")
  expect(prompts.at(-2).at(-1).content[0].result.output).toBe("a.mp4")
})

it("takes a callback with no credential, twice, and says the same of every wrong token", async () => {
  const { as, call, tokens, reaches, prompts } = await paused("render", unswept)
  const [token] = tokens
  const [kind, tenant, run, secret] = token.split(".")
  const wrong = ["x", `${token}x`, [kind, tenant, tenant, secret].join("."), [kind, run, run, secret].join("."), "%00"]
  const answers = await Promise.all(
    wrong.map((each) => call(undefined, "POST", `/v1/callbacks/${each}`, { output: 1 }))
  )
  expect(new Set(answers.map(({ status, body }) => JSON.stringify([status, body])))).toEqual(
    new Set(['[404,{"message":"No call waits for this token","_tag":"CallbackNotFound"}]'])
  )
  expect((await call(undefined, "POST", `/v1/callbacks/${token}`, { output: "a.mp4" })).status).toBe(204)
  await Effect.runPromise(as("nobody").callback({ token, output: "a.mp4" }))
  await reaches("r1", "succeeded")
  expect(prompts[1].at(-1).content[0].result.output).toBe("a.mp4")
})

const observed = () => {
  const [spans, logged] = [[], []]
  const native = Effect.runSync(Effect.tracer)
  const span = (...given) => spans[spans.push(native.span(...given)) - 1]
  const layer = Layer.mergeAll(
    Layer.setTracer(Tracer.make({ context: native.context, span })),
    Logger.replace(
      Logger.defaultLogger,
      Logger.map(Logger.logfmtLogger, (line) => logged.push(line))
    )
  )
  return { layer, seen: () => JSON.stringify([logged, spans.map(({ name, attributes }) => [name, ...attributes])]) }
}

const ownServer = Effect.map(Layer.build(Server.layer({ port: 0 })), (context) => {
  const [{ url }] = context.unsafeMap.values()
  return (path, init) => fetch(url + path, init)
})

const hostsServer = Effect.map(Effect.zip(Server.makeApp(), Effect.runtime()), ([app, runtime]) => {
  const handler = HttpApp.toWebHandlerRuntime(runtime)(app, HttpMiddleware.logger)
  return (path, init) => handler(new Request(`http://localhost${path}`, init))
})

it.each(Object.entries({ ownServer, hostsServer }))(
  "keeps a token out of the logs and spans of %s",
  async (_, server) => {
    const { layer, seen } = observed()
    await Effect.flatMap(server, (send) =>
      Effect.promise(async () => {
        await send("/health", {})
        for (const init of [{}, { method: "POST", body: "{" }, { method: "POST", body: '{"output":1}' }])
          await send("/v1/callbacks/cb.YQ.Yg.TOPSECRET", init)
      })
    ).pipe(Effect.scoped, Effect.provide(layerBelowServer(makeDesk().app)), Effect.provide(layer), Effect.runPromise)
    expect(seen()).toContain("/health")
    expect(seen()).not.toContain("TOPSECRET")
  }
)
