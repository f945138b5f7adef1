import { HttpServer } from "@effect/platform"
import { ConfigProvider, Effect, Layer, Logger, ManagedRuntime, Tracer } from "effect"
import pg from "pg"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { ShopLive } from "../../examples/shop/Shop.js"
import { allMessagesOf, callerOf, entries, eventually } from "../http/support.js"
import { startPostgres } from "../support/postgres.js"

const postgres = await startPostgres()
afterAll(postgres.stop)

const openShop = async (DATABASE_URL: string) => {
  const settings = { DATABASE_URL, PORT: "0", HARNESS_API_KEYS: JSON.stringify(entries) }
  const spans: Array<string> = []
  const logged: Array<string> = []
  const native = Effect.runSync(Effect.tracer)
  const tracer = Tracer.make({
    context: native.context,
    span: (name, ...rest) => {
      spans.push(name)
      return native.span(name, ...rest)
    }
  })
  const logger = Logger.map(Logger.logfmtLogger, (line) => logged.push(line))
  const runtime = ManagedRuntime.make(
    Layer.provide(ShopLive, [
      Layer.setConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(settings)))),
      Layer.setTracer(tracer),
      Logger.replace(Logger.defaultLogger, logger)
    ])
  )
  onTestFinished(() => runtime.dispose())
  const url = `http://127.0.0.1:${(await runtime.runPromise(HttpServer.HttpServer)).address.port}`
  const [shop, agents] = [callerOf(url), callerOf(`${url}/agents`)]
  return {
    shop,
    agents,
    spans,
    logged,
    close: () => runtime.dispose(),
    place: () =>
      shop.call("sam", "POST", "/orders", { id: "1042", cents: 18_000 }, { "content-type": "application/json" }),
    /** Sam asks, and kim approves. */
    refund: async (runId: string) => {
      await agents.call("sam", "POST", "/v1/runs", { agent: "support", runId, task: "Refund order 1042" })
      await agents.reaches(runId, "waiting_for_approval")
      const [{ id }] = (await agents.get(runId)).pending
      await agents.call("kim", "POST", `/v1/runs/${runId}/decide`, { pendingId: id, verdict: "approve" })
    }
  }
}

it("refunds as the requester, takes NoOrder for a refusal, and has one OpenAPI document", async () => {
  const { shop, agents, place, refund, spans } = await openShop(await postgres.createDatabase())
  await place()
  for (const runId of ["first", "again"]) {
    await refund(runId)
    await agents.reaches(runId, "succeeded")
  }
  expect((await shop.call("kim", "GET", "/orders")).body).toEqual([{ id: "1042", cents: 18_000, refundedBy: "sam" }])
  expect((await shop.call("outsider", "GET", "/orders")).body).toEqual([])
  expect(JSON.stringify((await agents.get("again")).transcript)).toContain("There is no order 1042 to refund")
  expect(spans).toEqual(expect.arrayContaining(["invoke_agent support", "execute_tool refund", "Orders.refund"]))
  const { paths } = (await shop.call(undefined, "GET", "/openapi.json")).body
  expect(Object.keys(paths)).toEqual(expect.arrayContaining(["/orders", "/agents/v1/runs"]))
})

it("shuts down cleanly with a write in flight and an event stream open", async () => {
  const url = await postgres.createDatabase()
  const { shop, agents, place, refund, close, logged } = await openShop(url)
  const sessions = (where: string) =>
    postgres.sql(url, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND ${where}`)
  await place()
  const locker = new pg.Client(url)
  await locker.connect()
  await locker.query("BEGIN; SELECT FROM orders FOR UPDATE")
  await refund("r1")
  await eventually(() => sessions("wait_event_type = 'Lock'")).toBe("1")
  const events = allMessagesOf(await agents.send("sam", "GET", "/v1/runs/r1/events"))

  const closed = close()
  expect((await events).at(-1).data.kind).toBe("tool.started")
  await eventually(() => shop.call("sam", "GET", "/orders").catch(() => "not listening")).toBe("not listening")
  await locker.end()
  await closed

  await eventually(() => sessions("backend_type = 'client backend' AND pid <> pg_backend_pid()")).toBe("0")
  expect(logged.filter((line) => /level=(WARN|ERROR)/.test(line))).toEqual([])
  expect(await postgres.sql(url, "SELECT refunded_by FROM orders")).toBe("sam")
  const { body } = await (await openShop(url)).agents.call("sam", "GET", "/v1/runs/r1/audit")
  expect(body).toMatchObject({ status: "succeeded", interventions: [{ action: "resumed" }] })
})
