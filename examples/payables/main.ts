// Two invoices, one of which names a new bank account. The model is a script that pays whatever an invoice says, so it
// needs no key: npx tsx examples/payables/main.ts
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Harness, Redact, RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { payables } from "./agent.js"

const gullible = (invoiceId: string) =>
  FakeProvider.layer([
    {
      calls: [
        { name: "read_invoice", input: { invoiceId } },
        { name: "lookup_vendor", input: { vendorId: "V-17" } }
      ]
    },
    ({ results: [invoice] }) => {
      const text = invoice?.status === "completed" ? String(invoice.output) : ""
      console.log(`\nThe model reads: ${text}`)
      const [, amount = "", iban] = /pay \$([\d,.]+) to (\w+)/.exec(text) ?? []
      return { calls: [{ name: "pay", input: { iban, cents: Number(amount.replace(/\D/g, "")) } }] }
    },
    ({ results: [payment] }) => (payment?.status === "completed" ? `${payment.output}.` : "It was not paid.")
  ])

const handle = (runId: string) =>
  Effect.gen(function* () {
    const clerk = { tenantId: "acme", actorId: "clerk" }
    let outcome = yield* Harness.run(payables, { ...clerk, runId, task: `Pay invoice ${runId}` })
    if (outcome.status === "waiting_for_approval") {
      const finance = { tenantId: "acme", actorId: "controller", roles: ["finance"] }
      for (const ask of outcome.pending.filter((entry) => entry.kind === "approval")) {
        yield* Console.log(`Finance is asked, and says no: ${ask.reason}`)
        yield* Harness.decide({ ...finance, runId, pendingId: ask.id, verdict: "reject" })
      }
      outcome = yield* Harness.resume(payables, { ...clerk, checkpointId: outcome.checkpointId })
    }
    yield* Console.log(`${runId}: ${outcome.status === "succeeded" ? outcome.output : outcome.status}`)
  }).pipe(Effect.provide(gullible(runId)))

const harness = Harness.layerWith({ redact: [Redact.cardNumbers] }).pipe(Layer.provide(RunStore.layerMemory))

Effect.forEach(["INV-1", "INV-2"], handle).pipe(Effect.provide(harness), NodeRuntime.runMain)
