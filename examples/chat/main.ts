// A shop's chat page, and its staff's console. Everything is in memory, and no model is called.
import { readFileSync } from "node:fs"
import { createServer } from "node:http"
import { fileURLToPath } from "node:url"
import { HttpRouter, HttpServer, HttpServerResponse } from "@effect/platform"
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Config, Console, Effect, Layer, Redacted } from "effect"
import { App, Dispatcher, Harness, Provider, RunStore } from "effect-harness"
import { ApiKeys, Server } from "effect-harness/http"
import { buildSync } from "esbuild"
import { shop } from "./agent.js"
import { scripted } from "./model.js"

const provider = Provider.layerModel(scripted)

const here = (file: string) => fileURLToPath(new URL(file, import.meta.url))

const page = readFileSync(here("index.html"), "utf8")
const [script] = buildSync({ entryPoints: [here("page.ts")], bundle: true, format: "esm", write: false }).outputFiles

const program = Effect.gen(function* () {
  const port = yield* Config.withDefault(Config.integer("PORT"), 8787)
  const tenantId = "acme"
  const customer = yield* ApiKeys.mint({ tenantId, actorId: "customer", permissions: ["chat"] })
  const staff = yield* ApiKeys.mint({
    tenantId,
    actorId: "staff",
    roles: ["finance"],
    permissions: ["read", "approve"]
  })

  const serve = Effect.gen(function* () {
    yield* HttpRouter.empty.pipe(
      HttpRouter.get("/", HttpServerResponse.html(page)),
      HttpRouter.get("/page.js", HttpServerResponse.text(script?.text ?? "", { contentType: "text/javascript" })),
      // A real site checks who is signed in here, and gives them a short-lived JWT with the scope harness:chat.
      HttpRouter.get("/token", HttpServerResponse.text(Redacted.value(customer.key))),
      HttpRouter.mountApp("/agents", yield* Server.makeApp()),
      HttpServer.serveEffect()
    )
    const url = yield* HttpServer.addressFormattedWith(Effect.succeed)
    yield* Console.log(`
Chat at ${url} and ask for a refund. You confirm the one for order 1041, and staff approve the one for 1042.
Staff sign in at ${url}/agents/ with ${Redacted.value(staff.key)}
Ctrl-C stops the server.
`)
    return yield* Effect.never
  })

  const server = Dispatcher.layer().pipe(
    Layer.provide(App.layer({ agents: [shop], providers: { scripted: provider } })),
    Layer.provideMerge(Harness.layer),
    Layer.provideMerge(RunStore.layerMemory),
    Layer.merge(ApiKeys.layer([customer.entry, staff.entry])),
    Layer.merge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port }))
  )
  return yield* Effect.provide(Effect.scoped(serve), server)
})

NodeRuntime.runMain(program)
