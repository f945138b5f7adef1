import type { AgentDefinition, Options as QueryOptions } from "@anthropic-ai/claude-agent-sdk"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { demand } from "../../contract/checks.js"
import type { RunRequest } from "../../contract/RunRequest.js"
import { EffectClass } from "../../contract/Tool.js"
import { vendorAt } from "../../wire/vendors.js"
import { isReserved } from "./environment.js"

/** The built-in tool that starts a subagent. */
export const AGENT_TOOL = "Agent"

/** The MCP server through which the SDK sees the agent's own tools. */
export const HARNESS_SERVER = "harness"

const sdkOptionNames = [
  "additionalDirectories",
  "betas",
  "cwd",
  "effort",
  "env",
  "fallbackModel",
  "hooks",
  "mcpServers",
  "pathToClaudeCodeExecutable",
  "sandbox",
  "stderr",
  "thinking"
] as const

// These would decide after the harness has, or change a call that it has approved.
const gatingHooks = ["PreToolUse", "PermissionRequest"] as const

/** The options of the SDK's `query` that leave the harness in control. `env` adds to a minimal environment. */
export interface SdkOptions extends Pick<QueryOptions, Exclude<(typeof sdkOptionNames)[number], "hooks">> {
  readonly hooks?: Omit<NonNullable<QueryOptions["hooks"]>, (typeof gatingHooks)[number]> | undefined
}

export interface Settings {
  readonly model: { readonly id: string }
  /** The SDK's own tools to offer, such as "Read" or "Bash". None by default. */
  readonly builtInTools?: ReadonlyArray<string> | undefined
  /** The effect class of the tools that the SDK runs. Any other is a write, but for `Agent`. */
  readonly nativeEffects?: Readonly<Record<string, EffectClass>> | undefined
  /** In the SDK's own form. Their `tools` name built-in tools and the agent's own alike. */
  readonly subagents?: Readonly<Record<string, AgentDefinition>> | undefined
  /** A function is called for every start and resume, so each tenant can have its own `cwd`. */
  readonly sdk?: SdkOptions | ((request: RunRequest) => SdkOptions) | undefined
  /** "prompt" puts the output schema in the instructions, for a server that cannot enforce one. */
  readonly structuredOutput?: "native" | "prompt" | undefined
  /** Who bills for the models, such as "aws" behind a gateway. By default it is read from the base URL. */
  readonly vendor?: string | undefined
  /** Added to every request to the Messages API. */
  readonly headers?: Readonly<Record<string, string>> | undefined
}

export interface Options extends Settings {
  /** It stays in this process: the SDK's child never sees it. */
  readonly apiKey: Redacted.Redacted
  /** Anthropic's own by default. */
  readonly baseUrl?: string | undefined
}

export const DEFAULT_BASE_URL = "https://api.anthropic.com"

export const vendorOf = ({ vendor, baseUrl = DEFAULT_BASE_URL }: Options): string | undefined =>
  vendor ?? vendorAt(baseUrl)

const hasSubagents = ({ subagents = {} }: Settings): boolean => Object.keys(subagents).length > 0

export const builtInToolsOf = (settings: Settings): Array<string> => [
  ...new Set([...(settings.builtInTools ?? []), ...(hasSubagents(settings) ? [AGENT_TOOL] : [])])
]

/** Starting a subagent changes nothing in itself, since each of its calls is gated in turn. */
export const nativeEffectOf = ({ nativeEffects = {} }: Settings, tool: string): EffectClass =>
  (Object.hasOwn(nativeEffects, tool) && nativeEffects[tool]) || (tool === AGENT_TOOL ? "read" : "write")

/** Throws on an option that would take a decision away from the harness. */
export const checkSdkOptions = (sdk: SdkOptions): SdkOptions => {
  for (const name of Object.keys(sdk)) {
    const known = sdkOptionNames.some((allowed) => allowed === name)
    demand(known, `sdk.${name} is not supported. These are: ${sdkOptionNames.join(", ")}`)
  }
  for (const hook of gatingHooks) {
    demand(!(hook in (sdk.hooks ?? {})), `a ${hook} hook is not supported. Use the agent's policy or nativePolicy`)
  }
  for (const name of Object.keys(sdk.env ?? {})) demand(!isReserved(name), `sdk.env cannot set ${name}`)
  demand(!(HARNESS_SERVER in (sdk.mcpServers ?? {})), `the MCP server name ${HARNESS_SERVER} is taken`)
  return sdk
}

export const checkOptions = (options: Options): void => {
  const { baseUrl = DEFAULT_BASE_URL, model, nativeEffects = {}, sdk = {} } = options
  demand(Boolean(model?.id), "model.id is required")
  demand(/^https?:\/\//i.test(baseUrl) && URL.canParse(baseUrl), "baseUrl must start with http:// or https://")
  for (const [tool, effect] of Object.entries(nativeEffects)) {
    demand(Schema.is(EffectClass)(effect), `nativeEffects.${tool} must be "read", "idempotent" or "write"`)
  }
  if (typeof sdk !== "function") checkSdkOptions(sdk)
}
