import { tmpdir } from "node:os"
import * as Redacted from "effect/Redacted"
import { ClaudeAgentProvider } from "effect-harness/claude-agent"

export const apiKey = "dummy-key-of-the-host"

export type Settings = Partial<Omit<ClaudeAgentProvider.Options, "sdk">> & { sdk?: ClaudeAgentProvider.SdkOptions }

export const claudeAt = (baseUrl: string, { sdk, ...settings }: Settings = {}) =>
  ClaudeAgentProvider.layer({
    model: { id: "claude-haiku-4-5" },
    apiKey: Redacted.make(apiKey),
    baseUrl,
    ...settings,
    sdk: { cwd: tmpdir(), ...sdk, env: { PATH: "/usr/bin:/bin", CLAUDE_CODE_MAX_RETRIES: "1", ...sdk?.env } }
  })
