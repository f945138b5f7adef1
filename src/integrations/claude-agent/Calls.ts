import type { HookJSONOutput, PreToolUseHookInput } from "@anthropic-ai/claude-agent-sdk"
import * as Effect from "effect/Effect"
import { describeToolError } from "../../contract/describe.js"
import type { JsonObject } from "../../contract/Json.js"
import type { OutputPart, ProposedCall } from "../../contract/Message.js"
import { type ToolResult, type ToolSpec, toolResultText } from "../../contract/Tool.js"
import type { Link } from "../../provider/make.js"
import type { Granted, Results } from "../../provider/Provider.js"
import { asText } from "../../wire/fields.js"
import * as Extensions from "./ClaudeAgentExtensions.js"
import { AGENT_TOOL, HARNESS_SERVER, nativeEffectOf, type Settings } from "./options.js"
import { contentOf } from "./results.js"

/** The one argument that the SDK passes to a tool of the agent's: which result to fetch. */
export const RESULT_KEY = "effectHarnessCall"

interface Decided {
  readonly call: ProposedCall
  readonly verdict: ToolResult | Granted
  /** Set once the SDK has been let through. */
  ranOn?: "mcp" | "built-in"
}

/** A subagent's ids are kept apart from the main agent's, since a server may repeat them. */
export const keyOf = (agentId: string | undefined, id: string): string =>
  agentId === undefined ? id : `${agentId}/${id}`

const decision = (permissionDecision: "allow" | "deny", more: object = {}): HookJSONOutput => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision, ...more }
})

const deny = (permissionDecisionReason: string): HookJSONOutput => decision("deny", { permissionDecisionReason })

/**
 * The tool calls of one child. The harness decides each before the SDK has seen it, and the SDK's hook then finds the
 * answer here. A call with no answer is denied.
 */
export class Calls {
  /** Set once the run has to pause inside a subagent. Its `Agent` call then stays open until the resume. */
  stopping = false
  readonly #decided = new Map<string, Decided>()
  /** The batches that subagents have proposed since the main agent's last response. */
  #nested: Array<ReadonlyArray<ProposedCall>> = []
  readonly #ended = new WeakSet<ProposedCall>()

  constructor(
    readonly settings: Settings,
    readonly tools: ReadonlyArray<ToolSpec>,
    readonly link: Link
  ) {}

  #specOf(name: string): ToolSpec | undefined {
    return this.tools.find((tool) => tool.name === name)
  }

  /** A response's output, with the calls that the SDK would run itself marked as native. */
  marked(output: ReadonlyArray<OutputPart>, offered: ReadonlySet<string>, agentId?: string): Array<OutputPart> {
    return output.map((part) => {
      if (part.type !== "tool-call" || this.#specOf(part.name) || !offered.has(part.name)) return part
      const extensions = [...(part.extensions ?? []), Extensions.builtInTool.make({ name: part.name, agentId })]
      return { ...part, native: { effect: nativeEffectOf(this.settings, part.name) }, extensions }
    })
  }

  /** Has the harness decide the calls of a response, and run those that are its own. Nothing means a pause. */
  propose(proposed: ReadonlyArray<ProposedCall>, agentId?: string): Effect.Effect<Results["results"] | undefined> {
    return Effect.gen(this, function* () {
      const nested = agentId !== undefined
      if (!nested) this.#nested = []
      if (proposed.length === 0) return []
      if (this.stopping) return undefined
      const calls = proposed.map((call) => ({ ...call, id: keyOf(agentId, call.id) }))
      const answer = yield* this.link.proposeTools(calls, { nested })
      // After the first pause the harness records nothing more, so there is nothing to ask about again.
      if (nested && (answer._tag === "Results" || !this.stopping)) this.#nested.push(calls)
      if (answer._tag === "Suspend") return undefined
      for (const [index, call] of calls.entries()) {
        const verdict = answer.results[index]
        if (verdict === undefined) continue
        this.#decided.set(call.id, { call, verdict })
        if (verdict.status !== "granted") this.#ended.add(call)
        if (verdict.status === "denied" && call.native) {
          yield* this.noteDenial({ tool: call.name, toolUseId: call.id, reason: verdict.reason, by: "harness" })
        }
      }
      return answer.results
    })
  }

  /** Answers a granted call in the SDK's place, so that it never runs. */
  withdraw(id: string, reason: string): Effect.Effect<ToolResult> {
    const result: ToolResult = { status: "failed", reason }
    const decided = this.#decided.get(id)
    if (decided) this.#decided.set(id, { call: decided.call, verdict: result })
    return Effect.as(this.link.emit({ kind: "tool.reported", data: { id, result } }), result)
  }

  noteDenial(denial: Extensions.PermissionDenial): Effect.Effect<void> {
    return this.link.emit({ kind: "note", data: {}, extensions: [Extensions.permissionDenial.make(denial)] })
  }

  /** The subagents' calls that a resume must ask about: those still open, and those that may have changed something. */
  get subagentCalls(): Array<Array<ProposedCall>> {
    const isRead = ({ name, native }: ProposedCall) => (native ?? this.#specOf(name))?.effect === "read"
    return this.#nested
      .map((calls) => calls.filter((call) => !(isRead(call) && this.#ended.has(call))))
      .filter((calls) => calls.length > 0)
  }

  /** The SDK's `PreToolUse` hook. */
  permit({ agent_id, mcp_server, tool_name, tool_use_id }: PreToolUseHookInput): HookJSONOutput {
    const key = keyOf(agent_id, tool_use_id)
    const decided = this.#decided.get(key)
    if (decided?.call.name !== tool_name || decided.ranOn) return deny("Not run: the harness has not allowed this call")
    const { verdict } = decided
    if (verdict.status === "granted") {
      decided.ranOn = mcp_server ? "mcp" : "built-in"
      return decision("allow")
    }
    if (mcp_server?.name === HARNESS_SERVER) return decision("allow", { updatedInput: { [RESULT_KEY]: key } })
    const said = toolResultText(verdict)
    return deny(verdict.status === "completed" ? `This call has already run, and gave: ${said}` : said)
  }

  /** The result of a call that the harness has run. */
  resultOf(key: unknown): ToolResult {
    const verdict = typeof key === "string" ? this.#decided.get(key)?.verdict : undefined
    return verdict && verdict.status !== "granted" ? verdict : { status: "failed", reason: "this call was not run" }
  }

  /** Records the results of granted calls among some message blocks. It can be given the same block twice. */
  report(blocks: ReadonlyArray<JsonObject>, agentId?: string): Effect.Effect<void> {
    const reportOne = (block: JsonObject): Effect.Effect<void> => {
      const id = keyOf(agentId, asText(block.tool_use_id) ?? "")
      const decided = block.type === "tool_result" ? this.#decided.get(id) : undefined
      if (decided === undefined) return Effect.void
      const { call, ranOn, verdict } = decided
      if (verdict.status !== "granted" || (this.stopping && call.name === AGENT_TOOL)) return Effect.void
      this.#decided.delete(id)
      this.#ended.add(call)
      const content = contentOf(block)
      // A write can fail after it took effect, and an MCP server's error may be a lost connection. The SDK checks a
      // call's input before it asks the hook, so a call that was never let through has done nothing.
      const status = ranOn === "mcp" || (ranOn && call.native?.effect === "write") ? "uncertain" : "failed"
      const result: ToolResult = block.is_error
        ? { status, reason: describeToolError(content.output) }
        : { status: "completed", ...content }
      return this.link.emit({ kind: "tool.reported", data: { id, result } })
    }
    return Effect.forEach(blocks, reportOne, { discard: true })
  }
}
