import type { Group } from "../parse/define.js"
import { answer } from "./answer.js"
import { audit } from "./audit.js"
import { cancel } from "./cancel.js"
import { capabilities } from "./capabilities.js"
import { chat } from "./chat.js"
import { approve, reject } from "./decide.js"
import { demo } from "./demo.js"
import { evaluate } from "./eval.js"
import { keys } from "./keys.js"
import { pending } from "./pending.js"
import { recover, resume } from "./resume.js"
import { retry } from "./retry.js"
import { run } from "./run.js"
import { runs } from "./runs.js"
import { send } from "./send.js"
import { serve } from "./serve.js"
import { settle } from "./settle.js"
import { show } from "./show.js"
import { store } from "./store.js"
import { subscriptions } from "./subscriptions.js"
import { usage } from "./usage.js"

export const root: Group = {
  name: "effect-harness",
  summary: "Run agents, answer their approvals and audit what they did",
  commands: [
    demo,
    run,
    chat,
    runs,
    show,
    pending,
    approve,
    reject,
    settle,
    answer,
    send,
    resume,
    recover,
    retry,
    cancel,
    audit,
    usage,
    subscriptions,
    store,
    evaluate,
    capabilities,
    serve,
    keys
  ],
  details: [
    "Every command has --help. To try them with no app of your own:",
    '  effect-harness run "Refund order 1042" --app demo --tenant acme'
  ]
}
