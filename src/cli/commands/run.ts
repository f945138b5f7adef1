import { randomBytes } from "node:crypto"
import * as Effect from "effect/Effect"
import { Driver } from "../Driver.js"
import { usageError } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { argument, flag, label, option, repeated, text } from "../parse/params.js"
import { agentOf, catalogueOf, demandApp } from "../setup/app.js"
import { budgetOf, budgetParams } from "../setup/budget.js"
import { actor, actorOf, agentName, json, noInput, providerName, roles, storeParams, wait } from "../setup/settings.js"
import { textOf } from "../setup/text.js"
import { openWorkspace } from "../setup/Workspace.js"

export const run: Leaf = define(
  {
    name: "run",
    summary: "Give an agent a task, and watch it work",
    details: ["Exit code: 0 succeeded, 1 failed, 3 waits for an answer, 4 hit its budget, 5 cancelled."]
  },
  {
    task: argument("task", 'What to do, or "-" to read it from standard input'),
    ...storeParams,
    actor,
    roles,
    agent: agentName,
    provider: providerName,
    id: option("id", text("ID"), "The run's id. The same request again starts no second run [random]"),
    session: option("session", text("ID"), "Continue the conversation of this session's earlier runs"),
    sharedSession: flag("shared-session", "The session is the one that the tenant shares, and not the actor's own"),
    constraints: repeated("constraint", text("TEXT"), "An instruction for this run only"),
    vouches: flag("vouches", "The task is the actor's own words, and not a ticket or an email"),
    labels: repeated("label", label, "Recorded with the run, and not shown to the model"),
    ...budgetParams,
    wait,
    noInput,
    json
  },
  Effect.fnUntraced(function* (given) {
    const { constraints, labels } = given
    const host = yield* Host
    if (given.sharedSession && !given.session) return yield* usageError("--shared-session needs --session")
    const task = yield* textOf(given.task, "task")
    const actor = yield* actorOf(given)
    const app = yield* demandApp(given.app)
    const agent = yield* agentOf(app, given.agent)
    const workspace = yield* openWorkspace(given, { app, create: true })
    const selection = yield* (yield* catalogueOf(app)).select({ agent: agent.name, provider: given.provider })

    const runId = given.id ?? `run-${randomBytes(6).toString("hex")}`
    const earlier = yield* Effect.catchTag(workspace.inspect(runId), "RunNotFound", () => Effect.succeed(undefined))
    const driver = new Driver(host, { ...given, workspace, selection, actor, runId, after: earlier?.head.sequence })
    return yield* driver.start({
      ...actor,
      tenantId: workspace.tenantId,
      runId,
      task,
      sessionId: given.session,
      sharedSession: given.sharedSession || undefined,
      constraints: constraints.length > 0 ? constraints : undefined,
      vouches: given.vouches || undefined,
      metadata: Object.fromEntries(labels),
      budget: budgetOf(given) ?? {}
    })
  })
)
