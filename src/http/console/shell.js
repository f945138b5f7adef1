import { h } from "preact"
import { useEffect } from "preact/hooks"
import { Inbox, useInbox } from "./lists/inbox.js"
import { Runs } from "./lists/runs.js"
import { hrefOf, hrefWith, route } from "./route.js"
import { RunPage } from "./run/page.js"
import { signOut } from "./server/credential.js"
import { brand } from "./signIn.js"
import { button, quoted } from "./ui/parts.js"
import { UsagePage } from "./usage/page.js"

/** @import { Principal } from "../../app/Authenticator.js" */

const titles = { inbox: "Inbox", runs: "Runs", usage: "Usage" }

/** @param {{ me: Principal }} props */
export const Shell = ({ me }) => {
  const { section, query } = route.use()
  const inbox = useInbox()
  const { runs = [], hasMore } = inbox.data ?? {}
  const waiting = runs.length > 0 && `${runs.length}${hasMore ? "+" : ""}`
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${titles[section]} · effect-harness`
  }, [waiting, section])

  const tab = (/** @type {typeof section} */ name) =>
    h(
      "a",
      { href: hrefOf(name), "aria-current": name === section ? "page" : undefined },
      titles[name],
      name === "inbox" && waiting && h("span", { class: "count" }, waiting)
    )
  const bar = h(
    "header",
    { class: "bar" },
    brand(),
    h("nav", { "aria-label": "Sections" }, tab("inbox"), tab("runs"), tab("usage")),
    h(
      "span",
      { class: "who" },
      h("strong", null, quoted(me.actorId)),
      h("span", { class: "tenant" }, " at ", quoted(me.tenantId))
    ),
    button("Sign out", signOut, { class: "quiet" })
  )
  if (section === "usage") return [bar, h(UsagePage, { query })]

  const runId = query.run
  const place = runs.findIndex((run) => run.runId === runId)
  const next = [...runs.slice(place + 1), ...runs].find(
    (run) => run.runId !== runId && run.pending.some(({ kind }) => kind !== "callback")
  )
  const detail =
    runId === undefined
      ? h("p", { class: "empty" }, "Choose a run to see it here.")
      : [
          h("a", { class: "back", href: hrefWith({ run: undefined }) }, `← ${titles[section]}`),
          h(RunPage, { runId, me, next })
        ]
  return [
    bar,
    h(
      "main",
      { class: runId === undefined ? "panes" : "panes open" },
      section === "inbox" ? h(Inbox, { inbox }) : h(Runs, { query }),
      h("div", { class: "detail", key: `run ${runId}` }, detail)
    )
  ]
}
