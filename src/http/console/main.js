import { credential, get } from "./api.js"
import { fill, h, messageOf, quoted } from "./dom.js"
import { refreshMoments } from "./format.js"
import { runList } from "./list.js"
import { runView } from "./run.js"
import { brand, signInPage } from "./signIn.js"

/** @import { Principal } from "../../app/Authenticator.js" */

/** Ends everything that the signed-in page has going. */
let session = new AbortController()

/** `#/inbox` or `#/runs`, with `?run=ID` when one is open. */
const currentRoute = () => {
  const [path, query] = location.hash.split("?")
  /** @type {"inbox" | "runs"} */
  const section = path === "#/runs" ? "runs" : "inbox"
  return { section, runId: new URLSearchParams(query).get("run") ?? undefined }
}

/** @param {string} [problem] */
const showSignIn = (problem) => {
  session.abort()
  credential.clear()
  document.title = "Sign in · effect-harness"
  fill(
    document.body,
    signInPage(problem, (token) => {
      credential.set(token)
      enter()
    })
  )
  document.querySelector("input")?.focus()
}

/** @param {Principal} me */
const showConsole = (me) => {
  session.abort()
  session = new AbortController()
  const { signal } = session
  const waiting = h("span", { class: "count", hidden: true })
  const links = { inbox: h("a", { href: "#/inbox" }, "Inbox", waiting), runs: h("a", { href: "#/runs" }, "Runs") }
  const showWaiting = (/** @type {string} */ number) => {
    waiting.hidden = number === "0"
    fill(waiting, number)
    document.title = waiting.hidden ? "effect-harness" : `(${number}) effect-harness`
  }
  const lists = { inbox: runList("inbox", signal, showWaiting), runs: runList("runs", signal) }
  const detail = h("div", { class: "detail" })
  const main = h("main", { class: "panes" }, lists.inbox.element, lists.runs.element, detail)
  let view = new AbortController()

  const navigate = () => {
    const { section, runId } = currentRoute()
    view.abort()
    view = new AbortController()
    for (const name of /** @type {const} */ (["inbox", "runs"])) {
      links[name].ariaCurrent = name === section ? "page" : null
      lists[name].show(name === section, runId)
    }
    main.classList.toggle("open", runId !== undefined)
    if (runId === undefined) return fill(detail, h("p", { class: "empty" }, "Choose a run to see it here."))
    const onChange = () => Object.values(lists).map((list) => list.refresh())
    const back = h("a", { class: "back", href: `#/${section}` }, section === "inbox" ? "← Inbox" : "← Runs")
    fill(detail, back, runView(runId, me, AbortSignal.any([signal, view.signal]), onChange))
    detail.scrollTo(0, 0)
  }

  const who = h("span", { class: "who" }, h("strong", {}, quoted(me.actorId)), " at ", quoted(me.tenantId))
  const signOut = h("button", { class: "quiet", onclick: () => showSignIn() }, "Sign out")
  const nav = h("nav", { "aria-label": "Sections" }, links.inbox, links.runs)
  fill(document.body, h("header", { class: "bar" }, brand(), nav, who, signOut), main)
  addEventListener("hashchange", navigate, { signal })
  navigate()
}

const enter = async () => {
  try {
    /** @type {Principal} */
    const me = await get("me")
    if (me.permissions.includes("read")) showConsole(me)
    else showSignIn("The console takes the read permission, which this credential lacks")
  } catch (error) {
    showSignIn(messageOf(error))
  }
}

credential.addEventListener("expired", (event) => event instanceof CustomEvent && showSignIn(event.detail))
setInterval(refreshMoments, 20_000)
if (credential.get() === null) showSignIn()
else enter()
