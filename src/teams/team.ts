import type { Agent } from "../agent/Agent.js"
import type { Tool } from "../agent/Tool.js"
import { defining, demand } from "../contract/checks.js"

type Team<R> = ReadonlyMap<string, Agent<unknown, R>>

const teams = new WeakMap<object, Team<unknown>>()

const guardsOfBoth = <R>(above: Agent<unknown, R>, below: Agent<unknown, R>): Agent<unknown, R>["guards"] => {
  const both = (side: "input" | "output") => [
    ...new Set([...(above.guards[side] ?? []), ...(below.guards[side] ?? [])])
  ]
  return { input: both("input"), output: both("output") }
}

/** A run keeps its first agent's output schema and guards, whoever has it. */
const under = <R>(root: Agent<unknown, R>, member: Agent<unknown, R>): Agent<unknown, R> => ({
  ...member,
  output: root.output,
  guards: guardsOfBoth(root, member),
  context: member.context ?? root.context
})

const findTeam = <R>(root: Agent<unknown, R>): Team<R> => {
  const found = new Map([[root.name, root]])
  for (const { handoffs } of found.values()) {
    for (const target of handoffs.filter(({ name }) => name !== root.name)) {
      demand((found.get(target.name) ?? target) === target, `it can reach two agents named ${target.name}`)
      found.set(target.name, target)
    }
  }
  return new Map(Array.from(found, ([name, member]) => [name, member === root ? root : under(root, member)]))
}

/** An agent, and every agent that its runs can be handed to, by name. */
export const teamOf = <R>(root: Agent<unknown, R>): Team<R> => {
  const team = (teams.get(root) as Team<R> | undefined) ?? defining(`Agent ${root.name}`, () => findTeam(root))
  teams.set(root, team)
  return team
}

export const subagentOf = <R>({ role }: Pick<Tool<string, unknown, R>, "role">): Agent<unknown, R> | undefined =>
  role?.kind === "subagent" ? (role.agent as Agent<unknown, R>) : undefined

/** Every agent that can act in a run of this one or below it, by way of the tools that `follows` takes. */
export const reachableFrom = <R>(
  root: Agent<unknown, R>,
  follows: (tool: Tool<string, unknown, R>) => boolean = () => true
): Array<Agent<unknown, R>> => {
  const found = new Set([root])
  for (const agent of found) {
    for (const target of agent.handoffs) found.add(target)
    for (const tool of agent.tools.values()) {
      const child = subagentOf(tool)
      if (child && follows(tool)) found.add(child)
    }
  }
  return [...found]
}

/** A subagent that can put questions to the requester talks to them as its parent does, and so has its guards too. */
export const asChildOf = <R>(parent: Agent<unknown, R>, child: Agent<unknown, R>): Agent<unknown, R> => {
  const asks = reachableFrom(child).some(({ tools }) =>
    [...tools.values()].some(({ role }) => role?.kind === "question")
  )
  return asks ? { ...child, guards: guardsOfBoth(parent, child) } : child
}
