// npx tsx examples/team/main.ts
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Harness, RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { makeDesk } from "./agents.js"
import { deskScript, payerScript } from "./scripts.js"
import { story } from "./story.js"

const desk = makeDesk(FakeProvider.layer(payerScript, { provider: "another" }))

await story(desk).pipe(
  Effect.flatMap(({ status, usage }) => Console.log(`The run ${status}, after ${usage.steps} model calls in all`)),
  Effect.provide([FakeProvider.layer(deskScript), Layer.provide(Harness.layer, RunStore.layerMemory)]),
  Effect.runPromise
)
