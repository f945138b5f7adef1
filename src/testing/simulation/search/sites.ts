import type { Agent } from "../../../agent/Agent.js"
import type * as Tool from "../../../agent/Tool.js"
import { subagentOf } from "../../../teams/team.js"

export type Member = Agent<unknown, unknown>

/** A tool of the agent that has a run. */
export interface Stop {
  readonly holder: Member
  readonly tool: Tool.Any
}

/** Where in a team a tool can be called: under these calls of subagents, from the root down. */
export interface Site extends Stop {
  readonly via: ReadonlyArray<Stop>
}

/** Each agent that one can hand a run to, itself included, with the fewest handoffs that lead there. */
export const handoffsFrom = (first: Member): Map<Member, ReadonlyArray<Stop>> => {
  const routes = new Map<Member, ReadonlyArray<Stop>>([[first, []]])
  for (const [holder, route] of routes) {
    for (const tool of holder.tools.values()) {
      const target = targetOf({ holder, tool })
      if (target && !routes.has(target)) routes.set(target, [...route, { holder, tool }])
    }
  }
  return routes
}

export const targetOf = ({ holder, tool: { role } }: Stop): Member | undefined =>
  role?.kind === "handoff" ? holder.handoffs.find(({ name }) => name === role.to) : undefined

/** Every tool of a team. Each subagent tool is followed once, where it stands highest. */
export const sitesOf = (root: Member): Array<Site> => {
  const within = (first: Member, via: Site["via"]): Array<Site> =>
    [...handoffsFrom(first).keys()].flatMap((holder) =>
      Array.from(holder.tools.values(), (tool) => ({ holder, tool, via }))
    )
  const sites = within(root, [])
  const followed = new Set<Tool.Any>()
  for (const { via, ...stop } of sites) {
    const child = subagentOf(stop.tool)
    if (child && !followed.has(stop.tool)) sites.push(...within(child, [...via, stop]))
    followed.add(stop.tool)
  }
  return sites
}
