import { userInfo } from "node:os"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import { type CliError, usageError } from "../exit.js"
import { argument, flag, option, type Param, repeated, text } from "../parse/params.js"

type Optional = Param<string | undefined>

export const app: Optional = option("app", text("FILE"), 'The app module, or "demo" for SupportOps [HARNESS_APP]')
export const agentName: Optional = option("agent", text("NAME"), "Which agent, if the app has several")
export const providerName: Optional = option("provider", text("NAME"), "Which provider [the app's first]")
export const db: Optional = option("db", text("FILE|URL"), "SQLite file or postgres:// URL [HARNESS_DB, or runs.db]")
export const tenant: Optional = option("tenant", text("ID"), "The tenant [HARNESS_TENANT]")
export const actor: Optional = option("actor", text("ID"), "Who is acting [HARNESS_ACTOR, or your login name]")
export const roles: Param<ReadonlyArray<string>> = repeated("role", text("ROLE"), "A role that the actor has")
export const json: Param<boolean> = flag("json", "Print JSON, and ask nothing")
export const wait: Param<boolean> = flag("wait", "At a pause, wait for answers from elsewhere and then go on")
export const noInput: Param<boolean> = flag("no-input", "Ask nothing, even on a terminal")
export const andResume: Param<boolean> = flag("resume", "Then resume the run in this process")
export const yes: Param<boolean> = flag("yes", "Do not ask first")
export const runId: Param<string> = argument("run", "The run's id")

/** What every command on stored runs takes. */
export const storeParams: Readonly<Record<"tenant" | "app" | "db", Optional>> = { tenant, app, db }

/** The option, or else the environment variable. An empty variable counts as unset. */
export const setting = (given: string | undefined, variable: string): Effect.Effect<string | undefined> =>
  Effect.map(
    Effect.orElseSucceed(Config.string(variable), () => ""),
    (value) => given ?? (value || undefined)
  )

export const tenantOf = (given: string | undefined): Effect.Effect<string, CliError> =>
  Effect.flatMap(setting(given, "HARNESS_TENANT"), (id) =>
    id ? Effect.succeed(id) : usageError("No tenant is named. Give --tenant, or set HARNESS_TENANT")
  )

export const actorIdOf = (given: string | undefined): Effect.Effect<string, CliError> =>
  Effect.flatMap(setting(given, "HARNESS_ACTOR"), (id) =>
    Effect.try({
      try: () => id ?? userInfo().username,
      catch: () => usageError("This user has no login name. Give --actor, or set HARNESS_ACTOR")
    })
  )

export interface Actor {
  readonly actorId: string
  readonly roles: ReadonlyArray<string>
}

export const actorOf = (given: {
  readonly actor: string | undefined
  readonly roles: ReadonlyArray<string>
}): Effect.Effect<Actor, CliError> => Effect.map(actorIdOf(given.actor), (actorId) => ({ actorId, roles: given.roles }))
