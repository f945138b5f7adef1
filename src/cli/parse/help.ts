import type { Entry } from "./define.js"
import type { Param } from "./params.js"

const section = (title: string, rows: ReadonlyArray<Pick<Param, "usage" | "description">>): Array<string> => {
  const width = Math.max(...rows.map(({ usage }) => usage.length))
  const lines = rows.map(({ usage, description }) => `  ${usage.padEnd(width)}  ${description}`)
  return rows.length === 0 ? [] : [[`${title}:`, ...lines].join("\n")]
}

const partsOf = (entry: Entry): { readonly usage: Array<string>; readonly sections: Array<string> } => {
  if ("commands" in entry) {
    const commands = entry.commands.map(({ name, summary }) => ({ usage: name, description: summary }))
    return { usage: ["<command>", "[options]"], sections: section("Commands", commands) }
  }
  const args = entry.params.filter(({ kind }) => kind === "argument")
  const options = entry.params.filter(({ kind }) => kind !== "argument")
  return {
    usage: [...args.map(({ usage }) => usage), ...(options.length > 0 ? ["[options]"] : [])],
    sections: [...section("Arguments", args), ...section("Options", options)]
  }
}

export const helpFor = (path: ReadonlyArray<string>, entry: Entry): string => {
  const { usage, sections } = partsOf(entry)
  const details = entry.details ? [entry.details.join("\n")] : []
  return `${[`${entry.summary}.`, `Usage: ${[...path, ...usage].join(" ")}`, ...sections, ...details].join("\n\n")}\n`
}
