import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Tool from "../agent/Tool.js"

/** An agent's name may hold what a tool's cannot. */
export const toolNameFor = (name: string): string => name.replace(/[^\w-]/g, "_").slice(0, 64)

/** The `run` of a tool whose calls the harness carries out itself. */
export const notRunnable = (): Effect.Effect<never, Tool.Rejected> =>
  Effect.fail(new Tool.Rejected("only the harness can carry out this call"))

export const transferTool = (to: string): Tool.Tool => ({
  ...Tool.make(toolNameFor(`transfer_to_${to}`), {
    description: `Hands the conversation over to the agent ${to}, which answers from then on.`,
    input: Schema.Struct({}),
    effect: "read",
    run: notRunnable
  }),
  role: { kind: "handoff", to }
})
