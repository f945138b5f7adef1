import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import * as CommandDescriptor from "@effect/cli/CommandDescriptor"
import * as HelpDoc from "@effect/cli/HelpDoc"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as NodePath from "@effect/platform-node/NodePath"
import * as NodeTerminal from "@effect/platform-node/NodeTerminal"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Types from "effect/Types"
import { type CliError, usageError } from "../exit.js"
import type { Host } from "../Host.js"
import type { About, Described } from "./params.js"

/** Gives the exit code, where that is not simply 0. */
// biome-ignore lint/suspicious/noConfusingVoidType: a generator that returns nothing gives void
export type Action = Effect.Effect<number | void, unknown, Host | Scope.Scope>

interface Heading {
  readonly name: string
  readonly summary: string
  /** Lines of help that follow the summary. */
  readonly details?: ReadonlyArray<string> | undefined
}

export interface Leaf extends Heading {
  readonly params: ReadonlyArray<About>
  /** A signal is this command's normal end. */
  readonly runsUntilStopped?: boolean | undefined
  readonly execute: (args: ReadonlyArray<string>) => Action
}

export interface Group extends Heading {
  readonly commands: ReadonlyArray<Entry>
}

export type Entry = Leaf | Group

export const misuse = (fault: string): CliError => usageError(`${fault}. See --help`)

const parse = <A>(descriptor: CommandDescriptor.Command<A>, args: ReadonlyArray<string>): Effect.Effect<A, CliError> =>
  CommandDescriptor.parse(descriptor, args, CliConfig.make({ isCaseSensitive: true })).pipe(
    Effect.mapError(({ error }) => misuse(HelpDoc.toAnsiText(error).trim())),
    Effect.flatMap((directive) => {
      if (directive._tag === "BuiltIn") return Effect.dieMessage("Routing let a built-in option through")
      const [extra] = directive.leftover
      if (extra === undefined) return Effect.succeed(directive.value)
      return Effect.fail(misuse(`Unexpected argument "${extra}". Text with spaces needs quotes`))
    }),
    Effect.provide([NodeFileSystem.layer, NodePath.layer, NodeTerminal.layer])
  )

/** `Command.run` is not used, since it prints errors and help itself, at length and in colour whatever NO_COLOR says. */
export const define = <const Params extends Command.Command.Config & Readonly<Record<string, Described>>>(
  heading: Omit<Leaf, "params" | "execute">,
  params: Params,
  handler: (given: Types.Simplify<Command.Command.ParseConfig<Params>>) => Action
): Leaf => ({
  ...heading,
  params: Object.values<Described>(params).map(({ about }) => about),
  execute: (args) =>
    Effect.flatMap(parse(Command.make(heading.name, params).descriptor, [heading.name, ...args]), handler)
})
