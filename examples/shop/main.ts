// DATABASE_URL=postgres://… HARNESS_API_KEYS='[…]' npx tsx examples/shop/main.ts
import { NodeSdk } from "@effect/opentelemetry"
import { HttpServer } from "@effect/platform"
import { NodeRuntime } from "@effect/platform-node"
import { ConsoleSpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base"
import { Layer, Logger } from "effect"
import { ShopLive } from "./Shop.js"

const TracerLive = NodeSdk.layer(() => ({
  resource: { serviceName: "shop" },
  spanProcessor: new SimpleSpanProcessor(new ConsoleSpanExporter())
}))

NodeRuntime.runMain(ShopLive.pipe(HttpServer.withLogAddress, Layer.provide([Logger.json, TracerLive]), Layer.launch), {
  disablePrettyLogger: true
})
