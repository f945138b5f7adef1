import { MAX_TIMER_MILLIS } from "../../contract/timers.js"

interface Wiring {
  /** A private folder that lasts as long as the child. */
  readonly home: string
  readonly proxyUrl: string
  readonly proxyKey: string
}

/** What the provider depends on. */
const fixed = ({ home, proxyUrl, proxyKey }: Wiring): Record<string, string | undefined> => ({
  ANTHROPIC_BASE_URL: proxyUrl,
  ANTHROPIC_API_KEY: proxyKey,
  CLAUDE_CONFIG_DIR: home,
  CLAUDE_CODE_TMPDIR: home,
  // Says on each request whether the main agent, a subagent or the SDK itself is asking.
  CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
  // The agent's tools keep the names that its instructions and other providers use, and all are on offer at once.
  CLAUDE_AGENT_SDK_MCP_NO_PREFIX: "1",
  ENABLE_TOOL_SEARCH: "false",
  // A call has ended when it returns. Work that outlived it would go on unrecorded.
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
  // The proxy holds a response back until its tools have run, and the harness keeps the time.
  API_TIMEOUT_MS: String(MAX_TIMER_MILLIS),
  CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS: String(MAX_TIMER_MILLIS),
  API_FORCE_IDLE_TIMEOUT: "0",
  CLAUDE_ENABLE_BYTE_WATCHDOG: "0",
  CLAUDE_ENABLE_STREAM_WATCHDOG: "0"
})

const defaults = (home: string): Record<string, string | undefined> => ({
  PATH: process.env.PATH,
  SystemRoot: process.env.SystemRoot,
  HOME: home,
  USERPROFILE: home,
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  CLAUDE_AGENT_SDK_DISABLE_BUILTIN_AGENTS: "1",
  // Memory, project files and reminders would put text before the model that the journal does not hold.
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
  CLAUDE_CODE_DISABLE_CLAUDE_MDS: "1",
  CLAUDE_CODE_DISABLE_ATTACHMENTS: "1",
  // Each retry is a step. The default of ten would use up most budgets.
  CLAUDE_CODE_MAX_RETRIES: "3",
  // The harness has its own limits on these.
  MAX_MCP_OUTPUT_TOKENS: "1000000",
  CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH: "1000000"
})

const fixedNames = new Set(Object.keys(fixed({ home: "", proxyUrl: "", proxyKey: "" })))

/** Other credentials, or a switch to a cloud's endpoint, would send model calls past the proxy. */
const routing = /^(?:ANTHROPIC_(?!DEFAULT_)|CLAUDE_CODE_(?:USE_|OAUTH_))/i

export const isReserved = (name: string): boolean => fixedNames.has(name.toUpperCase()) || routing.test(name)

/** The child's whole environment. Nothing of this process's is in it but the search path. */
export const environmentOf = (
  wiring: Wiring,
  given: Readonly<Record<string, string | undefined>> = {}
): Record<string, string | undefined> => {
  const direct = ["127.0.0.1", given.no_proxy ?? given.NO_PROXY ?? []].flat().join(",")
  return { ...defaults(wiring.home), ...given, NO_PROXY: direct, no_proxy: direct, ...fixed(wiring) }
}
