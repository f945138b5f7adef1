import type { Script } from "effect-harness/testing"

// They stand in for two models, so that the example needs no key.

export const deskScript: Script = [
  { calls: [{ name: "transfer_to_billing" }] },
  { calls: [{ name: "ask_user", input: { question: "Which order?", choices: ["1041", "1042"] } }] },
  { calls: [{ name: "payer", input: { task: "Refund $180 on order 1042" } }] },
  "Your refund is on its way."
]

export const payerScript: Script = [
  { calls: [{ name: "refund", input: { orderId: "1042", cents: 18_000 } }] },
  "The refund is paid."
]
