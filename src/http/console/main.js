import { h, render } from "preact"
import { get } from "./server/api.js"
import { credential, signIn, signOut } from "./server/credential.js"
import { outages } from "./server/persist.js"
import { useLoaded } from "./server/useLoaded.js"
import { Shell } from "./shell.js"
import { brand, SignIn } from "./signIn.js"
import { alert, button } from "./ui/parts.js"
import { markUnseenEverywhere } from "./ui/unseen.js"

/** @import { Principal } from "../../app/Authenticator.js" */

/** @param {AbortSignal} signal */
const whoAmI = async (signal) => {
  /** @type {Principal} */
  const me = await get("me", signal)
  if (!me.permissions.includes("read"))
    credential.clear("The console takes the read permission, which this credential lacks")
  return me
}

/** A server that cannot say whose a credential is has not refused it, so it is kept. */
const SignedIn = () => {
  const { data: me, problem } = useLoaded("me", whoAmI, (known) => known === undefined)
  if (me) return h(Shell, { me })
  const waiting = [brand(), h("h1", null, "Connecting…"), alert(problem), button("Sign out", signOut)]
  return h("main", { class: "sign-in" }, h("div", { class: "card" }, waiting))
}

/** It lies over the page, so that it is always in view and moves no button. */
const Outage = () => {
  const [failure] = outages.use()
  const text = failure && `${failure.message.replace(/\.$/, "")}. Reconnecting… What you see may be out of date.`
  return h("div", { class: "outage", role: "status" }, text && h("p", { class: "notice warn" }, text))
}

const App = () => {
  const { token, problem } = signIn.use()
  return token === undefined ? h(SignIn, { problem }) : [h(SignedIn, { key: token }), h(Outage, null)]
}

markUnseenEverywhere()
document.body.replaceChildren()
render(h(App, null), document.body)
