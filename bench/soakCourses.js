// Each way that a run of the soak can go. Its model calls the first tool on offer, once, and then answers.
import { ok } from "node:assert"
import { Effect, Schema, Stream } from "effect"
import { Agent, Harness, Policy, Quota, Tool } from "../dist/index.js"
import { resultFor, TASK } from "./job.js"

const account = "ACC-7"

/** What the model gives each tool. */
export const inputs = {
  lookup: { id: 1 },
  pay: { account },
  clerk: { task: TASK },
  transfer_to_clerk: {},
  ask_user: { question: "Which order?" },
  render: { id: 1 }
}

const agentWith = (name, tool, more) =>
  Agent.make(name, { instructions: "", tools: tool ? [tool] : [], budget: { maxDuration: "1 hour" }, ...more })

const byId = { description: "Look up one record", input: Schema.Struct({ id: Schema.Int }), effect: "write" }
const lookup = Tool.make("lookup", { ...byId, run: async ({ id }) => resultFor(id) })
const hourly = Quota.make("lookups", { max: 1_000_000, per: "hour" })
const clerk = agentWith("clerk", lookup, {
  policy: {
    lookup: ({ roles }) => (roles.length > 0 ? Policy.ask({ reason: "always", approvers: roles.length }) : Policy.allow)
  },
  quotas: { lookup: ({ runId }) => Quota.take(hourly, { key: runId }) }
})

const pay = Tool.make("pay", { ...byId, input: Schema.Struct({ account: Schema.String }), run: async () => "paid" })
const isPolite = async (text) => !text.includes("rude")
const payer = agentWith("payer", pay, {
  policy: { pay: Policy.trusted(["account"]) },
  guards: { input: [isPolite], output: [isPolite] }
})
const closed = Quota.make("closed", { max: 0, per: "day", whenReached: Policy.ask("over the quota") })
const rationed = agentWith("rationed", lookup, {
  policy: { lookup: Policy.allow },
  quotas: { lookup: () => Quota.take(closed) }
})

const tokens = new Map()
const render = Tool.waiting("render", {
  ...byId,
  output: Schema.String,
  start: async (_, { runId, callbackToken }) => void tokens.set(runId, callbackToken)
})
const studio = agentWith("studio", render, { policy: { render: Policy.allow } })
const lead = agentWith("lead", Agent.asTool(clerk, { description: "Looks things up" }))
const desk = agentWith("desk", undefined, { handoffs: [clerk] })
const curious = agentWith("curious", Tool.askUser())
const forgetful = agentWith("forgetful", undefined, { context: { maxTokens: 1_500 } })

const keyOf = ({ tenantId, runId }) => ({ tenantId, runId })
const pause = (request, agent = clerk) => Harness.run(agent, { ...request, roles: ["new"] })
const approve = (request, pendingId, actorId = "kim") =>
  Harness.decide({ ...keyOf(request), actorId, pendingId, verdict: "approve" })

/** Runs up to a pause, gives `answer` what is pending, and resumes. */
const answered = (agent, request, answer) =>
  Effect.flatMap(Harness.run(agent, request), ({ pending, checkpointId }) =>
    Effect.zipRight(answer(pending[0].id), Harness.resume(agent, { ...request, checkpointId }))
  )
const approved = (agent, request) => answered(agent, { ...request, roles: ["new"] }, (id) => approve(request, id))

const inSession = (agent, request, turns) =>
  Effect.reduce(turns, undefined, (_, task, turn) =>
    Harness.run(agent, { ...request, runId: `${request.runId}-${turn}`, sessionId: request.runId, task })
  )

const recorded = (request, text) => (outcome) =>
  Harness.events({ ...keyOf(request), runId: outcome.runId }).pipe(
    Stream.runCollect,
    Effect.map((events) => ok(JSON.stringify(events).includes(text), `${outcome.runId} did not record ${text}`))
  )

const succeeding = {
  session: (request) => inSession(clerk, request, [TASK, TASK]),
  awaited: (request) =>
    answered(clerk, { ...request, roles: ["new"] }, (id) =>
      Effect.all([Harness.awaitDecisions(request), approve(request, id)], { concurrency: 2 })
    ),
  recovered: (request) =>
    Effect.zipRight(Stream.runDrain(Stream.take(Harness.stream(clerk, request), 2)), Harness.recover(clerk, request)),
  twoVotes: (request) =>
    answered(clerk, { ...request, roles: ["new", "risky"] }, (id) =>
      Effect.zipRight(approve(request, id), approve(request, id, "lee"))
    ),
  overQuota: (request) => answered(rationed, request, (id) => approve(request, id)),
  subagent: (request) => Effect.tap(Harness.run(lead, request), recorded(request, "child.ended")),
  pausedSubagent: (request) => approved(lead, request),
  handoff: (request) => approved(desk, request),
  question: (request) =>
    answered(curious, request, (pendingId) =>
      Harness.answer({ ...keyOf(request), actorId: request.actorId, pendingId, output: "The last" })
    ),
  callback: (request) =>
    answered(studio, request, () => {
      const token = tokens.get(request.runId)
      tokens.delete(request.runId)
      return Harness.answer({ token, output: "rendered" })
    }),
  message: (request) =>
    answered(clerk, { ...request, roles: ["new"] }, (id) =>
      Effect.zipRight(
        Harness.send({ ...keyOf(request), actorId: request.actorId, messageId: "m", text: "And hurry" }),
        approve(request, id)
      )
    ),
  trusted: (request) =>
    Harness.run(payer, { ...request, task: `Pay ${account} from 4111 1111 1111 1111`, vouches: true }).pipe(
      Effect.tap(recorded(request, "[card number]"))
    ),
  untrusted: (request) => answered(payer, request, (id) => approve(request, id)),
  compacted: (request) =>
    Effect.tap(
      inSession(forgetful, request, Array(3).fill("long ".repeat(500))),
      recorded(request, "history.compacted")
    ),
  retried: (request) =>
    Effect.zipRight(
      Harness.run(clerk, { ...request, budget: { maxSteps: 1 } }),
      Harness.retry(clerk, { ...keyOf(request), actorId: request.actorId, budget: { maxSteps: 5 } })
    )
}

/** Each has its name, the status that it must end in, and its work. */
export const courses = [
  ...Object.entries(succeeding).map(([name, course]) => [name, "succeeded", course]),
  ["limited", "limited", (request) => Harness.run(clerk, { ...request, budget: { maxSteps: 1 } })],
  ["paused", "waiting_for_approval", pause],
  ["cancelled", "cancelled", (request) => Effect.zipRight(pause(request, lead), Harness.cancel(request))],
  ["guarded", "failed", (request) => Harness.run(payer, { ...request, task: "Something rude" })]
]
