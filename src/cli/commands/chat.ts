import { randomBytes, randomUUID } from "node:crypto"
import { createInterface } from "node:readline"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { describeError } from "../../contract/describe.js"
import { isFinalStatus } from "../../contract/Identity.js"
import { RunStore } from "../../store/RunStore.js"
import { Driver } from "../Driver.js"
import { refusal, usageError } from "../exit.js"
import { Host, type Service } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { option, text } from "../parse/params.js"
import { agentOf, catalogueOf, demandApp } from "../setup/app.js"
import { budgetOf, budgetParams } from "../setup/budget.js"
import { actor, actorOf, agentName, providerName, roles, storeParams, wait } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

/** Lines that come closer together than this were pasted, and are one message. */
const PASTE_MILLIS = 30

/** Between messages nothing reads the terminal, so that a question about an approval can. */
const typedMessage = ({ stdin, out }: Service): Effect.Effect<Option.Option<string>> =>
  Effect.async((resume) => {
    if (stdin.readableEnded) return resume(Effect.succeedNone)
    const lines: Array<string> = []
    const reader = createInterface({ input: stdin, terminal: false })
    let quiet: NodeJS.Timeout | undefined
    reader.on("line", (line) => {
      lines.push(line)
      clearTimeout(quiet)
      quiet = setTimeout(() => reader.close(), PASTE_MILLIS)
    })
    reader.once("close", () => resume(lines.length > 0 ? Effect.succeedSome(lines.join("\n")) : Effect.succeedNone))
    out.verbatim("\nYou: ")
    return Effect.sync(() => reader.close())
  })

const messagesFrom = (host: Service) =>
  host.interactive
    ? Stream.repeatEffectOption(Effect.flatMap(typedMessage(host), (typed) => Effect.mapError(typed, Option.none)))
    : Stream.suspend(() =>
        Stream.fromAsyncIterable(createInterface({ input: host.stdin, crlfDelay: Number.POSITIVE_INFINITY }), (error) =>
          usageError(`Standard input could not be read: ${describeError(error)}`)
        )
      )

export const chat: Leaf = define(
  {
    name: "chat",
    summary: "Hold a conversation with an agent",
    details: [
      "Each line is a message, and each turn a run of one session. Ctrl-D ends the chat.",
      "A message answers the agent's question, if it has one. The exit code is that of the last run."
    ]
  },
  {
    ...storeParams,
    actor,
    roles,
    agent: agentName,
    provider: providerName,
    session: option("session", text("ID"), "Go on with this conversation [a new one]"),
    ...budgetParams,
    wait
  },
  Effect.fnUntraced(function* (given) {
    const host = yield* Host
    const actor = yield* actorOf(given)
    const app = yield* demandApp(given.app)
    const agent = yield* agentOf(app, given.agent)
    const workspace = yield* openWorkspace(given, { app, create: true })
    const catalogue = yield* catalogueOf(app)
    const selection = yield* catalogue.select({ agent: agent.name, provider: given.provider })
    const { harness, tenantId } = workspace
    const { actorId } = actor
    const store = yield* Effect.provide(RunStore, workspace.context)
    const sessionId = given.session ?? `chat-${randomBytes(6).toString("hex")}`
    const options = { workspace, actor, wait: given.wait, json: false }

    const begin = (task: string) => {
      const runId = `run-${randomBytes(6).toString("hex")}`
      const request = { ...actor, tenantId, runId, sessionId, task, vouches: true, budget: budgetOf(given) }
      return new Driver(host, { ...options, selection, runId }).start(request)
    }

    const addTo = Effect.fnUntraced(function* (runId: string, message: string) {
      const run = yield* workspace.inspect(runId)
      if (run.outcome?.status !== "waiting_for_approval")
        return yield* refusal(`Run ${runId} of this session is running, so the message was not sent`)
      const selection = yield* Effect.provide(catalogue.selectFor(run), workspace.context)
      const question = run.pending.find(({ kind }) => kind === "question")
      yield* question
        ? harness.answer({ tenantId, runId, actorId, pendingId: question.id, output: message })
        : harness.send({ tenantId, runId, actorId, messageId: randomUUID(), text: message })
      const driver = new Driver(host, { ...options, selection, runId, after: run.head.sequence })
      return yield* driver.resume(run.outcome.checkpointId)
    })

    const say = (message: string) =>
      Effect.flatMap(store.loadSession({ tenantId, sessionId, actorId, limit: 1 }), ([last]) =>
        last && !isFinalStatus(last.row.status) ? addTo(last.row.runId, message) : begin(message)
      )

    host.out.line(`Chat with ${agent.name}. To go on with it later: --session ${sessionId}`, "dim")
    return yield* messagesFrom(host).pipe(
      Stream.map((message) => message.trim()),
      Stream.filter((message) => message !== ""),
      Stream.runFoldEffect(0, (_, message) => say(message))
    )
  })
)
