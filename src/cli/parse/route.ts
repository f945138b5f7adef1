import { parseArgs } from "node:util"
import * as Either from "effect/Either"
import { type CliError, usageError } from "../exit.js"
import { type Action, type Entry, type Leaf, misuse } from "./define.js"

type Request =
  | { readonly kind: "version" }
  | { readonly kind: "help"; readonly path: ReadonlyArray<string>; readonly entry: Entry }
  | { readonly kind: "execute"; readonly entry: Leaf; readonly action: Action }

type Routed = Either.Either<Request, CliError>

const helpWords = ["help", "--help", "-h"]

/** Sorts the words by the parameter that each is for. `strict` is off, since its messages name no command. */
const parse = (entry: Leaf, path: ReadonlyArray<string>, args: ReadonlyArray<string>): Routed => {
  const refuse = (fault: string): Routed => Either.left(misuse(fault))
  const named = new Map(entry.params.filter(({ kind }) => kind !== "argument").map((param) => [param.name, param]))
  const options = Object.fromEntries(
    Array.from(named, ([name, { kind }]) => [name, { type: kind === "flag" ? "boolean" : "string" } as const])
  )
  const { tokens, positionals } = parseArgs({ args: [...args], options, strict: false, tokens: true })
  const given = tokens.filter((token) => token.kind === "option")
  if (given.some(({ index }) => helpWords.includes(args[index] ?? "")))
    return Either.right({ kind: "help", path, entry })

  const words = new Map(entry.params.map((param) => [param, [] as Array<string>]))
  for (const { name, rawName, value } of given) {
    const param = named.get(name)
    if (param === undefined) return refuse(`${path.slice(1).join(" ")} has no option ${rawName}`)
    if (param.kind !== "repeated" && words.get(param)?.length) return refuse(`${rawName} is given twice`)
    if (param.kind === "flag" && value !== undefined) return refuse(`${rawName} takes no value`)
    // An unset shell variable must not turn into "no filter" or into the next option.
    if (param.kind !== "flag" && (!value?.trim() || value.startsWith("--"))) return refuse(`${rawName} needs a value`)
    words.get(param)?.push(value ?? rawName)
  }
  if (positionals.includes("")) return refuse("An argument is empty")
  for (const param of entry.params.filter(({ kind }) => kind === "argument")) {
    words.set(param, positionals.splice(0, param.variadic ? positionals.length : 1))
  }
  if (positionals.length > 0) return refuse(`Unexpected argument "${positionals[0]}". Text with spaces needs quotes`)
  return Either.right({ kind: "execute", entry, action: entry.execute(words) })
}

/** Finds the command that the first words name. */
export const route = (entry: Entry, args: ReadonlyArray<string>, above: ReadonlyArray<string> = []): Routed => {
  const path = [...above, entry.name]
  if (!("commands" in entry)) return parse(entry, path, args)
  const [word = "--help", ...rest] = args
  if (word === "--version") return Either.right({ kind: "version" })
  if (word === "help" && rest.length > 0) return route(entry, [...rest, "--help"], above)
  if (helpWords.includes(word)) return Either.right({ kind: "help", path, entry })
  const command = entry.commands.find(({ name }) => name === word)
  if (command) return route(command, rest, path)
  const fault = word.startsWith("-") ? "Options go after the command" : `There is no command "${word}"`
  return Either.left(usageError(`${fault}. Use one of: ${entry.commands.map(({ name }) => name).join(", ")}`))
}
