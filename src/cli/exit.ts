import * as ConfigError from "effect/ConfigError"
import * as Data from "effect/Data"
import * as Predicate from "effect/Predicate"
import { describeError } from "../contract/describe.js"
import type { RunStatus } from "../index.js"

/** Scripts depend on these, and docs/cli.md lists them. */
export const ExitCode = {
  ok: 0,
  failed: 1,
  usage: 2,
  waiting: 3,
  limited: 4,
  cancelled: 5,
  refused: 6,
  busy: 7,
  corrupt: 8,
  setup: 9,
  unexpected: 70
} as const

const byStatus: Readonly<Record<RunStatus, number>> = {
  running: ExitCode.busy,
  waiting_for_approval: ExitCode.waiting,
  succeeded: ExitCode.ok,
  failed: ExitCode.failed,
  cancelled: ExitCode.cancelled,
  limited: ExitCode.limited
}

export const exitCodeOf = (run: { readonly status: RunStatus }): number => byStatus[run.status]

/** The message names the cause, and then the remedy. */
export class CliError extends Data.TaggedError("CliError")<{ readonly code: number; readonly message: string }> {}

export const usageError = (message: string): CliError => new CliError({ code: ExitCode.usage, message })
export const refusal = (message: string): CliError => new CliError({ code: ExitCode.refused, message })
export const setupError = (message: string): CliError => new CliError({ code: ExitCode.setup, message })

/** The library's errors by tag, each with a remedy where its message has none. */
const known: Readonly<Record<string, readonly [code: number, remedy?: string]>> = {
  InvalidRequest: [ExitCode.usage],
  NotInApp: [ExitCode.usage],
  InvalidEvalFile: [ExitCode.usage],
  RunNotFound: [ExitCode.refused, "Check --tenant and --db; `effect-harness runs` lists the runs"],
  PendingNotFound: [ExitCode.refused, "`effect-harness pending` lists what waits"],
  RunConflict: [ExitCode.refused, "Give another --id"],
  CopyRefused: [ExitCode.refused],
  DecisionRefused: [ExitCode.refused],
  AgentMismatch: [ExitCode.refused, "Check --app"],
  MissingCapabilities: [ExitCode.refused, "`effect-harness capabilities` compares the providers"],
  PriceUnknown: [ExitCode.refused],
  RunBusy: [ExitCode.busy, "`effect-harness recover` does that, and with --force does not wait"],
  SessionBusy: [ExitCode.busy, "Resume or cancel that run first"],
  OwnershipLost: [ExitCode.busy, "`effect-harness show` tells what became of it"],
  JournalCorrupt: [ExitCode.corrupt, "Check HARNESS_JOURNAL_KEYS, or else restore the run from a backup"],
  StoreError: [ExitCode.setup, "Check the database, or name another with --db"],
  InvalidApp: [ExitCode.setup],
  InvalidDefinition: [ExitCode.setup],
  ServicesUnavailable: [ExitCode.setup],
  ProviderUnavailable: [ExitCode.setup],
  ListenError: [ExitCode.setup, "Give another --port or --host"]
}

// An error may repeat an argument, and a misplaced or malformed database URL is an argument like any other.
const withoutPasswords = (text: string): string =>
  text.replace(/(:\/+[^\s:/]*:).*@/g, "$1***@").replace(/(password=)\S*/gi, "$1***")

const classify = (error: unknown): readonly [code: number, remedy?: string] => {
  if (error instanceof CliError) return [error.code]
  if (ConfigError.isConfigError(error)) return [ExitCode.setup]
  return (Predicate.hasProperty(error, "_tag") && known[String(error._tag)]) || [ExitCode.unexpected]
}

export const explain = (error: unknown): { readonly code: number; readonly message: string } => {
  const [code, remedy] = classify(error)
  const reason = describeError(error).trim().replace(/\s+/g, " ")
  return { code, message: withoutPasswords(remedy ? `${reason.replace(/\.$/, "")}. ${remedy}` : reason) }
}
