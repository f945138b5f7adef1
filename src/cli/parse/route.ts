import { parseArgs } from "node:util"
import * as Either from "effect/Either"
import { type CliError, usageError } from "../exit.js"
import { type Entry, type Leaf, misuse } from "./define.js"

export type Request =
  | { readonly kind: "version" }
  | { readonly kind: "help"; readonly path: ReadonlyArray<string>; readonly entry: Entry }
  | { readonly kind: "execute"; readonly entry: Leaf; readonly args: ReadonlyArray<string> }

type Routed = Either.Either<Request, CliError>

const helpWords = ["help", "--help", "-h"]

/**
 * Puts the options first and the arguments after `--`. Left to itself, @effect/cli takes a misspelt option for an
 * argument, such as a task, and a run named `1` or `no` for the value of the flag before it.
 */
const arrange = (entry: Leaf, path: ReadonlyArray<string>, args: ReadonlyArray<string>): Routed => {
  const named = new Map(entry.params.filter(({ kind }) => kind !== "argument").map(({ name, kind }) => [name, kind]))
  const options = Object.fromEntries(
    Array.from(named, ([name, kind]) => [name, { type: kind === "flag" ? "boolean" : "string" } as const])
  )
  const { tokens, positionals } = parseArgs({ args: [...args], options, strict: false, tokens: true })
  const given = tokens.filter((token) => token.kind === "option")
  if (given.some(({ index }) => helpWords.includes(args[index] ?? "")))
    return Either.right({ kind: "help", path, entry })

  const arranged: Array<string> = []
  for (const { name, rawName, value } of given) {
    const kind = named.get(name)
    const refuse = (fault: string): Routed => Either.left(misuse(fault))
    if (kind === undefined) return refuse(`${path.slice(1).join(" ")} has no option ${rawName}`)
    if (kind !== "repeated" && arranged.includes(rawName)) return refuse(`${rawName} is given twice`)
    if (kind === "flag" && value !== undefined) return refuse(`${rawName} takes no value`)
    // An unset shell variable must not turn into "no filter" or into the next option.
    if (kind !== "flag" && (!value?.trim() || value.startsWith("--"))) return refuse(`${rawName} needs a value`)
    arranged.push(rawName, ...(value === undefined ? [] : [value]))
  }
  if (positionals.includes("")) return Either.left(misuse("An argument is empty"))
  return Either.right({ kind: "execute", entry, args: [...arranged, "--", ...positionals] })
}

/** Finds the command that the first words name. */
export const route = (entry: Entry, args: ReadonlyArray<string>, above: ReadonlyArray<string> = []): Routed => {
  const path = [...above, entry.name]
  if (!("commands" in entry)) return arrange(entry, path, args)
  const [word = "--help", ...rest] = args
  if (word === "--version") return Either.right({ kind: "version" })
  if (word === "help" && rest.length > 0) return route(entry, [...rest, "--help"], above)
  if (helpWords.includes(word)) return Either.right({ kind: "help", path, entry })
  const command = entry.commands.find(({ name }) => name === word)
  if (command) return route(command, rest, path)
  const fault = word.startsWith("-") ? "Options go after the command" : `There is no command "${word}"`
  return Either.left(usageError(`${fault}. Use one of: ${entry.commands.map(({ name }) => name).join(", ")}`))
}
