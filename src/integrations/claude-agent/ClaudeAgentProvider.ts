import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { type Capability, type CapabilityManifest, modelCapabilities } from "../../contract/Capability.js"
import type { ByPart } from "../../contract/configurable.js"
import { describeError } from "../../contract/describe.js"
import { InvalidDefinition } from "../../contract/errors.js"
import type { ModelRequest } from "../../contract/ProviderEvent.js"
import { make } from "../../provider/make.js"
import { Provider } from "../../provider/Provider.js"
import * as WireExtensions from "../../wire/WireExtensions.js"
import { type Connection, layerConnected } from "../connection.js"
import * as Extensions from "./ClaudeAgentExtensions.js"
import { removeDeadHomes } from "./home.js"
import { PROVIDER } from "./opening.js"
import {
  AGENT_TOOL,
  builtInToolsOf,
  checkOptions,
  DEFAULT_BASE_URL,
  type Options,
  type SdkOptions,
  type Settings,
  vendorOf
} from "./options.js"
import { run } from "./run.js"

export type { Options, SdkOptions }

/** The key and URL are `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL` by default. */
export type ConfigOptions = ByPart<Settings> & Connection

// Not `subagent_approvals`: a subagent does not outlive a pause, so the harness denies what it would ask for.
const capabilities: ReadonlyArray<Capability> = [...modelCapabilities, "prompt_caching", "native_tool_gating"]

const manifestOf = (settings: Settings): CapabilityManifest => {
  const { anthropicThinking, citations, echo, error, hosted, response } = WireExtensions
  const written = [...Object.values(Extensions), anthropicThinking, citations, echo, error, hosted, response]
  return {
    manifestVersion: 1,
    provider: PROVIDER,
    adapterVersion: "1",
    capabilities: builtInToolsOf(settings).includes(AGENT_TOOL) ? [...capabilities, "subagents"] : capabilities,
    extensions: Object.fromEntries(written.map(({ schema, version }) => [schema, version]))
  }
}

/** An alias such as "haiku" has a price only once the SDK has turned it into an id, so it is checked at its call. */
const modelsOf = (options: Options): ReadonlyArray<ModelRequest> => {
  const { model, subagents = {} } = options
  const ids = Object.values(subagents).flatMap((subagent) => (subagent.model?.includes("-") ? subagent.model : []))
  const hostedTools = builtInToolsOf(options).includes("WebSearch") ? ["web_search"] : undefined
  return [model.id, ...ids].map((id) => ({ model: id, vendor: vendorOf(options), hostedTools }))
}

/** Runs agents in the Claude Agent SDK. It fails on an option that it cannot honour. */
export const layer = (options: Options): Layer.Layer<Provider, InvalidDefinition> =>
  Layer.effect(
    Provider,
    Effect.try({
      try: () => {
        checkOptions(options)
        const manifest = manifestOf(options)
        return make({ manifest, models: modelsOf(options), run: (input, link) => run(options, input, link) })
      },
      catch: (error) => new InvalidDefinition({ message: `ClaudeAgentProvider: ${describeError(error)}` })
    }).pipe(Effect.zipLeft(removeDeadHomes))
  )

export const layerConfig = (options: ConfigOptions): Layer.Layer<Provider, ConfigError | InvalidDefinition> =>
  layerConnected<Settings, InvalidDefinition>(options, "ANTHROPIC", DEFAULT_BASE_URL, (settings, { apiKey, baseURL }) =>
    layer({ ...settings, apiKey: Redacted.make(apiKey), baseUrl: baseURL })
  )
