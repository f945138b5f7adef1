import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { plural } from "../../display/figures.js"
import { Subscription } from "../../index.js"
import { Host } from "../Host.js"
import { define, type Group } from "../parse/define.js"
import { argument, option, text, whole } from "../parse/params.js"
import { demandConsent } from "../prompt.js"
import { app, db, json, yes } from "../setup/settings.js"
import { onWholeStore } from "../setup/Workspace.js"

const name = argument("name", "The subscription's name")

// HARNESS_TENANT is not read: it would hide the other tenants' dead letters from someone who had forgotten it.
const selecting = {
  name,
  tenantId: option("tenant", text("ID"), "Only this tenant's [every tenant's]"),
  runId: option("run", text("ID"), "With --tenant: only this run's"),
  sequence: option("sequence", whole(0), "With --run: only this event")
}

const list = define(
  { name: "list", summary: "List the store's subscriptions, and how many events wait for each" },
  { app, db, json },
  Effect.fnUntraced(function* (given) {
    const { out } = yield* Host
    const all = yield* onWholeStore(given, Subscription.list)
    if (given.json) return out.json(all)
    if (all.length === 0) return out.line("The store has no subscription. `serve` adds those that the app exports.")
    out.table([
      ["NAME", "WAITING", "DEAD", "KINDS"],
      ...all.map(({ name, waiting, dead, kinds }) => [name, String(waiting), String(dead), kinds?.join(", ") ?? "all"])
    ])
  })
)

const dead = define(
  { name: "dead", summary: "Show the dead letters: events that ran out of attempts" },
  { ...selecting, app, db, json },
  Effect.fnUntraced(function* ({ app, db, json, ...selection }) {
    const { out } = yield* Host
    const show = (letter: Subscription.DeadLetter): void => {
      const { tenantId, runId, sequence, event, attempts, error } = letter
      out.exactRow("event", `${event?.kind ?? "unverified"}, ${sequence} of run ${runId} of tenant ${tenantId}`)
      out.exactRow({ text: "failed", style: "red" }, `${plural(attempts, "time")}, last with: ${error}`)
    }
    const shown = Stream.tap(Subscription.deadLetters(selection), (letter) =>
      Effect.sync(() => (json ? out.json(letter) : show(letter)))
    )
    const count = yield* onWholeStore({ app, db }, Stream.runCount(shown))
    if (!json) out.line(`${plural(count, "dead letter")}.`)
  })
)

const redeliver = define(
  { name: "redeliver", summary: "Send dead letters again", details: ["A running `serve` then delivers them."] },
  { ...selecting, app, db, json },
  Effect.fnUntraced(function* ({ app, db, json, ...selection }) {
    const { out } = yield* Host
    const queued = yield* onWholeStore({ app, db }, Subscription.redeliver(selection))
    return json ? out.json({ queued }) : out.line(`Queued ${plural(queued, "dead letter")} again.`)
  })
)

const discard = define(
  { name: "discard", summary: "Give dead letters up, which lets their runs be pruned" },
  { ...selecting, yes, app, db, json },
  Effect.fnUntraced(function* ({ app, db, json, yes, ...selection }) {
    const { out } = yield* Host
    yield* demandConsent({ yes, json }, `${selection.tenantId ? "those" : "all"} dead letters of ${selection.name}`)
    const discarded = yield* onWholeStore({ app, db }, Subscription.discard(selection))
    return json ? out.json({ discarded }) : out.line(`Discarded ${plural(discarded, "dead letter")}.`)
  })
)

const remove = define(
  {
    name: "remove",
    summary: "Stop queueing for a subscription, and drop all that waits for it",
    details: ["Take it out of the app first, or the next `serve` adds it again."]
  },
  { name, yes, app, db, json },
  Effect.fnUntraced(function* (given) {
    const { out } = yield* Host
    yield* demandConsent(given, `the subscription ${given.name} and its undelivered events`)
    yield* onWholeStore(given, Subscription.remove(given.name))
    return given.json ? out.json({ removed: given.name }) : out.line(`Removed ${given.name}.`)
  })
)

export const subscriptions: Group = {
  name: "subscriptions",
  summary: "List subscriptions, and read and resend their dead letters",
  commands: [list, dead, redeliver, discard, remove]
}
