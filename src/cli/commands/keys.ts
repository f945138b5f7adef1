import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { Permission } from "../../app/Authenticator.js"
import { usageError } from "../exit.js"
import { Host } from "../Host.js"
import { shellWord } from "../output/shellWord.js"
import { moment } from "../output/wording.js"
import { define, type Group } from "../parse/define.js"
import { argument, duration, oneOf, option, repeated, text } from "../parse/params.js"
import { addToKeyFile } from "../setup/keyFile.js"
import { json, tenant, tenantOf } from "../setup/settings.js"

const LONGEST_LIFE = Duration.days(36_500)

const create = define(
  {
    name: "create",
    summary: "Make an API key for the HTTP API and the console",
    details: ["The key is shown once. The server keeps only its hash."]
  },
  {
    actorId: argument("actor", "Whom the key stands for"),
    tenant,
    permissions: repeated(
      "can",
      oneOf("PERMISSION", Permission.literals),
      `${Permission.literals.join(", ")}. Required`
    ),
    roles: repeated("role", text("ROLE"), "A role that policy rules and approval terms see"),
    expiresIn: option("expires-in", duration, "How long the key works, such as 90d [for ever]"),
    file: option("file", text("FILE"), "Add the key's entry to this file, for `serve --keys`"),
    json
  },
  Effect.fnUntraced(function* ({ actorId, permissions, roles, expiresIn, file, ...given }) {
    const { out } = yield* Host
    const tenantId = yield* tenantOf(given.tenant)
    if (permissions.length === 0) return yield* usageError("Say what the key may do, such as --can read --can approve")
    if (expiresIn && Duration.greaterThan(expiresIn, LONGEST_LIFE)) {
      return yield* usageError("--expires-in takes 100 years at most. Leave it out for a key that never expires")
    }
    const now = yield* Clock.currentTimeMillis
    const expiresAt = expiresIn && new Date(now + Duration.toMillis(expiresIn)).toISOString()
    const { ApiKeys } = yield* Effect.promise(() => import("../../http/index.js"))
    const { key, entry } = yield* ApiKeys.mint({ tenantId, actorId, roles, permissions, expiresAt })
    if (file) yield* addToKeyFile(file, entry)
    if (given.json) return out.json({ key: Redacted.value(key), entry })

    const until = expiresAt ? `, until ${moment(expiresAt)}` : ""
    out.line(`A key for ${actorId} of ${tenantId}, to ${permissions.join(" and ")}${until}. It is not shown again:`)
    out.line(`  ${Redacted.value(key)}`, "bold")
    out.line()
    out.line(file ? "Its hash is in the file. Start the server, or restart it, with:" : "Give the server its hash:")
    out.line(file ? `  --keys ${shellWord(file)}` : `  HARNESS_API_KEYS=${shellWord(JSON.stringify([entry]))}`, "cyan")
  })
)

export const keys: Group = { name: "keys", summary: "Make API keys for `serve`", commands: [create] }
