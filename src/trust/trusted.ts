import * as Schema from "effect/Schema"
import { readDecision } from "../agent/decision.js"
import { demandOnly } from "../agent/definition.js"
import { allow, ask, type Call, type Decision } from "../agent/Policy.js"
import { defining, demand } from "../contract/checks.js"
import { describeOrigin } from "./contract.js"
import { shortened } from "./Inquiry.js"

const MAX_NAMED = 3

export interface TrustedOptions {
  /** The paths of text fields in which every link has to be trusted. */
  readonly links?: ReadonlyArray<string> | undefined
  /** The decision where a value is not trusted, or a function of the reason. `Policy.ask` when absent. */
  readonly otherwise?: Decision | ((reason: string) => Decision) | undefined
}

const isPaths = Schema.is(Schema.Array(Schema.String.pipe(Schema.pattern(/^[^.*[\]]+(?:\.[^.*[\]]+)*$/))))

/**
 * Allows a call if each value at these paths occurs in the instructions, the requester's own words, or the result of a
 * tool that `vouches`. A path such as `lines.account` walks through lists, and an absent field passes.
 */
export const trusted = (
  paths: ReadonlyArray<string>,
  options: TrustedOptions = {}
): ((call: Pick<Call<unknown>, "origins">) => Decision) =>
  defining("Policy.trusted", () => {
    const { links = [], otherwise = ask } = options
    demandOnly(["links", "otherwise"], options)
    demand(isPaths(paths) && isPaths(links), 'paths and links must be lists such as ["payee", "lines.account"]')
    demand(paths.length + links.length > 0, "it needs a path to check")
    if (typeof otherwise !== "function") readDecision(otherwise)
    return ({ origins }) => {
      const doubts = [
        ...paths.flatMap((path) => origins(path)),
        ...links.flatMap((path) => origins(path, { links: true }))
      ].filter((origin) => !origin.trusted)
      if (doubts.length === 0) return allow
      if (typeof otherwise !== "function") return otherwise
      const more = doubts.length > MAX_NAMED ? [`${doubts.length - MAX_NAMED} more are not trusted`] : []
      return otherwise([...doubts.slice(0, MAX_NAMED).map(shortened).map(describeOrigin), ...more].join("; "))
    }
  })
